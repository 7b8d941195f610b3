"""BM25 picks candidates. They are then ranked by how closely the query's words stand together in them."""

from typing import NamedTuple

import numpy as np

from gcontext.search.analysis import NAME_LINE, NAME_WEIGHT
from gcontext.search.batch import Array
from gcontext.search.candidates import CandidateLines
from gcontext.search.corpus import Corpus, VisibleNotes
from gcontext.search.meaning import Meaning
from gcontext.search.query import Query

K1, B = 1.4, 0.75
CANDIDATES = 40
# What each kind of evidence adds to a score. docs/search.md says what they are.
NOTE, LINE, PASSAGE, PAIR, NAME, DATE, PHRASE, MEANING = 0.5, 0.25, 0.25, 0.1, 0.7, 0.2, 4.0, 1.8
LINE_K1, LINE_B, LINE_WORDS = 0.6, 0.3, 20
NEIGHBOUR = 0.5
"""What a word on the line before or after counts in a passage."""
DATE_FLOOR, DATED_LINE = 0.1, 0.1
"""A date orders the notes that match, more than it makes one match; and it doesn't pick the line."""
DAYS_AFTER, DAYS_BEFORE = 7.0, 1.5
LEAST_COSINE = 0.25
"""For a note that has none of the query's words."""


class Ranked(NamedTuple):
    """`line` is 1-based, or NAME_LINE if no line matched. `relevance` is the note's plain BM25 score."""

    path: str
    title: str
    blob: str
    line: int
    score: float
    relevance: float


def rank(
    corpus: Corpus, shown: VisibleNotes, query: Query, among: Array, count: int, meaning: Meaning | None = None
) -> list[Ranked]:
    """The best of the notes in the mask `among`, best first."""
    notes, rough, relevance = shortlist(corpus, shown, query, among, max(CANDIDATES, count), meaning)
    if not len(notes):
        return []
    close = _Closeness(corpus, notes, query)
    scores, passages = rough[notes] + close.scores(), np.zeros(len(notes), int)
    if meaning:
        cosines, passages = meaning.closeness(notes)
        # A note that was just written is taken to be as close in meaning as it is in words.
        cosines = np.where(
            np.isnan(cosines), np.nanmax([*cosines, 0]) * relevance[notes] / (relevance.max() or 1), cosines
        )
        scores = (scores + MEANING * np.maximum(cosines, 0)) * ((scores > 0) | (cosines >= LEAST_COSINE))
    order = sorted((-score, corpus.path(int(notes[slot])), slot) for slot, score in enumerate(scores.tolist()) if score)
    ranked = []
    for score, path, slot in order[:count]:
        table, row, _ = corpus.locate(int(notes[slot]))
        line = close.best_line(slot, int(table.header_lines[row])) or int(passages[slot])
        ranked.append(Ranked(path, table.titles[row], table.blob(row), line, -score, float(relevance[notes[slot]])))
    return ranked


def shortlist(
    corpus: Corpus, shown: VisibleNotes, query: Query, among: Array, count: int, meaning: Meaning | None
) -> tuple[Array, Array, Array]:
    """The notes that are worth a closer look; and for every note, its score as a whole and its BM25 score."""
    relevance = _bm25(shown, query) * among
    relative = relevance / (relevance.max(initial=0) or 1)
    rough = NOTE * relative
    if query.spans:
        rough += DATE * timeliness(corpus.days, query.spans) * (DATE_FLOOR + relative)
    for starts in query.phrases:
        rough[corpus.starts.searchsorted(starts, "right") - 1] += PHRASE
    notes = _top(corpus, rough * among, count)
    if meaning:
        notes = np.union1d(notes, _top(corpus, meaning.gists * among, count))
    return notes, rough, relevance


