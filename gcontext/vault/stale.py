"""Which version of a note a person started from. An editor may save text that it loaded before others wrote."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from gcontext import limits
from gcontext.files import write_atomically
from gcontext.git.message import Identity
from gcontext.git.objects import Snapshot
from gcontext.git.plumbing import FIRST_PARENT_DIFFS
from gcontext.git.repository import Repository
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import closest

OPEN_DAYS = 3
"""How long a buffer is taken to stay open. Later than that, a save that lacks a line means to delete it."""
_MOST_BYTES = 64 * limits.MIB
_MOST_COMPARED = 40_000
_MOST_PATHSPECS = 200
_REWORDED = 0.6


class _Delta(NamedTuple):
    added: frozenset[str]
    removed: frozenset[str]


class Versions:
    """The texts that `person`'s editor may have loaded: each note's versions since their own last edit of it."""

    def __init__(self, repository: Repository, tip: Snapshot, paths: Collection[str], person: Identity) -> None:
        self._objects, self._tip = repository.objects, tip
        self._saves = repository.state_dir / "saves"
        self._blobs: dict[str, list[str]] = {path: [] for path in paths}
        revisions = [str(tip.commit), *(["--", *paths] if len(paths) <= _MOST_PATHSPECS else [])]
        options = FIRST_PARENT_DIFFS, "--full-history", f"--since={OPEN_DAYS}.days"
        for raw in repository.git.commits(revisions, *options) if paths else ():
            commit = repository.commit(raw.id)
            is_by_hand = len(raw.parents) < 2 and commit.message.trailers.get("Op") in (None, "edit")
            for path, (old,), new in (change for change in raw.changes if change.path in self._blobs):
                if not new or (is_by_hand and commit.author.email == person.email):
                    self._blobs[path] = [new] if new else []
                else:
                    self._blobs[path] = [*(self._blobs[path] or ([old] if old else [])), new]

    def start_of(self, path: str, saved: bytes) -> bytes | None:
        """The older text that `saved` was made from. None if it was made from today's, or is to be taken as it is."""
        entry = self._tip.entry(path)
        if path not in self._blobs or entry is None or entry.kind != "file":
            return None
        blobs = self._blobs[path] if self._blobs[path][-1:] == [entry.id] else [*self._blobs[path], entry.id]
        blobs = blobs[-max(2, _MOST_BYTES // max(self._objects.size(entry.id), 1)) :]
        sources: list[bytes | str] = [*self._last_save(path, blobs[0]), *blobs]
        if len(sources) < 2:
            return None
        at = _start(list(_deltas(map(self._data, sources))), _lines(saved))
        return None if at == len(sources) - 1 else self._data(sources[at])

    def remember(self, path: str, saved: bytes, merged: str) -> None:
        """The editor may not reload the blob `merged`. Its next save then starts from `saved`, which no commit has."""
        self._saves.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._saves / _name(path), merged.encode() + saved, durable=False)

    def forget(self, path: str) -> None:
        (self._saves / _name(path)).unlink(missing_ok=True)

    def _last_save(self, path: str, merged: str) -> list[bytes]:
        with suppress(OSError):
            record = (self._saves / _name(path)).read_bytes()
            if record.startswith(merged.encode()):
                return [record[len(merged) :]]
        return []

    def _data(self, source: bytes | str) -> bytes:
        return source if isinstance(source, bytes) else self._objects.blob(source)


def _start(deltas: Sequence[_Delta], saved: frozenset[str]) -> int:
    """The nearest version, but none from before a line that the person has, and so has seen."""
    earliest, known = 0, dict[str, None]()
    for at, delta in enumerate(deltas):
        if any(line in saved and line not in known for line in delta.added):
            earliest = at
        known |= dict.fromkeys(sorted(delta.added))
    typed, missing = saved - known.keys(), [line for line in known if line not in saved]
    reworded = typed if len(typed) * len(missing) <= _MOST_COMPARED else ()
    meant = saved | {match for line in reworded for match in closest(line, missing, least=_REWORDED, count=1)}

    latest, size, shared, kept = len(deltas) - 1, 0, 0, 0
    distances: dict[int, int] = {}
    for at, (added, removed) in enumerate(deltas):
        size += len(added) - len(removed)
        shared += len(added & meant) - len(removed & meant)
        kept += len(added & saved) - len(removed & saved)
        if at >= earliest and kept == size == len(saved):
            return latest  # nothing but others' changes taken back, which is what deleting them on purpose looks like
        if at >= earliest and (shared or not size or at == latest):  # with nothing in common, it was written anew
            distances[at] = size - 2 * shared
    return min(reversed(distances), key=distances.__getitem__)


def _deltas(versions: Iterator[bytes]) -> Iterator[_Delta]:
    before = frozenset[str]()
    for after in map(_lines, versions):
        yield _Delta(after - before, before - after)
        before = after


def _lines(data: bytes) -> frozenset[str]:
    return frozenset(map(str.strip, decode(data).text.splitlines())) - {""}


def _name(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()
