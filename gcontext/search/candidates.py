"""The lines of a few notes, laid end to end, and where a query's words stand in them. No note is read for this."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gcontext.search.batch import Array
from gcontext.search.corpus import Corpus, joined
from gcontext.search.query import QueryTerm

PAIR_WINDOW = 3


class CandidateLines:
    """Each array has an item for each line that has words. `slots` gives its note's place in `notes`, which ascend."""

    def __init__(self, corpus: Corpus, notes: Array) -> None:
        starts, numbers, weights, marks = [], [], [], []
        for note in notes.tolist():
            table, row, offset = corpus.locate(note)
            lines = slice(table.first_lines[row], table.first_lines[row + 1])
            starts.append(table.line_starts[lines] + offset)
            numbers.append(table.line_numbers[lines])
            weights.append(table.line_weights[lines])
            marks.append(table.line_marks[lines])
        sizes = np.array([len(part) for part in starts])
        self.notes = notes
        self.firsts = np.append(0, sizes.cumsum())
        self.slots = np.repeat(np.arange(len(notes)), sizes)
        self.starts, self.numbers = joined(starts, np.uint32), joined(numbers, np.int64)
        self.weights, self.marks = joined(weights, np.uint8), joined(marks, np.uint8)
        self._from, self._to = corpus.starts[notes], corpus.starts[notes + 1]
        ends = np.append(self.starts[1:], 0)
        ends[self.firsts[1:] - 1] = self._to
        self.lengths = ends.astype(np.int64) - self.starts

    def __len__(self) -> int:
        return len(self.starts)

    def place(self, positions: Array) -> tuple[Array, Array]:
        """Those of `positions` that are in a candidate, and the line of each."""
        firsts = positions.searchsorted(self._from)
        counts = positions.searchsorted(self._to) - firsts
        ends = counts.cumsum()
        within = positions[np.repeat(firsts - ends + counts, counts) + np.arange(ends[-1])]
        return within, self.starts.searchsorted(within, "right") - 1

    def count(self, lines: Array) -> Array:
        return np.bincount(lines, minlength=len(self)).astype(float)

    def pairs(self, placed: Iterable[tuple[QueryTerm, Array, Array]]) -> Array:
        """For each line, the weight of the words that are next to each other in the query and close in the line."""
        pairs = np.zeros(len(self))
        words = (item for item in placed if not (item[0].is_filler or item[0].is_date))
        for (term, before, lines), (other, after, other_lines) in pairwise(words):
            if len(before) and len(after):
                following = np.minimum(after.searchsorted(before, "right"), len(after) - 1)
                gaps = after[following].astype(np.int64) - before
                paired = (gaps > 0) & (gaps <= PAIR_WINDOW) & (other_lines[following] == lines)
                pairs[lines[paired]] += min(term.weight, other.weight)
        return pairs
