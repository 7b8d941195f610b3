"""Mixed load with hand edits, upkeep and kills, for a bounded time. Needs Linux.

One server lives through it all, and its memory and file descriptors are sampled. A second one, on the same vault,
is killed with SIGKILL again and again. At the end every acknowledged fact, event and hand edit must be there.

python -m tests.benchmarks.bench_soak [--minutes 10]
"""

import argparse
import itertools
import os
import random
import statistics
import subprocess
import time
from contextlib import suppress

import anyio
from anyio import to_thread

from gcontext import Vault
from tests.benchmarks.harness import queries, resident_mb, scratch, write_notes
from tests.support import call, eventually, git, http_client, http_server, run_cli, write_files


class Soak:
    def __init__(self, folder, seconds):
        self.folder, self.rng = folder, random.Random(0)
        self.paths = write_notes(folder, 1_000)
        self.vault = Vault.init(folder)
        run_cli(folder, "reindex")
        (self.vault.repository.state_dir / "local.yaml").write_text("rate_limit: 1000000\n")
        self.token = self.vault.tokens.create(self.vault.owner(), "soak").token
        self.deadline = time.monotonic() + seconds
        self.numbers, self.queries = itertools.count(), queries(2_000)
        self.facts, self.events, self.samples, self.kills, self.context = [], {}, [], 0, None

    @property
    def running(self):
        return time.monotonic() < self.deadline

    async def load(self, client):
        while self.running:
            number, path = next(self.numbers), self.rng.choice(self.paths)
            saved = await call(client, "propose_context_update", path=path, facts=[f"Soak fact {number}."])
            self.facts.append((path, f"Soak fact {number}.", saved["status"]))
            event = await call(client, "ctx_append", **self.context, kind="soak", payload=number)
            self.events[event["seq"]] = number
            await call(client, "ctx_pull", **self.context, since=max(0, event["seq"] - 20))
            for _ in range(3):
                await call(client, "search", query=self.rng.choice(self.queries))
                await call(client, "read_context_file", path=self.rng.choice(self.paths))
            await call(client, "get_master_map")
            await anyio.sleep(0.05)

    async def doomed_servers(self):
        while self.running:
            manager = http_server(self.folder)
            server = await to_thread.run_sync(manager.__enter__)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.load_until_killed, server)
                await anyio.sleep(self.rng.uniform(2, 12))
                server.process.kill()
            manager.__exit__(None, None, None)
            self.kills += 1

    async def load_until_killed(self, server):
        try:
            async with http_client(f"{server.url}/mcp", self.token) as client:
                await self.load(client)
        except Exception:
            with suppress(subprocess.TimeoutExpired):
                server.process.wait(5)
            if server.process.returncode != -9:
                raise

    async def hand_edits_and_samples(self, pid):
        while self.running:
            text = f"Typed by hand {next(self.numbers)}."
            path = f"by-hand/{len(self.samples)}.md"
            write_files(self.folder, {path: f"- {text}\n"})
            self.facts.append((path, text, "committed"))
            self.samples.append((resident_mb(pid), len(os.listdir(f"/proc/{pid}/fd"))))
            await anyio.sleep(3)

    async def run(self, server):
        async with http_client(f"{server.url}/mcp", self.token) as client:
            opened = await call(client, "ctx_open")
            self.context = {key: opened[key] for key in ("context_id", "context_token")}
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.load, client)
                tasks.start_soon(self.doomed_servers)
                tasks.start_soon(self.hand_edits_and_samples, server.process.pid)
            stored, page = {}, {"next_since": 0, "has_more": True}
            while page["has_more"]:
                page = await call(client, "ctx_pull", **self.context, since=page["next_since"])
                stored |= {event["seq"]: event["payload"] for event in page["events"]}
        assert list(stored) == list(range(1, len(stored) + 1)) and stored.items() >= self.events.items()

    def check_facts(self):
        eventually(lambda: git(self.folder, "--no-optional-locks", "status", "--porcelain") == "")
        vault = Vault(self.folder)
        agent, waiting = vault.agent(), [item.facts for item in vault.quarantine.waiting(vault.owner())]
        for path, fact, status in self.facts:
            assert f"- {fact}\n" in vault.read(agent, path) if status == "committed" else [fact] in waiting, fact
        git(self.folder, "fsck", "--strict")
        run_cli(self.folder, "verify")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    with scratch() as root:
        soak = Soak(root / "vault", parser.parse_args().minutes * 60)
        with http_server(soak.folder) as server:
            try:
                anyio.run(soak.run, server)
                soak.check_facts()
            finally:
                print(server.log)
        packs = git(soak.folder, "count-objects", "-v").split("packs: ")[1].split()[0]
        print(
            f"Nothing lost of {len(soak.facts):,} facts and {len(soak.events):,} events; "
            f"{soak.kills} kills; {packs} packs"
        )
        for fifth in range(5):
            samples = soak.samples[fifth * len(soak.samples) // 5 : (fifth + 1) * len(soak.samples) // 5]
            memory, descriptors = map(statistics.median, zip(*samples, strict=True))
            print(f"fifth {fifth + 1}: {memory:,.0f} MB, {descriptors:.0f} file descriptors")
