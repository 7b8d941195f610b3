"""What finding the project costs a server's start, the way in for a new user, and a large import.

python -m tests.benchmarks.bench_projects [STARTS] [ENTITIES]
"""

import json
import statistics
import sys
import time

import anyio

from gcontext import Vault
from gcontext.vault.projects import find_workplace
from tests.benchmarks.harness import median_ms, report, scratch, timed
from tests.facts.test_projects import code_repository
from tests.support import call, run_cli, stdio_client


async def first_answer(folder, code, tool, **arguments):
    started = time.perf_counter()
    async with stdio_client(folder, env={"CLAUDE_PROJECT_DIR": str(code)}) as client:
        answer = await call(client, tool, **arguments)
        return time.perf_counter() - started, answer


def start_up(top, starts):
    vault = Vault.init(top / "vault")
    for number in range(20):  # the last has no remote, and so takes every step of the search
        code = code_repository(top / f"code-{number}", f"git@example.com:acme/{number}.git" if number < 19 else None)
        vault.projects.add(vault.owner(), f"p{number}", code)
    settings, finding, whole = vault.settings.at(vault.store.tip()).settings, [], []
    for _ in range(starts):
        finding.append(timed(lambda: find_workplace(settings, code / "src", None)))
        seconds, chart = anyio.run(first_answer, top / "vault", code / "src", "get_master_map")
        assert chart.startswith("# Project p19")
        whole.append(seconds)
    report("Finding one of 20 projects / start to first answer", median_ms(finding), median_ms(whole), at_most=0.05)
    return statistics.median(whole)


def way_in(top, start):
    code = code_repository(top / "new", files={"CLAUDE.md": "# Rules\n\n- Use pnpm, never npm.\n", "a.py": ""})
    commands = ("init", "--in-repo"), ("import", "CLAUDE.md"), ("connect", "claude-code", "--write")
    spent = sum(timed(lambda words=words: run_cli(None, *words, cwd=code)) for words in commands)
    seconds, answer = anyio.run(lambda: first_answer(code / ".memory", code, "recall", question="npm or pnpm"))
    assert "Use pnpm, never npm." in answer
    report("Three commands and a first recall / one start", spent + seconds, start, "s")


def large_import(top, entities):
    def seconds(count):
        rows = (
            {"type": "entity", "name": f"Host {n}", "observations": [f"Runs job {n}-{job}" for job in range(5)]}
            for n in range(count)
        )
        (top / "memory.jsonl").write_text("\n".join(map(json.dumps, rows)))
        Vault.init(top / f"import-{count}")
        return timed(lambda: run_cli(top / f"import-{count}", "import", top / "memory.jsonl"))

    report(
        f"Importing {entities:,} entities / a tenth as many",
        seconds(entities),
        seconds(entities // 10),
        "s",
        at_most=10,
    )


def main(starts=9, entities=2_000):
    with scratch() as top:
        way_in(top, start_up(top, starts))
        large_import(top, entities)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
