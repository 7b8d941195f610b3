"""gcontext and basic-memory (keyword mode), both over MCP stdio, on the same notes in the same run. Needs Linux.

python -m tests.benchmarks.bench_peer DATA [--peer PATH]

DATA holds `locomo-dev`. Without --peer, basic-memory is installed in a scratch environment, which needs Python 3.12.
"""

import argparse
import json
import os
import random
import subprocess
import time
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import uv
from mcp import Client, StdioServerParameters

from tests.benchmarks.bench_search_quality import conversations, measure
from tests.benchmarks.harness import child_processes, median_ms, report, resident_mb, scratch, timed_async
from tests.support import call, run_cli, stdio_client, write_files

PEER = "basic-memory==0.24.1"
PEER_SETTINGS = {
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_NO_PROMOS": "1",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "BASIC_MEMORY_DEFAULT_SEARCH_TYPE": "text",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


class Ours:
    def __init__(self, folder):
        self.folder = folder
        run_cli(None, "init", folder)

    def connect(self):
        return stdio_client(self.folder, "--toolsets", "vault,ledger,connections")

    async def search(self, client, query):
        return [hit["path"] for hit in (await call(client, "search", query=query))["results"]]

    async def read(self, client, path):
        await call(client, "read_context_file", path=path)

    async def add(self, client, path, fact):
        assert (await call(client, "propose_context_update", path=path, facts=[fact]))["status"] == "committed"


class Peer:
    def __init__(self, folder, program):
        self.environment = {**os.environ, **PEER_SETTINGS, "BASIC_MEMORY_HOME": str(folder)}
        self.program = program

    def connect(self):
        arguments = ["-c", 'exec "$0" mcp 2>/dev/null', str(self.program)]
        return Client(StdioServerParameters(command="sh", args=arguments, env=self.environment))

    async def search(self, client, query):
        found = (await call(client, "search_notes", query=query, output_format="json"))["result"]
        return list(dict.fromkeys(hit["file_path"] for hit in found["results"])) if isinstance(found, dict) else []

    async def read(self, client, path):
        await call(client, "read_note", identifier=path)

    async def add(self, client, path, fact):
        reply = await call(client, "edit_note", identifier=path, operation="append", content=f"- {fact}")
        assert reply["result"].startswith("# Edited note"), reply

    async def index(self, count):
        """It indexes in the background of its first run."""
        async with self.connect() as client:
            with anyio.fail_after(600):
                arguments = {"after_date": "2000-01-01", "entity_types": ["entity"], "output_format": "json"}
                found = None
                while not isinstance(found, dict) or found["total"] < count:
                    await anyio.sleep(2)
                    found = (await call(client, "search_notes", **arguments))["result"]


def install_peer(folder):
    """Without sqlite-vec it keeps to keywords, and embeds nothing on a write."""
    changes = ["pip", "install", "--python", folder, PEER], ["pip", "uninstall", "--python", folder, "sqlite-vec"]
    for command in (["venv", "--python", "3.12", folder], *changes):
        subprocess.run([uv.find_uv_bin(), "--quiet", *command], check=True)
    return folder / "bin/basic-memory"


async def first_answer(side, query):
    started = time.perf_counter()
    async with side.connect() as client:
        assert await side.search(client, query)
        return time.perf_counter() - started


async def tool_tokens(client):
    """Names, descriptions and input schemas as compact JSON, at four characters a token."""
    tools = [[tool.name, tool.description, tool.input_schema] for tool in (await client.list_tools()).tools]
    return len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False)) / 4


async def compare(sides, paths, questions):
    await sides[1].index(len(paths))
    times = {(name, side): [] for name in ("start", "search", "read", "add") for side in sides}
    for _ in range(3):
        for side in sides:
            times["start", side].append(await first_answer(side, questions[0][0]))
    clients, pids, found, rng = {}, {}, {side: {} for side in sides}, random.Random(0)
    async with AsyncExitStack() as stack:
        for side in sides:
            clients[side] = await stack.enter_async_context(side.connect())
            [pids[side]] = child_processes(os.getpid()) - set(pids.values())
        for query, _ in questions:
            for side, client in clients.items():
                started = time.perf_counter()
                found[side][query] = await side.search(client, query)
                times["search", side].append(time.perf_counter() - started)
        for path in rng.sample(paths, 60):
            for side, client in clients.items():
                times["read", side].append(await timed_async(side.read(client, path)))
        for side, client in clients.items():  # one after the other: both go on working after a write is answered
            for number, path in enumerate(paths[:20]):
                times["add", side].append(await timed_async(side.add(client, path, f"Benchmark fact {number}.")))
            await anyio.sleep(3)
        memory = [resident_mb(pids[side]) for side in sides]
        tokens = [await tool_tokens(clients[side]) for side in sides]
    print("basic-memory / gcontext")
    for name, title, target in (
        ("add", "Add a fact", 25),
        ("search", "Search", 6),
        ("read", "Read", 15),
        ("start", "Start to first answer", 5),
    ):
        report(title, *(median_ms(times[name, side]) for side in reversed(sides)), at_least=target)
    report("Memory", *reversed(memory), "MB", at_least=2)
    report("Tool names, descriptions and schemas", *reversed(tokens), "tokens", at_least=4)
    for name, side in zip(("gcontext", "basic-memory"), sides, strict=True):
        print("{}: recall@5 {:.3f}, MRR@10 {:.3f}".format(name, *measure(found[side].get, questions)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, help="basic-memory's own command")
    options = parser.parse_args()
    notes, questions = conversations(options.data / "locomo-dev")
    with scratch() as root:
        for name in ("ours", "peer"):
            write_files(root / name, notes)
        sides = Ours(root / "ours"), Peer(root / "peer", options.peer or install_peer(root / "environment"))
        anyio.run(compare, sides, list(notes), questions)
