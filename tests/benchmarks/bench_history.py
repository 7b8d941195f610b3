"""`log` and `why` against plain git on a long history, and what the hooks add to a commit.

The target for a command is twice git's time plus start-up, taken as a `log` that finds nothing in a new vault.
The lines marked "in process" leave start-up out, and show the work itself.
"""

import argparse
import random
import subprocess
import time

from gcontext import Vault
from gcontext.git.upkeep import repack
from gcontext.githooks.install import Hooks
from gcontext.history.log import Filter
from tests.benchmarks.harness import median_ms, report, scratch, timed, vocabulary
from tests.support import git, run_cli, write_files

NOTE, BUSY_NOTE = "area-0/note-0.md", "inbox/busy.md"


def write_history(folder, commits):
    """Commits as gcontext writes them, 20 to a note. One in 20 goes to one busy note, and one in 25 is approved."""
    rng, words = random.Random(0), vocabulary(3_000)
    notes, stream, start = {}, [], int(time.time())
    parent = git(folder, "rev-parse", "HEAD")

    def commit(mark, message, path, *parents):
        who = f"gcontext <gcontext@gcontext.invalid> {start + mark} +0000"
        stream.append(f"commit refs/heads/main\nmark :{mark}\nauthor {who}\ncommitter {who}\n")
        stream.append(f"data {len(message)}\n{message}from {parents[0]}\n")
        stream.extend(f"merge {other}\n" for other in parents[1:])
        stream.append(f"M 100644 inline {path}\ndata {len(notes[path])}\n{notes[path]}\n")
        return f":{mark}"

    for number in range(1, commits + 1):
        note = rng.randrange(commits // 20)
        path = BUSY_NOTE if rng.random() < 0.05 else f"area-{note // 50}/note-{note}.md"
        fact = " ".join(rng.choices(words, k=12))
        notes[path] = notes.get(path, "# Note\n\n## Notes\n\n") + f"- {fact}\n"
        agent = "rare" if number % 1_000 == 0 else f"agent-{number % 7}"
        message = f"Add to {path}\n\nGcontext-Op: propose\nGcontext-Agent: {agent}\nGcontext-Confidence: 1.0\n"
        if number % 25 == 1:
            message += f"Gcontext-Proposal: {number:010x}\n"
            side = commit(2 * number, message + "Gcontext-Held: member\n", path, parent)
            parent = commit(2 * number + 1, message.replace("propose", "approve"), path, parent, side)
        else:
            parent = commit(2 * number, message, path, parent)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input="".join(stream).encode(), check=True)
    git(folder, "reset", "-q", "--hard")


def interleaved(rounds, *works):
    times = [[timed(work) for work in works] for _ in range(rounds + 1)][1:]
    return [median_ms(column) for column in zip(*times, strict=True)]


def compare(vault, new_folder, rounds):
    folder, owner = vault.repository.folder, vault.owner()

    def page(**only):
        return [change.describe() for change in vault.history.log(owner, Filter(**only)).changes]

    def why(path):
        return [fact.describe() for fact in vault.provenance.why(owner, path)]

    cases = (
        (["log"], ["log", "-20"], page),
        (["log", NOTE], ["log", "-20", "--", NOTE], lambda: page(path=NOTE)),
        (["log", "--agent", "rare"], ["log", "-20", "--grep=Agent: rare"], lambda: page(agent="rare")),
        (["why", NOTE], ["blame", NOTE], lambda: why(NOTE)),
        (["why", BUSY_NOTE], ["blame", BUSY_NOTE], lambda: why(BUSY_NOTE)),
    )
    for ours, plain, in_process in cases:
        assert in_process()
        command, start_up, baseline, work = interleaved(
            rounds,
            lambda ours=ours: run_cli(folder, *ours),
            lambda: run_cli(new_folder, "log", "missing.md"),
            lambda plain=plain: git(folder, *plain),
            in_process,
        )
        report(f"{' '.join(ours)} / (2 x git + start-up)", command, 2 * baseline + start_up, at_most=1)
        report("  in process / git", work, baseline)


def hook_cost(folder, rounds):
    def commit(*options):
        write_files(folder, {"inbox/mine.md": f"- Edit {time.time_ns()}\n"})
        git(folder, "add", "inbox/mine.md")
        git(folder, "commit", "-qm", "Edit", *options)

    git(folder, "config", "gc.auto", "0")
    Hooks(folder).install()
    checked, unchecked = interleaved(rounds, commit, lambda: commit("--no-verify"))
    report("time that the hooks add to a commit / 300 ms", checked - unchecked, 300, at_most=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with scratch() as root:
        Vault.init(root / "new")
        vault = Vault.init(root / "long")
        write_history(root / "long", options.commits)
        print(f"{options.commits:,} changes, as a plain clone has them:")
        compare(vault, root / "new", options.rounds)
        repack(vault.repository)
        print("With the commit-graph that `gcontext clone` and a server's upkeep write:")
        compare(vault, root / "new", options.rounds)
        hook_cost(root / "long", options.rounds)


if __name__ == "__main__":
    main()
