"""How likely each line is to answer a question, judged with its neighbours, its headings and its note."""

from typing import NamedTuple

import numpy as np

from gcontext.search.analysis import ASKS, BULLET, ENDS_ASKING, LABEL_SHIFT, LEVEL, NAME_LINE, NAME_WEIGHT
from gcontext.search.batch import Array
from gcontext.search.candidates import CandidateLines
from gcontext.search.corpus import Corpus
from gcontext.search.dates import TIME_WORDS, asks_for_a_time
from gcontext.search.finder import Finder
from gcontext.search.meaning import Meaning
from gcontext.search.query import Query
from gcontext.search.ranking import CANDIDATES, DATED_LINE, LINE_B, LINE_K1, LINE_WORDS, shortlist, timeliness

WEIGHTS = {
    "line": 1.6,
    "passage": 2.4,
    "surroundings": 2.0,
    "answer": 1.6,
    "pair": 0.7,
    "label": 2.6,
    "question": -0.5,
    "time": 2.0,
    "note": 1.2,
    "names": 1.2,
    "date": 3.2,
    "phrase": 8.0,
    "meaning": 6.0,
}
"""What each kind of evidence adds to the logarithm of a line's odds. docs/search.md says what they are."""
NEAR = {1: 0.6, 2: 0.4, -1: 0.3, -2: 0.3}
"""What a word counts for a line, by how many lines earlier it stands."""
FAR = {distance: 0.8 ** abs(distance) for distance in range(-5, 6) if distance}
INHERITED = 0.5
"""What a word of a heading or of the note's name counts for the lines under it."""
LISTED = 0.4
"""A plain bullet is written to stand alone. It takes this much from the one before, and nothing from any other."""
PREFERRED = 3.0
LONGEST_ODDS = 7.0
LEAST_COSINE = 0.3


class RankedLine(NamedTuple):
    """`score` is 0 for the best line, and less for the others. `words` are those of the question that the line has."""

    path: str
    blob: str
    title: str
    day: int
    number: int
    score: float
    words: frozenset[str]
    stands_alone: bool


class RankedLines(NamedTuple):
    """`coverage` is the share of the question, by `weights`, that the best passage has."""

    lines: list[RankedLine]
    weights: dict[str, float]
    coverage: float


