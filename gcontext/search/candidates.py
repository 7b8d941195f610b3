"""The lines of a few notes, laid end to end, and where a query's words stand in them. No note is read for this."""

from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from gcontext.search.batch import Array
from gcontext.search.corpus import Corpus, joined
from gcontext.search.query import Query

PAIR_WINDOW = 3
LINE_K1, LINE_B, LINE_WORDS = 0.6, 0.3, 20
DATED_LINE = 0.1
"""A date picks the note, and hardly the line."""


def weighed(weights: Array, rows: Array) -> Array:
    """As `weights @ rows`, whose last digits would depend on a line's place, and so on hidden notes."""
    total: Array = (weights[:, None] * rows).sum(axis=0)
    return total


class CandidateLines:
    """Each array has an item for each line that has words. `slots` gives its note's place in `notes`, which ascend.

    `counts` has such a row for each term of the query, and `placed` has the term's positions with their lines.
    """

    def __init__(self, corpus: Corpus, notes: Array, query: Query) -> None:
        starts, numbers, weights, marks = [], [], [], []
        for note in notes.tolist():
            table, row, offset = corpus.locate(note)
            lines = slice(table.first_lines[row], table.first_lines[row + 1])
            starts.append(table.line_starts[lines] + offset)
            numbers.append(table.line_numbers[lines])
            weights.append(table.line_weights[lines])
            marks.append(table.line_marks[lines])
        sizes = np.array([len(part) for part in starts])
        self.notes, self.query = notes, query
        self.firsts = np.append(0, sizes.cumsum())
        self.slots = np.repeat(np.arange(len(notes)), sizes)
        self.starts, self.numbers = joined(starts, np.uint32), joined(numbers, np.int64)
        self.weights, self.marks = joined(weights, np.uint8), joined(marks, np.uint8)
        self._from, self._to = corpus.starts[notes], corpus.starts[notes + 1]
        ends = np.append(self.starts[1:], 0)
        ends[self.firsts[1:] - 1] = self._to
        self.lengths = ends.astype(np.int64) - self.starts
        self.saturation = LINE_K1 * (1 - LINE_B + LINE_B * self.lengths / LINE_WORDS)
        self.placed = [(term, *self.place(term.postings.positions)) for term in query.terms]
        self.counts = np.zeros((len(query.terms), len(self)), np.float32)
        for row, (_, _, found) in enumerate(self.placed):
            self.counts[row] = np.bincount(found, minlength=len(self))

    def __len__(self) -> int:
        return len(self.starts)

    def place(self, positions: Array) -> tuple[Array, Array]:
        """Those of `positions` that are in a candidate, and the line of each."""
        firsts = positions.searchsorted(self._from)
        counts = positions.searchsorted(self._to) - firsts
        ends = counts.cumsum()
        within = positions[np.repeat(firsts - ends + counts, counts) + np.arange(ends[-1])]
        return within, self.starts.searchsorted(within, "right") - 1

    @cached_property
    def pairs(self) -> Array:
        """For each line, the weight of the words that are next to each other in the query and close in the line."""
        pairs = np.zeros(len(self))
        words = (item for item in self.placed if item[0].is_asked)
        for (term, before, lines), (other, after, other_lines) in pairwise(words):
            if len(before) and len(after):
                following = np.minimum(after.searchsorted(before, "right"), len(after) - 1)
                gaps = after[following].astype(np.int64) - before
                paired = (gaps > 0) & (gaps <= PAIR_WINDOW) & (other_lines[following] == lines)
                pairs[lines[paired]] += min(term.weight, other.weight)
        return pairs

    @cached_property
    def said(self) -> Array:
        return self.by_word(self.counts) > 0

    def by_word(self, by_term: Array) -> Array:
        """A row for each word of the query's `weights`, with the most of any term that stands for it."""
        rows = {word: row for row, word in enumerate(self.query.weights)}
        found = np.zeros((len(rows), by_term.shape[1]), by_term.dtype)
        for term, values in zip(self.query.terms, by_term, strict=True):
            for word in rows.keys() & (term.stands_for or [term.word]):
                np.maximum(found[rows[word]], values, out=found[rows[word]])
        return found

    def words_at(self, line: int) -> frozenset[str]:
        return frozenset(compress(self.query.weights, self.said[:, line].tolist()))

    def real_and_guessed(self) -> tuple[Array, Array]:
        """The lines that have a word as it was asked, and those that have a guess at one."""
        real, guessed = np.zeros((2, len(self)), bool)
        for term, _, found in self.placed:
            if term.is_asked:
                (guessed if term.is_guess else real)[found] = True
        return real, guessed
