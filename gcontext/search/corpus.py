"""The notes of one git tree, numbered as one: the stored segments, and a batch of what has changed since."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from gcontext.access.policy import Policy
from gcontext.limits import MIB
from gcontext.memo import Memo
from gcontext.search.batch import Array, Batch, Postings, Table, checksums
from gcontext.search.storage import StoredIndex

NOTHING = Postings(np.zeros(0, np.intp), np.zeros(0, np.float32), np.zeros(0, np.uint32))


def joined(arrays: Iterable[Array], kind: type) -> Array:
    return np.concatenate([np.zeros(0, kind), *arrays], dtype=kind, casting="unsafe")


def _shifted(found: Sequence[tuple[Postings, int, int]]) -> Postings:
    return Postings(
        joined((postings.notes + base for postings, base, _ in found), np.intp),
        joined((postings.counts for postings, _, _ in found), np.float32),
        joined((postings.positions + start for postings, _, start in found), np.uint32),
    )


def _allowed(paths: list[str], policy: Policy) -> Array:
    if policy == Policy():
        return np.ones(len(paths), bool)
    return np.fromiter(map(policy.allows, paths), bool, len(paths))


class Base:
    """What is derived from one commit of the stored index, and so outlives writes to the vault."""

    def __init__(self, stored: StoredIndex) -> None:
        self.stored = stored
        self.tables = [segment.table for segment in stored.segments]
        self.firsts = [0, *accumulate(len(table.paths) for table in self.tables)]
        self.starts = [0, *accumulate(int(table.starts[-1]) for table in self.tables)]
        self.paths = [path for table in self.tables for path in table.paths]
        self.live = joined(stored.live, bool)
        self._postings: Memo[Postings] = Memo(16 * MIB, lambda found: 600 + sum(part.nbytes for part in found))
        self._allowed: Memo[Array] = Memo(32)
        self._begun: Memo[set[str]] = Memo(20_000, lambda terms: 3 + len(terms))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {self.paths[note]: note for note in np.flatnonzero(self.live).tolist()}

    def allowed(self, policy: Policy) -> Array:
        return self._allowed.get(policy, lambda: _allowed(self.paths, policy))

    def postings(self, term: str) -> Postings:
        return self._postings.get(term, lambda: self._read(term))

    def starting_with(self, beginning: str) -> set[str]:
        segments = self.stored.segments
        return self._begun.get(beginning, lambda: {term for one in segments for term in one.starting_with(beginning)})

    def _read(self, term: str) -> Postings:
        checksum = checksums([term])
        found = [
            (postings, first, start)
            for segment, first, start in zip(self.stored.segments, self.firsts, self.starts, strict=False)
            if segment.table.may_hold(checksum)[0] and (postings := segment.postings(term))
        ]
        return _shifted(found) if found else NOTHING


@dataclass(frozen=True, eq=False)
class VisibleNotes:
    """The notes that one policy shows. Every statistic comes from these alone, so a hidden note moves no score."""

    visible: Array
    count: int
    relative_lengths: Array
    languages: tuple[int, ...]
    """The most used first."""


class Corpus:
    def __init__(self, base: Base, recent: Batch, replaced: Collection[str]) -> None:
        self._base, self._recent = base, recent
        self.tables, self._firsts = [*base.tables, recent.table], base.firsts
        self.live = joined([base.live, np.ones(len(recent), bool)], bool)
        self.live[[base.numbers[path] for path in replaced if path in base.numbers]] = False
        offsets = zip(self.tables, base.starts, strict=True)
        self.starts = joined(
            [*(table.starts[:-1] + start for table, start in offsets), np.array([base.starts[-1] + recent.size])],
            np.uint32,
        )
        self.languages = joined((table.languages for table in self.tables), np.uint8)
        self.days = joined((table.days for table in self.tables), np.int32)
        self._shown: Memo[VisibleNotes] = Memo(16)

    def shown(self, policy: Policy) -> VisibleNotes:
        return self._shown.get(policy, lambda: self._visible_notes(policy))

    def allowed(self, policy: Policy) -> Array:
        return joined([self._base.allowed(policy), _allowed(self._recent.table.paths, policy)], bool)

    def postings(self, term: str) -> Postings:
        stored, recent = self._base.postings(term), self._recent.postings(term)
        return _shifted([(stored, 0, 0), (recent, self._firsts[-1], self._base.starts[-1])]) if recent else stored

    def starting_with(self, beginning: str) -> list[str]:
        """The shortest first. It has the terms of hidden notes, so never show what it returns."""
        terms = self._base.starting_with(beginning).union(self._recent.starting_with(beginning))
        return sorted(terms, key=lambda term: (len(term), term))

    def may_hold(self, terms: Sequence[str]) -> list[str]:
        """Rules out most terms that no note holds. It counts hidden notes, so never show what it returns."""
        sums = checksums(terms)
        held = np.logical_or.reduce([table.may_hold(sums) for table in self.tables])
        return [terms[index] for index in np.flatnonzero(held).tolist()]

    def path(self, note: int) -> str:
        stored = self._base.paths
        return stored[note] if note < len(stored) else self._recent.table.paths[note - len(stored)]

    def locate(self, note: int) -> tuple[Table, int, int]:
        """A note's table, its row there, and the position at which that table starts."""
        part = bisect_right(self._firsts, note) - 1
        return self.tables[part], note - self._firsts[part], self._base.starts[part]

    def _visible_notes(self, policy: Policy) -> VisibleNotes:
        visible = self.live & self.allowed(policy)
        lengths = np.diff(self.starts).astype(np.int64)
        count = int(visible.sum())
        average = max(1, int(lengths[visible].sum())) / max(1, count)
        used = np.bincount(self.languages[visible])
        languages = [int(language) for language in np.argsort(-used, kind="stable") if used[language]]
        return VisibleNotes(visible, count, lengths / average, tuple(languages))
