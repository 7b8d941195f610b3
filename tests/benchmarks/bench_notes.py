"""What an edit and a move cost, over MCP stdio.

python -m tests.benchmarks.bench_notes [--notes 1000 10000] [--peer PATH] [--peer-notes COUNT]

With --peer, basic-memory's own command, its `edit_note` is timed too, on as many notes as the largest vault
has. It must index them within ten minutes: --peer-notes gives it fewer.
"""

import argparse
import random
from pathlib import Path

import anyio

from tests.benchmarks.bench_peer import Peer
from tests.benchmarks.harness import median_ms, report, scratch, timed_async, write_notes
from tests.support import call, git, run_cli, stdio_client, write_files

BACKLINKS = (0, 10, 100)
_ROUNDS, _MOVES = 20, 5


def linked_notes(folder, count):
    """Every note links to two others, and some to a hub that will be moved."""
    paths, rng = write_notes(folder, count), random.Random(0)
    links = {path: [f"note-{rng.randrange(count)}" for _ in range(2)] for path in paths}
    for backlinks in BACKLINKS:
        write_files(folder, {f"hubs/hub-{backlinks}-0.md": f"# Hub\n\nOf {backlinks} notes.\n"})
        for path in rng.sample(paths, backlinks):
            links[path].append(f"hub-{backlinks}-0")
    for path, names in links.items():
        with open(folder / path, "a") as note:
            note.write(f"- Status is open. See {' and '.join(f'[[{name}]]' for name in names)}.\n")
    return rng.sample(paths, 2 * _ROUNDS)


async def committed(client, tool, **arguments):
    assert (await call(client, tool, **arguments))["status"] == "committed"


async def ours(folder, paths):
    """Median times by name. The calls take turns, so that each meets the same background work."""
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Notes"]):
        git(folder, *command)
    run_cli(None, "init", folder)
    run_cli(folder, "reindex")
    times = {}
    async with stdio_client(folder) as client:
        for turn in range(_ROUNDS):
            edits = [{"old": "Status is open", "new": "Status is done"}]
            for name, work in (
                ("add", committed(client, "propose_context_update", path=paths[-1 - turn], facts=["It was tested."])),
                ("edit", committed(client, "edit_note", path=paths[turn], edits=edits)),
            ):
                times.setdefault(name, []).append(await timed_async(work))
        for backlinks in BACKLINKS:
            for turn in range(_MOVES):
                path, to = (f"hubs/hub-{backlinks}-{number}.md" for number in (turn, turn + 1))
                work = committed(client, "move_note", path=path, to=to)
                times.setdefault(backlinks, []).append(await timed_async(work))
            assert len((await call(client, "fetch", id=to))["metadata"]["backlinks"]) == backlinks
    return {name: median_ms(seconds) for name, seconds in times.items()}


async def edited(client, **arguments):
    reply = await call(client, "edit_note", **arguments)
    assert reply["result"].startswith("# Edited note"), reply


async def peer_edit(folder, program, count):
    paths, peer, times = linked_notes(folder, count), Peer(folder, program), []
    await peer.index(count)
    async with peer.connect() as client:
        for path in paths[:_ROUNDS]:
            edit = {"operation": "find_replace", "find_text": "Status is open", "content": "Status is done"}
            times.append(await timed_async(edited(client, identifier=path, **edit)))
    return median_ms(times)


async def main(root, sizes, peer, peer_notes):
    found = {size: await ours(root / str(size), linked_notes(root / str(size), size)) for size in sizes}
    small, large = found[sizes[0]], found[sizes[-1]]
    report(f"edit_note / adding a fact, {sizes[-1]:,} notes", large["edit"], large["add"], at_most=1.5)
    for backlinks in BACKLINKS if len(sizes) > 1 else ():
        title = f"A move with {backlinks} backlinks, {sizes[-1]:,} / {sizes[0]:,} notes"
        report(title, large[backlinks], small[backlinks], at_most=2)
    if peer:
        theirs = await peer_edit(root / "peer", peer, peer_notes)
        report(
            f"edit_note, basic-memory at {peer_notes:,} / gcontext at {sizes[-1]:,}", theirs, large["edit"], at_least=20
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--peer-notes", type=int)
    options = parser.parse_args()
    with scratch() as root:
        anyio.run(main, root, sorted(options.notes), options.peer, options.peer_notes or max(options.notes))