def _bm25(shown: VisibleNotes, query: Query) -> Array:
    scores = np.zeros(len(shown.visible))
    for term in query.terms:
        notes, counts, _ = term.postings
        saturation = K1 * (1 - B) + K1 * B * shown.relative_lengths[notes]
        scores[notes] += term.weight * (K1 + 1) * (counts / (counts + saturation))
    return scores


def timeliness(days: Array, spans: list[tuple[int, int]]) -> Array:
    """1 for a note dated within a span. It fades slowly afterwards, since things are written down after they happen."""
    dated = np.flatnonzero(days)
    nearest = np.full(len(dated), np.inf)
    for first, last in spans:
        gaps = np.maximum((first - days[dated]) / DAYS_BEFORE, (days[dated] - last) / DAYS_AFTER)
        nearest = np.minimum(nearest, np.maximum(gaps, 0))
    scores = np.zeros(len(days))
    scores[dated] = np.where(nearest < 3, np.exp(-nearest), 0)
    return scores


def _top(corpus: Corpus, scores: Array, count: int) -> Array:
    """In note order. Paths settle a tie, since note numbers depend on hidden notes and on the index's history."""
    notes = np.flatnonzero(scores)
    if len(notes) <= count:
        return notes
    least = np.partition(scores[notes], -count)[-count]
    above = notes[scores[notes] > least]
    tied = sorted(notes[scores[notes] == least].tolist(), key=corpus.path)[: count - len(above)]
    return np.sort(np.append(above, tied))


class _Closeness:
    """Scores for every line of the candidates."""

    def __init__(self, corpus: Corpus, notes: Array, query: Query) -> None:
        self._all = CandidateLines(corpus, notes)
        self._query = query
        self._lines, self._passages, self._named, self._name_words = np.zeros((4, len(self._all)))
        self._score_lines()

    def scores(self) -> Array:
        lines, total = self._all, sum(term.weight for term in self._query.terms) or 1
        is_name = (lines.numbers == NAME_LINE) & (lines.weights == NAME_WEIGHT)
        # A name counts when the query is most of it and it is most of the query.
        names = is_name * (self._named / total) * np.minimum(1, self._name_words / lines.lengths)
        line, passage, pair, name = (
            np.maximum.reduceat(scores, lines.firsts[:-1])
            for scores in (self._lines, self._passages, self._pairs, names)
        )
        scores: Array = (LINE * line + PAIR * pair) / (line.max() or 1) + NAME * name
        scores += PASSAGE * passage / (passage.max() or 1)
        return scores

    def best_line(self, slot: int, header_lines: int) -> int:
        """A line of the body says more than one of the front matter, such as an alias."""
        lines = slice(self._all.firsts[slot], self._all.firsts[slot + 1])
        numbers = self._all.numbers[lines]
        scores = self._shown[lines] * np.where(numbers > header_lines, 1, 0.5)
        best = int(scores.argmax())
        return int(numbers[best]) if scores[best] else NAME_LINE

    def _score_lines(self) -> None:
        lines = self._all
        saturation = LINE_K1 * (1 - LINE_B + LINE_B * lines.lengths / LINE_WORDS)
        together = NEIGHBOUR * (lines.slots[1:] == lines.slots[:-1]) * (lines.numbers[:-1] != NAME_LINE)
        placed = [(term, *lines.place(term.postings.positions)) for term in self._query.terms]
        for term, _, found in placed:
            counts = lines.count(found)
            weight = term.weight * (DATED_LINE if term.is_date else 1)
            self._lines += weight * counts / (counts + saturation)
            self._named += term.weight * (counts > 0)
            self._name_words += counts
            near = counts.copy()
            near[1:] += together * counts[:-1]
            near[:-1] += together * counts[1:]
            self._passages += weight * near / (near + LINE_K1)
        self._pairs = lines.pairs(placed)
        self._shown = self._lines + PAIR * self._pairs
        for starts in self._query.phrases:
            self._shown[lines.place(starts)[1]] += 1e6
        self._shown *= lines.numbers != NAME_LINE
