"""How likely each line is to answer a question, judged with its neighbours, its headings and its note."""

import numpy as np

from gcontext.search.analysis import ASKS, BULLET, ENDS_ASKING, LABEL_SHIFT, LEVEL, NAME_LINE, NAME_WEIGHT
from gcontext.search.batch import Array
from gcontext.search.candidates import DATED_LINE, LINE_K1, CandidateLines, weighed
from gcontext.search.corpus import Corpus
from gcontext.search.dates import TIME_WORDS
from gcontext.search.meaning import Meaning
from gcontext.search.shortlist import timeliness

WEIGHTS = {
    "line": 1.6,
    "passage": 2.4,
    "surroundings": 2.5,
    "answer": 1.7,
    "pair": 0.8,
    "label": 2.7,
    "question": -0.5,
    "time": 2.2,
    "note": 1.3,
    "names": 1.8,
    "date": 3.4,
    "phrase": 8.0,
    "meaning": 10.0,
}
"""What each kind of evidence adds to the logarithm of a line's odds. docs/recall.md says what they are."""
WITH_MEANING = 0.8
"""Words and meaning often say the same thing, so where there are both, their sum counts this much."""
NEAR = {1: 0.6, 2: 0.4, -1: 0.3, -2: 0.3}
"""What a word counts for a line, by how many lines earlier it stands."""
FAR = {distance: 0.8 ** abs(distance) for distance in range(-5, 6) if distance}
INHERITED = 0.5
"""What a word of a heading or of the note's name counts for the lines under it."""
LISTED = 0.4
"""A plain bullet is written to stand alone. It takes this much from the one before, and nothing from any other."""
LEAST_COSINE, CLOSE_COSINE = 0.3, 0.45
"""A passage is worth showing from the first, whatever its words, and is a good match from the second."""


