"""A warm script run through a real MCP server, against starting the same Python on the same script directly."""

import argparse
import subprocess

import anyio

from gcontext import Vault
from tests.benchmarks.harness import median_ms, p95_ms, report, scratch, timed, timed_async
from tests.connections.support import adhoc, build, set_secrets
from tests.support import call, noise, stdio_client

ALLOWANCE_MS = 50
SCRIPTS = {
    "one line": "import os\nprint(len(os.environ['KEY_0']))\n",
    "1 MB of output with the secret in it": "import os\nprint(('x' * 960 + os.environ['KEY_0']) * 1000)\n",
}


async def measure(folder, runs, secrets):
    Vault.init(folder)
    values = {f"KEY_{number}": noise(40, seed=number) for number in range(secrets)}
    set_secrets(folder, **values)
    async with stdio_client(folder, "--toolsets", "vault,connections") as client:
        await build(client, "bench", ["KEY_0"], **{f"s{at}": code for at, code in enumerate(SCRIPTS.values())})
        python = (await adhoc(client, "bench", "import sys; print(sys.executable)"))["stdout"].strip()
        for at, name in enumerate(SCRIPTS):
            path = f"connections/bench/scripts/s{at}.py"

            def directly(path=path):
                subprocess.run([python, folder / path], env={"KEY_0": values["KEY_0"]}, capture_output=True, check=True)

            async def through_mcp(path=path):
                assert (await call(client, "run_script", path=path))["exit_code"] == 0

            pairs = [(await timed_async(through_mcp()), timed(directly)) for _ in range(runs + 3)][3:]
            ours, direct = zip(*pairs, strict=True)
            report(f"{name}, median", median_ms(ours), median_ms(direct))
            report(f"{name}, p95", p95_ms(ours), p95_ms(direct))
            added = median_ms(ours) - median_ms(direct)
            print(f"  adds {added:.1f} ms (at most {ALLOWANCE_MS}: {'met' if added <= ALLOWANCE_MS else 'MISSED'})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--secrets", type=int, default=20, help="How many values secrets.env holds.")
    options = parser.parse_args()
    with scratch() as folder:
        anyio.run(measure, folder / "vault", options.runs, options.secrets)


if __name__ == "__main__":
    main()
