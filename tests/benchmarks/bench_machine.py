"""The state machine of tests/machine at length: a new vault for each seed, until the calls and kills are made.

python -m tests.benchmarks.bench_machine [--calls 100000] [--kills 1000] [--seed 0] [--keep FOLDER]
"""

import argparse
import shutil
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.benchmarks.harness import scratch
from tests.machine.run import run
from tests.machine.world import World


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--calls-a-vault", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="of the first vault")
    parser.add_argument("--keep", type=Path, help="where to keep each vault that fails, with its trace")
    options = parser.parse_args()
    total, failed, seed, started = Counter(), [], options.seed, time.monotonic()
    with scratch() as folder:
        while (left := options.calls - total["calls"]) > 0:
            calls = min(left, options.calls_a_vault)
            kills = options.kills * (total["calls"] + calls) // options.calls - total["kills"]
            world = World(root := folder / str(seed), seed)
            try:
                run(world, calls, max(kills, 0), patience=0.3)
            except Exception as error:
                if not world.counts["calls"]:
                    raise
                failed.append(seed)
                print(f"seed {seed} FAILED: {error!s:.400}", flush=True)
                if options.keep:
                    (root / "trace.txt").write_text("\n".join([*world.trace, traceback.format_exc()]))
                    shutil.copytree(root, options.keep / str(seed), dirs_exist_ok=True)
            shutil.rmtree(root, ignore_errors=True)
            total += world.counts
            done = f"{total['calls']:,} calls, {total['kills']:,} kills, {total['steps']:,} steps"
            print(f"{time.monotonic() - started:6.0f} s, seed {seed}: {done}, {len(failed)} vaults failed", flush=True)
            seed += 1
    print("\n".join(f"{name:<52}{count:>9,}" for name, count in sorted(total.items())))
    raise SystemExit(f"Failed: seeds {failed}" if failed else 0)


if __name__ == "__main__":
    main()