class LineEvidence:
    """`kinds` has each kind of evidence for every line. `bears` marks the lines that have a reason to be shown.

    `inherited` has each term's count in what a line stands under. `coverage` is the most of the question in a passage.
    """

    def __init__(self, corpus: Corpus, lines: CandidateLines, relevance: Array, meaning: Meaning | None = None) -> None:
        self.lines, query, terms, counts = lines, lines.query, lines.query.terms, lines.counts
        levels, labels = lines.marks & LEVEL, lines.marks >> LABEL_SHIFT
        self._levels, self._is_said = levels, (lines.numbers != NAME_LINE) & (levels == 0)
        self._sections = np.cumsum(~self._is_said)
        self.stands_alone = (lines.marks & BULLET > 0) & (labels == 0)
        # Of the notes that came this far, most may have a word that few of their lines have.
        rarity = np.log1p(len(lines) / (1 + np.count_nonzero(counts, axis=1)))
        weights = np.array([term.weight * (DATED_LINE if term.is_date else 1) for term in terms])
        weights *= np.sqrt(rarity / np.array([term.rarity for term in terms]))

        self.inherited = inherited = INHERITED * np.minimum(self._inherited(), 1)
        own = weighed(weights, (counts + inherited / 2) / (counts + inherited / 2 + lines.saturation))
        best = (own * self._is_said).max() or 1
        near, far = (counts + inherited + spread for spread in self._spread(counts))
        in_label = np.zeros(len(lines))
        for term, positions, found in lines.placed:
            if term.is_asked:
                in_label[found[positions - lines.starts[found] < labels[found]]] = 1
        is_name = np.array([term.is_name for term in terms], bool)
        named = (np.add.reduceat(counts[is_name], lines.firsts[:-1], axis=1) > 0).sum(axis=0) / max(1, is_name.sum())
        self.kinds: dict[str, Array] = {
            "line": own / best,
            "passage": weighed(weights, near / (near + LINE_K1)) / best,
            "surroundings": weighed(weights, far / (far + 1)) / best,
            "answer": np.append(0, (own * (lines.marks & ASKS > 0))[:-1]) * self._is_said / best,
            "pair": lines.pairs / best,
            "label": in_label,
            "question": lines.marks & ENDS_ASKING > 0,
            "note": np.log(0.05 + relevance[lines.notes] / (relevance.max() or 1))[lines.slots],
            "names": named[lines.slots],
        }
        self._near, self._bearing = near, np.zeros(len(lines), bool)
        self._least_coverage = 0.0
        if query.asks_when:
            self.kinds["time"] = self._has([corpus.postings(word).positions for word in TIME_WORDS]) > 0
        if query.spans:
            self.kinds["date"] = timeliness(corpus.days[lines.notes], query.spans)[lines.slots]
            self._bearing |= (self.kinds["date"] == 1) & self._is_said
            self._least_coverage = 0.5 * float(self.kinds["date"].max())
        if query.phrases:
            self.kinds["phrase"] = self._has(query.phrases)
        if meaning:
            self._add_meaning(meaning)

    @property
    def bears(self) -> Array:
        is_telling = np.array([not term.is_filler for term in self.lines.query.terms], bool)
        bears: Array = (self._bearing | self._near[is_telling].any(axis=0)) & (self.lines.numbers != NAME_LINE)
        return bears

    @property
    def coverage(self) -> float:
        weights = np.array(list(self.lines.query.weights.values()))
        present = np.minimum(self.lines.by_word(self._near) / NEAR[2], 1)
        return max(self._least_coverage, float(weighed(weights, present).max() / (weights.sum() or 1)))

    def odds(self) -> Array:
        """Their logarithm, for each line."""
        odds: Array = sum((WEIGHTS[name] * values for name, values in self.kinds.items()), np.zeros(len(self.lines)))
        return odds * WITH_MEANING if "meaning" in self.kinds and self.kinds["meaning"].any() else odds

    def _add_meaning(self, meaning: Meaning) -> None:
        lines = self.lines
        cosines = meaning.of_lines(lines.notes, lines.firsts, lines.numbers)
        known = np.nan_to_num(cosines)
        # A line that isn't embedded is taken to be as close in meaning as it is in words.
        self.kinds["meaning"] = np.where(np.isnan(cosines), known.max() * np.minimum(self.kinds["line"], 1), known)
        self._bearing |= (known >= LEAST_COSINE) & self._is_said
        self._least_coverage = max(self._least_coverage, float(known.max() * (known.max() >= CLOSE_COSINE)))

    def _inherited(self) -> Array:
        """Each word's count in the headings above each line, and in its note's name."""
        lines, counts = self.lines, self.lines.counts
        is_name = (lines.numbers == NAME_LINE) & (lines.weights == NAME_WEIGHT)
        inherited: Array = np.add.reduceat(counts * is_name, lines.firsts[:-1], axis=1)[:, lines.slots]
        for level in np.unique(self._levels[self._levels > 0]).tolist():
            closes = ((self._levels > 0) & (self._levels <= level)) | (lines.numbers == NAME_LINE)
            last = np.maximum.accumulate(np.where(closes, np.arange(len(lines)), 0))
            inherited += counts[:, last] * ((self._levels[last] == level) & (lines.slots[last] == lines.slots))
        return inherited

    def _spread(self, counts: Array) -> tuple[Array, Array]:
        """What each line gets of the words on the lines around it, by NEAR and by FAR."""
        rows, sources = np.nonzero(counts * self._is_said)
        distances = np.array(list(FAR))
        targets = sources[:, None] + distances
        inside = np.clip(targets, 0, len(self.lines) - 1)
        amounts = counts[rows, sources][:, None] * (targets == inside)
        amounts *= self._sections[inside] == self._sections[sources][:, None]
        amounts *= np.where(self.stands_alone[inside], LISTED * (distances == 1), 1)
        cells = (rows[:, None] * len(self.lines) + inside).ravel()
        near, far = (
            np.bincount(cells, (amounts * [reach.get(step, 0) for step in FAR]).ravel(), counts.size)
            for reach in (NEAR, FAR)
        )
        return near.reshape(counts.shape), far.reshape(counts.shape)

    def _has(self, places: list[Array]) -> Array:
        """For each line, how many of these lists have a position in it."""
        found = np.zeros(len(self.lines))
        for positions in places:
            if len(positions):
                found[self.lines.place(positions)[1]] += 1
        return found
