"""A restricted folder that is renamed without its policy stays restricted under its new name.

History says where its notes went. The answer is kept in the state folder and brought up to date commit by commit.
"""

import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from gcontext.access.caller import Role
from gcontext.files import json_bytes, read_json, write_atomically
from gcontext.git.objects import Commit, Entry, Snapshot, blob_id
from gcontext.git.plumbing import FIRST_PARENT_DIFFS
from gcontext.git.repository import Repository
from gcontext.names import fold

_EMPTY_BLOB = blob_id(b"")
_Covers = dict[str, int]
"""The restricted folders that cover a file, each with how many levels above the file it applies."""


@dataclass
class _Trail:
    """`origins` maps where notes went to the restricted folders that they left. `lost` is keyed by blob id."""

    policy: list[str]
    commit: str | None = None
    origins: dict[str, list[str]] = field(default_factory=dict)
    lost: dict[str, _Covers] = field(default_factory=dict)


class MovedFolders:
    def __init__(self, repository: Repository, *, remember: bool = True) -> None:
        """`remember` is off for a look at an earlier commit, which must not disturb the saved trail."""
        self._remember = remember
        self._repository = repository
        self._file = repository.state_dir / "moved-folders.json"
        self._trail: _Trail | None = None
        self._lock = threading.Lock()

    def inherited(self, tip: Snapshot, stated: Mapping[str, Role]) -> dict[str, Role]:
        """Restrictions that moved paths inherit. Giving the new name a `read` of its own ends that."""
        policy = sorted(path for path, role in stated.items() if role is not Role.MEMBER)
        with self._lock:
            trail = self._trail or (self._load() if self._remember else None)
            if trail is None or trail.policy != policy:
                trail = _Trail(policy)
            if tip.commit and trail.commit != tip.commit:
                trail = self._catch_up(trail, tip.commit)
            self._trail = trail
            return {
                path: max((stated[origin] for origin in origins), key=lambda role: role.rank)
                for path, origins in trail.origins.items()
                if path not in stated
            }

    def has_reached(self, tip: Snapshot) -> bool:
        return self._trail is not None and self._trail.commit == tip.commit

    def _load(self) -> _Trail | None:
        try:
            return _Trail(**read_json(self._file))
        except TypeError:
            return None

    def _catch_up(self, trail: _Trail, tip: str) -> _Trail:
        objects = self._repository.objects
        if trail.commit and objects.exists(trail.commit) and objects.is_ancestor(trail.commit, tip):
            commits = self._first_parents(tip, trail.commit)
            worth_saving = len(commits) > 100
        else:
            trail = _Trail(trail.policy)
            commits, worth_saving = self._since_first_deletion(trail, tip), True
        known = len(trail.origins) + len(trail.lost)
        for commit in commits:
            self._follow(trail, commit)
        trail.commit = tip
        if self._remember and (worth_saving or known != len(trail.origins) + len(trail.lost)):
            write_atomically(self._file, json_bytes(asdict(trail)), durable=False)
        return trail

    def _first_parents(self, tip: str, after: str) -> list[Commit]:
        return list(self._repository.objects.walk([tip], hide=[after], first_parent=True))[::-1]

    def _since_first_deletion(self, trail: _Trail, tip: str) -> list[Commit]:
        for commit in self._repository.git.commits([tip], "--first-parent", FIRST_PARENT_DIFFS, "--diff-filter=D"):
            if commit.parents and any(_covers(trail, change.path) for change in commit.changes):
                return self._first_parents(tip, commit.parents[0])
        return []

    def _follow(self, trail: _Trail, commit: Commit) -> None:
        if not commit.parents:
            return
        before, after = self._repository.snapshot(commit.parents[0]), self._repository.snapshot(commit.id)
        changes = after.changes_since(before)
        # Moving one note out of a folder that lives on is a decision to share it, and is left alone.
        gone = [
            (old, covers)
            for path, old, new in changes
            if old and not new and _is_markdown(old) and (covers := _covers(trail, path)) and _emptied(after, path)
        ]
        names = {old.name: covers for old, covers in gone if _is_note(old)}
        trail.lost |= {old.id: covers for old, covers in gone if old.id != _EMPTY_BLOB}
        for path, old, new in changes:
            if new and not old:
                _restrict(trail, path, trail.lost.get(new.id) or names.get(new.name, {}), _outermost_new(before, path))
        for path, entry in after.files() if gone else ():  # the notes may have been copied in an earlier commit
            if entry.id in trail.lost and before.entry(path):
                _restrict(trail, path, trail.lost[entry.id], _outermost_copy(after, path, trail))


def _covers(trail: _Trail, path: str) -> _Covers:
    covers: _Covers = {}
    parts = fold(path).split("/")
    for levels in range(len(parts)):
        above = "/".join(parts[: len(parts) - levels])
        covers |= dict.fromkeys([above] if above in trail.policy else trail.origins.get(above, ()), levels)
    return covers


def _restrict(trail: _Trail, path: str, covers: _Covers, widest: str) -> None:
    """Restrict the folders that stand above `path` as the old ones did, but none wider than `widest`."""
    parts = fold(path).split("/")
    for origin, levels in covers.items():
        target = "/".join(parts[: max(len(parts) - levels, widest.count("/") + 1)])
        trail.origins[target] = sorted({*trail.origins.get(target, ()), origin})


def _is_markdown(entry: Entry) -> bool:
    return entry.kind == "file" and fold(entry.name).endswith(".md") and not entry.name.startswith(".")


def _is_note(entry: Entry) -> bool:
    return _is_markdown(entry) and fold(entry.name) != "readme.md"


def _emptied(after: Snapshot, path: str) -> bool:
    """Whether the folder of `path` has no note left. The watcher commits only notes, so attachments stay behind."""
    return not any(map(_is_note, after.children(path.rpartition("/")[0])))


def _outermost_new(before: Snapshot, path: str) -> str:
    while (parent := path.rpartition("/")[0]) and before.entry(parent) is None:
        path = parent
    return path


def _outermost_copy(after: Snapshot, path: str, trail: _Trail) -> str:
    """The widest folder above `path` that is mostly made of the lost notes."""
    while parent := path.rpartition("/")[0]:
        copied = [entry.id in trail.lost for _, entry in after.files(parent) if _is_note(entry)]
        if sum(copied) * 2 <= len(copied):
            break
        path = parent
    return path