def rank_lines(
    finder: Finder, question: str, among: Array, count: int, meaning: Meaning | None, preferred: Array | None
) -> RankedLines:
    """The best lines of the notes in the mask `among`, best first. Those in the mask `preferred` have a head start."""
    query, among, most = finder.query(question), among & finder.shown.visible, max(CANDIDATES, count // 4)
    notes, _, relevance = shortlist(finder.corpus, finder.shown, query, among, most, meaning)
    if preferred is not None:
        notes = np.union1d(notes, shortlist(finder.corpus, finder.shown, query, among & preferred, most // 4, None)[0])
    if not len(notes):
        return RankedLines([], {}, 0)
    evidence = Evidence(finder, question, query, CandidateLines(finder.corpus, notes), relevance, meaning)
    scores = sum(WEIGHTS[name] * values for name, values in evidence.kinds.items()) + np.zeros(len(evidence.lines))
    if preferred is not None:
        scores += PREFERRED * preferred[notes][evidence.lines.slots]
    places = np.flatnonzero(evidence.bears)
    # Paths settle a tie, since the numbers of notes depend on hidden ones and on the index's history.
    by_path = np.argsort(np.argsort([finder.corpus.path(note) for note in notes.tolist()]))
    places = places[np.lexsort((by_path[evidence.lines.slots[places]], -scores[places].round(6)))[:count]]
    if not len(places):
        return RankedLines([], {}, 0)
    scores -= scores[places[0]]
    places = places[scores[places] > -LONGEST_ODDS]
    weights = {term.word: term.weight for term in query.terms if not term.is_filler}
    return RankedLines(_described(finder.corpus, query, evidence, places, scores), weights, evidence.coverage)


def _described(corpus: Corpus, query: Query, evidence: "Evidence", places: Array, scores: Array) -> list[RankedLine]:
    lines, notes, found = evidence.lines, {}, []
    words = [None if term.is_filler else term.word for term in query.terms]
    columns = (lines.slots, lines.numbers, scores, evidence.counts.T, evidence.stands_alone)
    for slot, number, score, counts, alone in zip(*(column[places].tolist() for column in columns), strict=True):
        if slot not in notes:
            table, row, _ = corpus.locate(int(lines.notes[slot]))
            notes[slot] = table.paths[row], table.blob(row), table.titles[row], int(table.days[row])
        has = frozenset([word for word, count in zip(words, counts, strict=True) if count and word])
        found.append(RankedLine(*notes[slot], number, score, has, alone))
    return found


class Evidence:
    """`kinds` has each kind of evidence for every line. `bears` marks the lines that have a reason to be shown."""

    def __init__(
        self,
        finder: Finder,
        question: str,
        query: Query,
        lines: CandidateLines,
        relevance: Array,
        meaning: Meaning | None,
    ) -> None:
        self.lines, terms = lines, query.terms
        levels, labels = lines.marks & LEVEL, lines.marks >> LABEL_SHIFT
        self._levels, self._is_said = levels, (lines.numbers != NAME_LINE) & (levels == 0)
        self._sections = np.cumsum(~self._is_said)
        self.stands_alone = (lines.marks & BULLET > 0) & (labels == 0)
        placed = [(term, *lines.place(term.postings.positions)) for term in terms]
        self.counts = counts = np.array([lines.count(found) for _, _, found in placed]).reshape(len(terms), len(lines))
        # Of the notes that came this far, most may have a word that few of their lines have.
        rarity = np.log1p(len(lines) / (1 + np.count_nonzero(counts, axis=1)))
        weights = np.array([term.weight * (DATED_LINE if term.is_date else 1) for term in terms])
        weights *= np.sqrt(rarity / np.array([term.rarity for term in terms]))
        is_telling = np.array([not term.is_filler or term.is_joined for term in terms], bool)

        inherited = INHERITED * np.minimum(self._inherited(), 1)
        saturation = LINE_K1 * (1 - LINE_B + LINE_B * lines.lengths / LINE_WORDS)
        own = weights @ ((counts + inherited / 2) / (counts + inherited / 2 + saturation))
        best = (own * self._is_said).max() or 1
        near, far = (counts + inherited + self._spread(counts, reach) for reach in (NEAR, FAR))
        answers = self._earlier(own * (lines.marks & ASKS > 0), 1)
        in_label = np.zeros(len(lines))
        for term, positions, found in placed:
            if not (term.is_filler or term.is_date):
                in_label[found[positions - lines.starts[found] < labels[found]]] = 1
        is_name = np.array([term.is_name for term in terms], bool)
        named = (np.add.reduceat(counts[is_name], lines.firsts[:-1], axis=1) > 0).sum(axis=0) / max(1, is_name.sum())
        self.kinds: dict[str, Array] = {
            "line": own / best,
            "passage": weights @ (near / (near + LINE_K1)) / best,
            "surroundings": weights @ (far / (far + 1)) / best,
            "answer": answers / best,
            "pair": lines.pairs(placed) / best,
            "label": in_label,
            "question": lines.marks & ENDS_ASKING > 0,
            "note": np.log(0.05 + relevance[lines.notes] / (relevance.max() or 1))[lines.slots],
            "names": named[lines.slots],
        }
        self.bears = (near[is_telling].sum(axis=0) > 0) & (lines.numbers != NAME_LINE)
        present = np.minimum(near[is_telling] / NEAR[2], 1)
        plain = np.array([term.weight for term in terms])[is_telling]
        self.coverage = min(1, float((plain @ present).max(initial=0)) / (query.telling_weight or 1))
        if asks_for_a_time(question):
            self.kinds["time"] = self._has(finder, TIME_WORDS)
        if query.spans:
            self.kinds["date"] = timeliness(finder.corpus.days[lines.notes], query.spans)[lines.slots]
            self.bears |= (self.kinds["date"] == 1) & self._is_said
            self.coverage = max(self.coverage, 0.5 * float(self.kinds["date"].max()))
        if query.phrases:
            self.kinds["phrase"] = sum(lines.count(lines.place(starts)[1]) > 0 for starts in query.phrases) + 0 * own

    def _inherited(self) -> Array:
        """Each word's count in the headings above each line, and in its note's name."""
        lines, counts = self.lines, self.counts
        is_name = (lines.numbers == NAME_LINE) & (lines.weights == NAME_WEIGHT)
        inherited: Array = np.add.reduceat(counts * is_name, lines.firsts[:-1], axis=1)[:, lines.slots]
        for level in np.unique(self._levels[self._levels > 0]).tolist():
            closes = ((self._levels > 0) & (self._levels <= level)) | (lines.numbers == NAME_LINE)
            last = np.maximum.accumulate(np.where(closes, np.arange(len(lines)), 0))
            inherited += counts[:, last] * ((self._levels[last] == level) & (lines.slots[last] == lines.slots))
        return inherited

    def _spread(self, counts: Array, reach: dict[int, float]) -> Array:
        spread = np.zeros_like(counts)
        for distance, share in reach.items():
            shares = np.where(self.stands_alone, share * LISTED * (distance == 1), share)
            spread += shares * self._earlier(counts, distance)
        return spread

    def _earlier(self, values: Array, distance: int) -> Array:
        """For each line, the value of the one that is `distance` before it in its section."""
        shifted, step = np.zeros_like(values), abs(distance)
        to, source = (slice(step, None), slice(None, -step))[:: 1 if distance > 0 else -1]
        together = (self._sections[to] == self._sections[source]) & self._is_said[source]
        shifted[..., to] = values[..., source] * together
        return shifted

    def _has(self, finder: Finder, words: tuple[str, ...]) -> Array:
        found = np.zeros(len(self.lines), bool)
        for word in words:
            found[self.lines.place(finder.corpus.postings(word).positions)[1]] = True
        return found
