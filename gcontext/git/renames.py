"""The one rename detector, and the record that it keeps of where a branch's files went."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from gcontext import limits
from gcontext.git.digest import Digest, State
from gcontext.git.objects import FileChange, Objects, Snapshot, blob_id
from gcontext.git.plumbing import RawCommit
from gcontext.git.repository import Repository
from gcontext.markdown.generated import hand_written
from gcontext.names import folder_of, join, name_of

NEARBY_SECONDS = 600
"""A move or a cut and paste that is saved in two steps counts as one if they are no further apart than this."""
_MOST_COMPARED = 40_000
_EMPTY = blob_id(b"")
_MADE_AS_A_MOVE = re.compile(r"^Gcontext-Op: move$", re.MULTILINE)
# The folders in a link, which a move rewrites.
_ADDRESS = re.compile(rb"(?:(?<=\]\()|(?<=\[\[)|(?<=\]: )|(?<=src=\"))[^\n)\]|\"]{0,1000}/|(?<=\]\()<")


def find_renames(
    objects: Objects,
    gone: Mapping[str, str],
    new: Mapping[str, str],
    *,
    surely: bool = False,
    loosely: bool = False,
    unstored: Mapping[str, bytes] | None = None,
) -> dict[str, str]:
    """New path by old, given the blobs of deleted and of created files. `unstored` has those that git lacks.

    A pair has the same bytes, or shares half the lines of the longer file. With one file name, half of the shorter
    will do, since an editor may save a copy from long ago. `surely` asks for the same bytes or the same file name.
    `loosely` takes the same file name as enough. So it is, unless `surely`, where a neighbour went the same way.
    """

    @cache
    def lines(blob: str) -> frozenset[bytes]:
        is_readable = objects.exists(blob) and objects.size(blob) <= limits.NOTE_BYTES
        data = _without_generated(objects.blob(blob) if is_readable else (unstored or {}).get(blob, b""))
        said = {line.strip() for line in _ADDRESS.sub(b"", data).splitlines()} - {b"", b"---"}
        # A title changes along with the name, and the same headings prove little.
        return frozenset({line for line in said if not line.startswith(b"#")} or said)

    def likeness(old: str, path: str) -> float:
        before, after = lines(gone[old]), lines(new[path])
        size = (min if name_of(old) == name_of(path) else max)(len(before), len(after))
        return 1 if gone[old] == new[path] else len(before & after) / max(size, 1)

    renames: dict[str, str] = {}
    free = dict(new)
    # All empty files have the same bytes, so that proves something only where there is one on each side.
    is_one_empty = not surely and all([*side.values()].count(_EMPTY) == 1 for side in (gone, new))
    for by_name, by_bytes in ((True, True), (False, True), (True, False), (False, False)):
        left = [old for old in gone if old not in renames and (by_name or is_one_empty or gone[old] != _EMPTY)]
        if not (left and free) or (not (by_name or by_bytes) and (surely or len(left) * len(free) > _MOST_COMPARED)):
            break
        groups: dict[tuple[str, str], list[str]] = {}
        for path, blob in free.items():
            groups.setdefault((name_of(path) * by_name, blob * by_bytes), []).append(path)
        for old in left:
            candidates = groups.get((name_of(old) * by_name, gone[old] * by_bytes), [])
            best = max(candidates[:200], key=partial(likeness, old), default=None)
            if best is not None and ((loosely and by_name) or likeness(old, best) >= 0.5):
                renames[old] = best
                candidates.remove(best)
                del free[best]
    if not surely:
        folders = {folder_of(old): folder_of(path) for old, path in renames.items() if name_of(old) == name_of(path)}
        for old in (old for old in gone if old not in renames and folder_of(old) in folders):
            if free.pop(path := join(folders[folder_of(old)], name_of(old)), None):
                renames[old] = path
    return renames


def renames_in(objects: Objects, changes: Iterable[FileChange]) -> dict[str, str]:
    """New path by old, among the differences between two trees."""
    listed = list(changes)
    gone = {path: old.id for path, old, new in listed if old and not new and old.kind == "file"}
    return find_renames(
        objects, gone, {path: new.id for path, old, new in listed if new and not old and new.kind == "file"}
    )


def _without_generated(data: bytes) -> bytes:
    """The indexes of two unrelated folders are much alike."""
    return hand_written(data.decode("latin-1")).encode("latin-1")


class Departure(NamedTuple):
    """A file that `commit` took from `path`. If it moved, it came to `to` in the commit `arrival`."""

    path: str
    blob: str
    commit: str
    to: str | None = None
    arrival: str | None = None


class Renames:
    """Unfiltered by role."""

    def __init__(self, repository: Repository, ref: str) -> None:
        self._objects = repository.objects
        self._digest = Digest(repository, ref, "renames", ["--diff-filter=AD"], self._take)

    def departures(self, tip: Snapshot, path: str | None = None) -> list[Departure]:
        """From one path, oldest first, or from all."""
        left = self._digest.at(tip.commit).get("left", {}) if tip.commit else {}
        return [Departure(old, *row) for old in ([*left] if path is None else [path]) for row in left.get(old, ())]

    def follow(self, tip: Snapshot, path: str, since: str | None = None) -> str:
        """Where the file that was at `path` in the commit `since` is now. One that wasn't there follows its folder.

        Without `since`, a file that is at `path` today is the one that is meant.
        """
        if since is None and tip.entry(path):
            return path
        place, after, seen = path, since, set[Departure]()
        while moves := [
            move for move in self.departures(tip, place) if move not in seen and self._is_after(move, after)
        ]:
            move = moves[0] if after else moves[-1]
            seen.add(move)
            if move.to is None:
                break
            place, after = move.to, move.arrival
        if tip.entry(place):
            return place
        return self._follow_folder(tip, path)

    def former(self, tip: Snapshot, within: str) -> list[Departure]:
        """The moves that brought files to `within`, a file or folder, and the moves before those."""
        moves = [move for move in self.departures(tip) if move.to]
        into: dict[str | None, list[Departure]] = {}
        for move in moves:
            into.setdefault(move.to, []).append(move)
        found = {move: None for move in moves if f"{move.to}/".startswith(f"{within}/")}
        unread = list(found)
        while unread:
            later = unread.pop()
            for move in into.get(later.path, ()):
                if move not in found and self._objects.is_ancestor(str(move.arrival), later.commit):
                    found[move] = None
                    unread.append(move)
        return list(found)

    def _is_after(self, move: Departure, commit: str | None) -> bool:
        return commit is None or not self._objects.is_ancestor(move.commit, commit)

    def _follow_folder(self, tip: Snapshot, path: str) -> str:
        """A folder that is gone has moved to where most of its files went, if they were several or it is new."""
        folder = path
        while (folder := folder_of(folder)) and tip.entry(folder) is None:
            inside = {move.path for move in self.departures(tip) if move.path.startswith(f"{folder}/")}
            went = ((self._last_place(tip, old), old[len(folder) :]) for old in inside)
            went = ((place, rest) for place, rest in went if not place.startswith(f"{folder}/"))
            targets = Counter(place.removesuffix(rest) for place, rest in went if place.endswith(rest))
            for target, count in targets.most_common(1):
                if count * 2 >= len(inside) and tip.entry(target) and (count > 1 or self._is_new(tip, target, inside)):
                    return target + path[len(folder) :]
        return path

    def _is_new(self, tip: Snapshot, folder: str, paths: Iterable[str]) -> bool:
        """Whether `folder` wasn't there yet when one of `paths` was left."""
        objects = self._objects
        parents = (objects.commit(move.commit).parents for path in paths for move in self.departures(tip, path)[-1:])
        return any(objects.entry(objects.commit(ids[0]).tree, folder) is None for ids in parents if ids)

    def _last_place(self, tip: Snapshot, path: str) -> str:
        seen = set()
        while path not in seen and not tip.entry(path) and (moves := self.departures(tip, path)):
            seen.add(path)
            path = moves[-1].to or path
        return path

    def _take(self, state: State, commit: RawCommit) -> None:
        """`recent` holds the deletions and creations that may yet turn out to be halves of one move."""
        gone = {path: olds[0] for path, olds, new in commit.changes if olds[0] and not new}
        new = {path: blob for path, olds, blob in commit.changes if blob and not olds[0]} if commit.parents else {}
        if not (gone or new):
            return
        left, recent = state.setdefault("left", {}), state.setdefault("recent", {"gone": {}, "new": {}})
        for path, blob in gone.items():
            left[path] = [*left.get(path, ()), [blob, commit.id, None, None]]
        found = find_renames(self._objects, gone, new)
        if len(gone) == len(new) == 1 and _MADE_AS_A_MOVE.search(commit.text):  # however little the two share
            found = dict(zip(gone, new, strict=True))
        for old, path in found.items():
            left[old] = [*left[old][:-1], [gone.pop(old), commit.id, path, commit.id]]
            recent["new"].pop(old, None)
            del new[path]
        for kind, files, opposite in (("gone", gone, "new"), ("new", new, "gone")):
            waiting = recent[kind]
            while waiting and abs(commit.time - waiting[oldest := next(iter(waiting))][2]) > NEARBY_SECONDS:
                del waiting[oldest]
            for path, blob in files.items():
                recent[opposite].pop(path, None)
                waiting[path] = [blob, commit.id, commit.time]
        if recent["gone"]:
            earlier = {kind: {path: row[0] for path, row in files.items()} for kind, files in recent.items()}
            for old, path in find_renames(self._objects, earlier["gone"], earlier["new"], surely=True).items():
                blob, departure, _ = recent["gone"].pop(old)
                left[old] = [*left[old][:-1], [blob, departure, path, recent["new"].pop(path)[1]]]
