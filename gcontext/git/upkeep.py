"""Repacking in the background. Loose objects take some fifty times the space of packed ones.

All of it is safe beside writers, because nothing younger than an hour is ever pruned.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from gcontext.errors import Busy
from gcontext.files import json_bytes, read_json, write_atomically
from gcontext.git.command import FLUSHED, GitFailed
from gcontext.git.repository import Repository

LOOSE_OBJECTS = 3_000
LOOSE_OBJECTS_WHEN_QUIET = 200
QUIET_SECONDS = 20
GRACE_SECONDS = 3_600
_MANY_PACKS = 20
_GRACE = "1.hour.ago"
_USUAL_GRACE = "2.weeks.ago"  # git's own, on which people rely to get back a dropped stash
_LEDGER = "ledger/ctx_"
# git doesn't flush packed-refs by default. A ledger has hundreds of versions of each file, each a little longer
# than the last: with long delta chains, one whole copy serves them all.
_TUNED = (*FLUSHED, "-c", "pack.threads=1", "-c", "pack.depth=250", "-c", "pack.windowMemory=64m")


def loose_objects(repository: Repository) -> int:
    count = 0
    for folder in _object_folders(repository):
        with suppress(FileNotFoundError):
            count += len(os.listdir(folder))
    return count


def erase_unreachable_soon(repository: Repository) -> None:
    """Ask for deleted branches' objects to be removed from disk, as soon as they are old enough for that to be safe."""
    # Hourly rounds. The first may be due already, and a pack that was touched within the hour takes one more.
    file = _erasure_file(repository)
    after = read_json(file).get("after", time.time() + GRACE_SECONDS)
    write_atomically(file, json_bytes({"after": after, "rounds": 3}))


def repack_if_due(repository: Repository, now: float | None = None) -> bool:
    repository.release_packs()  # after another process's repack or fetch
    now = time.time() if now is None else now
    erase = read_json(_erasure_file(repository)).get("after", now) < now
    # What the last repack left loose is unreachable, and another would leave it too.
    added = loose_objects(repository) - read_json(_state_file(repository)).get("left_loose", 0)
    quiet = added >= LOOSE_OBJECTS_WHEN_QUIET and now - _last_write(repository) > QUIET_SECONDS
    if not (erase or quiet or added >= LOOSE_OBJECTS):
        return False
    try:
        with repository.lock("upkeep", timeout=0):  # one server at a time is enough
            repack(repository, everything=erase)
            if erase:
                _count_round(repository, now)
    except GitFailed:
        raise
    except Busy:
        return False
    return True


def repack(repository: Repository, *, everything: bool = False) -> None:
    """Pack what is loose. `everything` rewrites all packs as one, and prunes: that reads the whole history."""
    started = time.time()
    everything = everything or len(repository.packs()) >= _MANY_PACKS
    _drop_ledger_reflogs(repository)
    grace = _GRACE if _erasure_file(repository).exists() else _USUAL_GRACE
    scope = ["-A", f"--unpack-unreachable={grace}"] if everything else []
    repository.git(*_TUNED, "repack", "-d", "-l", "-q", "--no-write-bitmap-index", *scope)
    if everything:
        repository.git("prune", f"--expire={grace}")
    with repository.lock():  # libgit2 could delete a ref just as git packs it, which would bring it back
        repository.git(*_TUNED, "pack-refs", "--all")
    _write_commit_graph(repository, afresh=everything)
    left = loose_objects(repository) if _last_write(repository, files=True) < started else 0
    write_atomically(_state_file(repository), json_bytes({"left_loose": left}), durable=False)
    repository.release_packs()


def _drop_ledger_reflogs(repository: Repository) -> None:
    """A ledger branch only moves forward, so its reflog says nothing, at 170 bytes a commit."""
    logs = repository.common_dir / "logs" / "refs"
    for log in (*logs.glob(f"heads/{_LEDGER}*"), *logs.glob(f"remotes/*/{_LEDGER}*")):
        if log.is_file():
            log.unlink(missing_ok=True)


def _write_commit_graph(repository: Repository, *, afresh: bool) -> None:
    """It speeds up the log of notes. Ledger commits are left out: they would be most of it, for no reader."""
    listed = repository.git("for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads")
    tips = [tip for tip, name in (line.split(" ", 1) for line in listed.splitlines()) if not name.startswith(_LEDGER)]
    if tips:
        options = "--stdin-commits", "--split=replace" if afresh else "--split", "--changed-paths", "--no-progress"
        repository.git("commit-graph", "write", *options, stdin=tips)


def _count_round(repository: Repository, now: float) -> None:
    file = _erasure_file(repository)
    erasure = read_json(file)
    if erasure.get("rounds", 1) > 1:
        write_atomically(file, json_bytes({"after": now + GRACE_SECONDS, "rounds": erasure["rounds"] - 1}))
    else:
        file.unlink(missing_ok=True)


def _object_folders(repository: Repository) -> list[Path]:
    return list((repository.common_dir / "objects").glob("[0-9a-f][0-9a-f]"))


def _last_write(repository: Repository, *, files: bool = False) -> float:
    """When a loose object was last added. A folder's time is cheaper to read, but also changes on removal."""
    latest = 0.0
    for folder in _object_folders(repository):
        with suppress(FileNotFoundError):
            latest = max([latest, *(path.stat().st_mtime for path in (folder.iterdir() if files else [folder]))])
    return latest


def _state_file(repository: Repository) -> Path:
    return repository.state_dir / "upkeep.json"


def _erasure_file(repository: Repository) -> Path:
    return repository.state_dir / "erasure.json"
