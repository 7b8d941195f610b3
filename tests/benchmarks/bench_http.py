"""Reads by 16 HTTP clients, with a member's token and a hidden folder, against the SDK's no-op call rate.

python -m tests.benchmarks.bench_http
"""

import asyncio
import random
import statistics

from gcontext import Role, Vault
from tests.benchmarks.harness import http_rate, noop_port, report, scratch, write_notes
from tests.support import commit_files, http_server, run_cli

if __name__ == "__main__":
    with scratch() as root:
        folder = root / "vault"
        paths = [path for path in write_notes(folder, 1_000) if "topic-0/" not in path]
        vault = Vault.init(folder)
        commit_files(folder, {"gcontext.yaml": "format: 1\nfolders: {area-0/topic-0: {read: admin}}\n"})
        run_cli(folder, "reindex")
        (vault.repository.state_dir / "local.yaml").write_text("rate_limit: 1000000\n")
        token = vault.tokens.create(vault.owner(), "bench", role=Role.MEMBER).token
        with http_server(folder) as server, noop_port() as port:
            sides = (
                (
                    int(server.url.rpartition(":")[2]),
                    token,
                    "read_context_file",
                    lambda _: {"path": random.choice(paths)},
                ),
                (port, "", "noop", lambda _: {}),
            )
            # Short turns, so that a slow spell of the machine falls on both sides. The first four warm up.
            runs = [[asyncio.run(http_rate(*side, 0.5)) for side in sides] for _ in range(34)]
        ours, noop = map(statistics.median, zip(*runs[4:], strict=True))
        report("16 HTTP clients reading / no-op calls", ours, noop, "calls/s", at_least=0.6)
