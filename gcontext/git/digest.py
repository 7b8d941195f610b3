"""What history says about one subject, kept up with a branch commit by commit. It is a cache, and can be deleted."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from gcontext.files import read_json, write_atomically
from gcontext.git.plumbing import FIRST_PARENT_DIFFS, RawChange, RawCommit
from gcontext.git.repository import Repository

State = dict[str, Any]
_FEW_COMMITS = 50


class Digest:
    """`take` adds a commit to the state, which is JSON. It gets parents before children, with first-parent changes.

    `options` are for git log, and may leave out commits and changes that `take` would ignore.
    """

    def __init__(
        self,
        repository: Repository,
        ref: str,
        name: str,
        options: Sequence[str],
        take: Callable[[State, RawCommit], None],
    ) -> None:
        self._repository = repository
        self._ref = ref
        self._file = repository.state_dir / f"{name}.json"
        self._options = options
        self._take = take
        self._lock = threading.Lock()
        self._tip: str | None = None
        self._state: State = {}
        self._unsaved = 0

    def at(self, tip: str) -> State:
        """The state at `tip`, or at a later commit. Copy a part of it before going through that part."""
        with self._lock:
            if self._tip is None:
                saved = read_json(self._file)
                self._tip, self._state = saved.get("tip"), saved.get("state", {})
            if tip != self._tip:
                self._catch_up(tip)
            return self._state

    def _catch_up(self, tip: str) -> None:
        objects = self._repository.objects
        since = self._tip if self._tip and objects.exists(self._tip) else None
        commits = self._few_since(since, tip) if since else None
        if commits is None:
            if since and self._is_overtaken(tip, since):
                return
            if not (since and objects.is_ancestor(since, tip)):
                since, self._state = None, {}
            revisions = [tip, *([f"^{since}"] if since else [])]
            commits = self._repository.git.commits(revisions, FIRST_PARENT_DIFFS, *self._options)
            self._unsaved = _FEW_COMMITS
        for commit in commits:
            self._take(self._state, commit)
        self._tip = tip
        self._unsaved += len(commits)
        # A shallow clone's history can grow at its far end, which a saved state would never learn of.
        if self._unsaved >= _FEW_COMMITS and not self._repository.cut_off_at():
            self._unsaved = 0
            with suppress(OSError):
                write_atomically(self._file, json.dumps({"tip": tip, "state": self._state}).encode(), durable=False)

    def _is_overtaken(self, tip: str, since: str) -> bool:
        """A slow reader can ask about an older commit than a writer just did. That is no reset of the branch."""
        objects, head = self._repository.objects, self._repository.tip(self._ref)
        return head is not None and objects.is_ancestor(tip, since) and objects.is_ancestor(since, head)

    def _few_since(self, since: str, tip: str) -> list[RawCommit] | None:
        """A short, straight run of commits, which is not worth starting git for."""
        repository, found = self._repository, list[RawCommit]()
        while tip != since:
            commit = repository.commit(tip)
            if len(found) == _FEW_COMMITS or len(commit.parents) != 1 or not repository.objects.exists(*commit.parents):
                return None
            tip = commit.parents[0]
            differing = (
                ()
                if "--no-patch" in self._options
                else repository.objects.diff(repository.commit(tip).tree, commit.tree)
            )
            changes = [
                RawChange(path, (old.id if old else None,), new.id if new else None) for path, old, new in differing
            ]
            found.append(RawCommit(commit.id, [tip], commit.text, changes, commit.time))
        return found[::-1]
