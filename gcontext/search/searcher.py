"""Search as a caller sees it. numpy and Whoosh are loaded by the first search, not by opening a vault."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gcontext import limits
from gcontext.access.caller import Caller
from gcontext.access.policy import Policy
from gcontext.background import every
from gcontext.errors import InvalidArgument, TooLarge
from gcontext.memo import Memo
from gcontext.progress import Progress, silent
from gcontext.search.indexing import Indexer
from gcontext.search.semantic import Semantic
from gcontext.vault import paths
from gcontext.vault.store import Store
from gcontext.vault.view import View

if TYPE_CHECKING:
    from gcontext.search.answers import RankedLines
    from gcontext.search.corpus import Corpus
    from gcontext.search.finder import Finder
    from gcontext.search.hits import Hit
    from gcontext.search.index import Index
    from gcontext.search.recency import Dater, Earlier
    from gcontext.search.succession import Successor

logger = logging.getLogger(__name__)
T = TypeVar("T")

MOST_RESULTS, MOST_TAGS = 100, 50
_SPARE_HITS = 10
_UNEMBEDDED_NOTES = 10


@dataclass(frozen=True)
class Indexing:
    """How far the index is. No figure counts a note that is hidden from the caller."""

    percent: int
    done: int
    total: int


@dataclass(frozen=True)
class SearchResult:
    """With `indexing`, some notes were not searched yet."""

    results: tuple["Hit", ...]
    indexing: Indexing | None = None

    def as_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"results": [hit.as_dict() for hit in self.results]}
        if self.indexing:
            found["indexing"] = asdict(self.indexing)
        return found


class Searcher:
    """A search waits for a complete index, except in a server: one that runs `keep_up` answers with what there is."""

    def __init__(self, store: Store, model: Path | str | None, dater: "Dater") -> None:
        self._store, self._dater = store, dater
        self._serving = False
        self._opening = threading.Lock()
        self._opened: tuple[Indexer, Index] | None = None
        self._counts: Memo[int] = Memo(20_000)
        self.semantic = Semantic(model, store.repository.state_dir) if model else None

    def search(
        self, caller: Caller, query: str, folder: str | None, tags: Sequence[str] | None, limit: int
    ) -> SearchResult:
        from gcontext.search.hits import hits
        from gcontext.search.succession import successors

        view = self._store.view(caller)
        text, wanted_tags = self.checked(query), _checked_tags(tags)
        if limit < 1:
            raise InvalidArgument("`limit` must be 1 or more", "Leave it out to get 10 results.")
        limit = min(limit, MOST_RESULTS)
        within = view.folder(paths.folder_path(folder)) if folder else ""

        def find(finder: "Finder") -> SearchResult:
            if not self._serving:
                self._embed_few(finder.corpus)
            embedding = self._embedding(finder)  # first, or notes embedded meanwhile would count as searched
            asked, meaning = finder.query(text), self.semantic.meaning(finder.corpus, text) if self.semantic else None
            ranked = finder.search(asked, finder.among(within, wanted_tags), limit + _SPARE_HITS, meaning)

            def follow(earlier: "Earlier") -> list["Successor"]:
                return [] if wanted_tags else successors(finder, view, self._dater, earlier, asked.weights, within)

            return SearchResult(tuple(hits(view, asked, ranked, limit, self._dater, follow)), embedding)

        (found, searched), complete = self.ask(view, lambda finder: (find(finder), finder.shown.count))
        return found if complete else SearchResult(found.results, self._indexing(view, searched))

    def lines(
        self, view: View, question: str, count: int, *, folder: str, preferred: str | None, is_past: bool
    ) -> tuple["RankedLines", bool]:
        """The lines that may answer a question, and whether the index had every note. `folder` is one of `view`'s."""
        from gcontext.search.answers import rank_lines

        text = self.checked(question, "the question")

        def find(finder: "Finder") -> "RankedLines":
            if not (self._serving or is_past):
                self._embed_few(finder.corpus)
            meaning = self.semantic.meaning(finder.corpus, text) if self.semantic else None
            favoured = finder.among(preferred) if preferred else None
            return rank_lines(finder, text, finder.among(folder), count, meaning, favoured)

        return self.ask(_narrowed(view, folder) if is_past else view, find, is_past=is_past)

    def successors(
        self, view: View, earlier: "Earlier", asked: Mapping[str, float], *, folder: str, is_past: bool
    ) -> list["Successor"]:
        from gcontext.search.succession import successors

        def find(finder: "Finder") -> list["Successor"]:
            return successors(finder, view, self._dater, earlier, asked, folder)

        return self.ask(_narrowed(view, folder) if is_past else view, find, is_past=is_past)[0]

    def ask(self, view: View, question: Callable[["Finder"], T], *, is_past: bool = False) -> tuple[T, bool]:
        """Put a question to the notes in `view`. Also says whether the index had them all."""
        from gcontext.search.storage import DamagedIndex

        try:
            finder, complete = self._finder(view, is_past)
            return question(finder), complete
        except DamagedIndex:
            self._parts[1].reopen()
            finder, complete = self._finder(view, is_past)
            return question(finder), complete

    def ready_model(self, finder: "Finder") -> Semantic | None:
        """The model, if there is one. Outside a server, it is loaded and brought up to date first."""
        if not self._serving:
            self._embed_few(finder.corpus)
        return self.semantic

    def rebuild(self, progress: Progress = silent) -> int:
        """Index every note anew, and return how many there are."""
        notes = self._parts[0].build(progress, anew=True) or 0
        self.embed(progress)
        return notes

    def embed(self, progress: Progress = silent, stopped: Callable[[], bool] = lambda: False) -> None:
        """If there is a model, embed the notes that aren't yet."""
        if self.semantic:
            (indexer, index), tip = self._parts, self._store.tip()
            self.semantic.embed(index.corpus(tip.tree, tip.commit)[0], indexer.source, progress, stopped)

    def catch_up(self, progress: Progress = silent, *, eager: bool = False) -> bool:
        """Store what has changed, if that is much or we are `eager`. False if the index can't be written."""
        indexer, index = self._parts
        pending = index.pending(self._store.tip().tree)
        try:
            if not (pending.is_due or (eager and pending.changes)):
                indexer.is_building_aside()  # collects a child that has finished
            elif self._serving:
                return indexer.build_aside()
            else:
                indexer.build(progress, wait=pending.changes is None)
        except OSError as error:
            logger.warning("The search index can't be written, so notes are searched in memory: %s", error)
            return False
        return True

    def state(self) -> dict[str, Any]:
        """For `status`, which must not build or download anything."""
        return {
            "indexed": self._parts[1].pending(self._store.tip().tree).changes is not None,
            "model": str(self.semantic.where) if self.semantic else None,
            "problem": self.semantic.evident_problem() if self.semantic else None,
        }

    def keep_up(self, stopping: threading.Event) -> None:
        """A server's background service."""
        self._serving = True
        try:
            every(1, self.catch_up)(stopping)
        finally:
            self._serving = False
            if self._opened:
                self._opened[0].stop()

    def keep_embedding(self, stopping: threading.Event) -> None:
        """Another, for a server with a model. The model's runtime doesn't hold the GIL, so a thread will do."""
        every(1, lambda: self.embed(stopped=stopping.is_set))(stopping)

    @cached_property
    def _parts(self) -> tuple[Indexer, "Index"]:
        from gcontext.search.index import Index

        with self._opening:
            if self._opened is None:
                indexer = Indexer(self._store.repository, self._store.ref, self._store.secrets)
                self._opened = indexer, Index(indexer.folder, indexer.source)
            return self._opened

    def _finder(self, view: View, is_past: bool) -> tuple["Finder", bool]:
        from gcontext.search.finder import Finder

        index, tree = self._parts[1], view.snapshot.tree
        if is_past:
            self.catch_up()
            return Finder(index.earlier(tree, view.policy), view.policy), True
        pending = index.pending(tree)
        can_build = self.catch_up() if pending.changes is None or (pending.is_due and not self._serving) else True
        corpus, complete = index.corpus(tree, view.snapshot.commit, whole=not (self._serving and can_build))
        return Finder(corpus, view.policy), complete

    def _embed_few(self, corpus: "Corpus") -> None:
        """Minutes of embedding are left to a server or to `reindex`."""
        from gcontext.search.index import MEMORY_NOTES

        if self.semantic and self.semantic.load() and len(self.semantic.waiting(corpus)) <= MEMORY_NOTES:
            self.semantic.embed(corpus, self._parts[0].source, silent)

    def _embedding(self, finder: "Finder") -> Indexing | None:
        """Counts visible notes only. The few that were just written are not worth telling of."""
        if self.semantic is None or self.semantic.problem:
            return None
        embeddings, total = self.semantic.embeddings(finder.corpus), finder.shown.count
        done = int((embeddings.covered & finder.shown.visible).sum()) if embeddings else 0
        is_behind = total - done > (_UNEMBEDDED_NOTES if done else 0)
        return Indexing(100 * done // total, done, total) if is_behind else None

    def checked(self, query: str, what: str = "the query") -> str:
        limits.check_length(what, query, limits.QUERY_CHARS)
        if not query.strip():
            raise InvalidArgument(f"{what} is empty", "Pass a few words or a question.")
        # The index may be older than a value in secrets.env, and a hit would confirm a guess at it.
        for secret in self._store.secrets.known():
            query = query.replace(secret, " ")
        return query

    def _indexing(self, view: View, searched: int) -> Indexing:
        if view.policy == Policy():
            done, total = self._parts[0].progress()
        else:  # the steps of the build's own percentage would give away how many notes are hidden
            total = self._count(view, view.root)
            done = min(searched, total)
        return Indexing(min(99, 100 * done // total) if total else 0, done, total)

    def _count(self, view: View, folder: str) -> int:
        def count() -> int:
            folders, notes = view.listing(folder)
            return len(notes) + sum(self._count(view, inner) for inner in folders)

        entry = view.snapshot.entry(folder)
        return self._counts.get((entry.id, folder, view.policy), count) if entry else 0


def _narrowed(view: View, folder: str) -> View:
    """So that of an earlier tree, only that folder has to be analysed."""
    return replace(view, policy=replace(view.policy, scope=folder)) if folder else view


def _checked_tags(tags: Sequence[str] | None) -> tuple[str, ...]:
    given = [tags] if isinstance(tags, str) else tags or ()
    wanted = tuple(tag for text in given for tag in text.split(",") if tag.strip())
    if len(wanted) > MOST_TAGS:
        raise TooLarge(
            f"there are {len(wanted):,} tags; the limit is {MOST_TAGS}", "A note must have them all: give few."
        )
    return wanted
