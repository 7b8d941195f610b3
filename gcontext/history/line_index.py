"""Keeping the store of lines up with the vault's branch."""

import sqlite3
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from gcontext.git.repository import Repository
from gcontext.history.commits import ForgeApprovals, event_of
from gcontext.history.line_changes import line_changes
from gcontext.history.line_store import LineStore, replacement
from gcontext.progress import Progress, silent

T = TypeVar("T")

_FEW_COMMITS, _SHORT_HISTORY = 50, 1_500
# In seconds of this thread's own work, so that a busy machine gives the same answers.
_FIRST_WAIT, _LAST_WAIT, _SLICE = 0.5, 4.0, 0.02


class LineIndex:
    def __init__(self, repository: Repository, ref: str) -> None:
        self._repository, self._ref = repository, ref
        self._file = repository.state_dir / "lines-1.sqlite"  # the number goes up when keys or rows change
        self._lock = threading.Lock()
        self._store: LineStore | None = None
        self._is_behind = False

    def ask(self, question: Callable[[LineStore], T]) -> T:
        """A long history holds up the first question for a moment, and later ones hardly at all.

        A short one is read to its end.
        """

        def answer(store: LineStore) -> T:
            was_behind = self._is_behind
            is_read = self._advance(store, _SLICE if was_behind else _FIRST_WAIT)
            if not (is_read or was_behind) and store.count_unread() <= _SHORT_HISTORY:
                self._advance(store, _LAST_WAIT)
            return question(store)

        return self._with_store(answer)

    def fill(self, progress: Progress = silent, stopped: Callable[[], bool] = lambda: False) -> None:
        """Read all that is unread, a slice at a time."""
        total = 0
        while not (stopped() or self._with_store(lambda store: self._advance(store, _SLICE))):
            if progress is not silent:
                left = self._with_store(LineStore.count_unread)
                total = max(total, left)
                progress("Dating lines", total - left, total)
            time.sleep(_SLICE / 10)  # a lock isn't fair: without a pause, calls might never get it
        if total:
            progress("Dating lines", total, total)

    def _with_store(self, work: Callable[[LineStore], T]) -> T:
        with self._lock:
            try:
                self._store = self._store or LineStore(self._file)
                return work(self._store)
            except sqlite3.Error as error:
                if self._store:
                    self._store.close()
                self._store = replacement(self._file, error)
                return work(self._store)

    def _advance(self, store: LineStore, seconds: float) -> bool:
        """True once nothing is unread."""
        repository, deadline = self._repository, time.thread_time() + seconds
        cut_off = repository.cut_off_at()
        horizon = " ".join([*sorted(cut_off), *repository.objects.keys()])  # all that limits what can be read
        if (store.get("tip"), store.get("horizon")) != (repository.tip(self._ref), horizon):
            with store.writing():
                self._follow(store, horizon)
        if store.next_unread():
            with store.writing():
                forge = ForgeApprovals(repository.snapshot(store.get("tip")))
                while unread := store.next_unread():
                    seq, commit = unread
                    if commit in cut_off:  # it seems to add all that came before it
                        store.record(seq, [commit], (), ())
                    else:
                        event = event_of(repository, commit, forge)
                        store.record(seq, [commit, *event.folded], *line_changes(repository.objects, event))
                    if time.thread_time() > deadline:
                        break
        self._is_behind = store.next_unread() is not None
        return not self._is_behind

    def _follow(self, store: LineStore, horizon: str) -> None:
        """List the commits that the branch has gained, and forget those that it has lost."""
        repository = self._repository
        tip, since = repository.tip(self._ref), store.get("tip")
        if not (tip and since and repository.objects.exists(since) and store.get("horizon") == horizon):
            store.clear()
            since = None
        if tip:
            gained = self._few_since(since, tip) if since else None
            if gained is None:
                known = [f"^{since}"] if since else []
                store.drop_commits(repository.git.ids("rev-list", since, f"^{tip}", "--") if since else ())
                gained = repository.git.ids("rev-list", "--date-order", "--reverse", tip, *known, "--")
            store.add_commits(gained)
        store.set("tip", tip or "")
        store.set("horizon", horizon)

    def _few_since(self, since: str, tip: str) -> list[str] | None:
        """A short, straight run of commits, which is not worth starting git for."""
        objects, found = self._repository.objects, list[str]()
        while tip != since:
            parents = objects.commit(tip).parents
            if len(found) == _FEW_COMMITS or len(parents) != 1 or not objects.exists(*parents):
                return None
            found.append(tip)
            tip = parents[0]
        return found[::-1]
