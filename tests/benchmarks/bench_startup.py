"""From starting a stdio server to its list of tools, beside an SDK server with no tools. Needs Linux.

python -m tests.benchmarks.bench_startup [RUNS [OTHER_CHECKOUT]]
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from gcontext import Vault
from tests.benchmarks.harness import scratch
from tests.support import GCONTEXT

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def start(command, checkout=None):
    """Seconds on the clock, and of the processor."""
    began, env = time.perf_counter(), os.environ | ({"PYTHONPATH": checkout} if checkout else {})
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        assert "tools" in json.loads(server.stdout.readline())["result"]
        ticks = sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))
        return time.perf_counter() - began, ticks / os.sysconf("SC_CLK_TCK")


def main(runs="9", other=None):
    with scratch() as folder:
        Vault.init(folder / "vault")
        ours = [*GCONTEXT, "--vault", str(folder / "vault"), "serve", "--stdio"]
        empty = [sys.executable, "-c", "from mcp.server import MCPServer; MCPServer('empty').run()"]
        servers = {"empty SDK server": (empty,), "gcontext": (ours,)} | ({other: (ours, other)} if other else {})
        rounds = [[start(*server) for server in servers.values()] for _ in range(int(runs) + 1)][1:]
    medians = [[statistics.median(times) for times in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    for name, (clock, processor) in zip(servers, medians, strict=True):
        print(f"{name}: {clock:.2f} s, {processor:.2f} s of CPU, {processor / medians[0][1]:.2f}x the empty server's")


if __name__ == "__main__":
    main(*sys.argv[1:])
