"""Shortlisted notes, ranked by how closely the query's words stand together in them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gcontext.search.analysis import BULLET, LABEL_SHIFT, NAME_LINE, NAME_WEIGHT
from gcontext.search.batch import Array
from gcontext.search.candidates import DATED_LINE, LINE_K1, CandidateLines, weighed
from gcontext.search.corpus import Corpus, VisibleNotes
from gcontext.search.meaning import Meaning
from gcontext.search.query import Query
from gcontext.search.shortlist import CANDIDATES, shortlist

# What each kind of evidence adds to a score. docs/search.md says what they are.
LINE, PASSAGE, PAIR, NAME, ANSWER, MEANING = 0.25, 0.25, 0.1, 0.7, 0.2, 1.8
NEIGHBOUR = 0.5
"""What a word on the line before or after counts in a passage."""
LEAST_COSINE = 0.25
"""For a note that has none of the query's words."""
_LONGEST_ODDS, _MOST_ALTERNATIVES, _SHARED = 8.0, 6, 0.5

LineOdds = Callable[[CandidateLines, Array], Array]
"""Given the candidates' lines and every note's relevance: the logarithm of each line's odds of answering."""


class Ranked(NamedTuple):
    """`line` is 1-based, or NAME_LINE if no line matched. `relevance` is the note's plain BM25 score.

    That line has these `words` of the query, and `is_fact` if it is a bullet that stands alone. `alternatives` are
    other bullets that have many of those words, each with whether it stands alone and has them all.
    """

    path: str
    title: str
    blob: str
    line: int
    score: float
    relevance: float
    words: frozenset[str]
    is_fact: bool
    alternatives: Mapping[int, bool]


def rank(
    corpus: Corpus,
    shown: VisibleNotes,
    query: Query,
    among: Array,
    count: int,
    meaning: Meaning | None = None,
    odds: LineOdds | None = None,
) -> list[Ranked]:
    """The best of the notes in the mask `among`, best first."""
    notes, rough, relevance = shortlist(corpus, shown, query, among, max(CANDIDATES, count), meaning)
    if not len(notes):
        return []
    lines = CandidateLines(corpus, notes, query)
    close = _Closeness(lines, query)
    scores, passages = rough[notes] + close.scores(), np.zeros(len(notes), int)
    if odds:
        scores += ANSWER * _answering(lines, odds(lines, relevance)) * (scores > 0)
    if meaning:
        cosines, passages = meaning.closeness(notes)
        # A note that was just written is taken to be as close in meaning as it is in words.
        cosines = np.where(
            np.isnan(cosines), np.nanmax([*cosines, 0]) * relevance[notes] / (relevance.max() or 1), cosines
        )
        scores = (scores + MEANING * np.maximum(cosines, 0)) * ((scores > 0) | (cosines >= LEAST_COSINE))
    real, guessed = (np.logical_or.reduceat(marked, lines.firsts[:-1]) for marked in lines.real_and_guessed())
    if real.any() and (guessed := guessed & ~real).any():
        scores[guessed] *= min(1, 0.9 * scores[real].min() / scores[guessed].max())
    order = sorted((-score, corpus.path(int(notes[slot])), slot) for slot, score in enumerate(scores.tolist()) if score)
    ranked = []
    for score, path, slot in order[:count]:
        table, row, _ = corpus.locate(int(notes[slot]))
        line, words, is_fact, others = close.best_line(slot, int(table.header_lines[row]))
        found = path, table.titles[row], table.blob(row), line or int(passages[slot])
        ranked.append(Ranked(*found, -score, float(relevance[notes[slot]]), words, is_fact, others))
    return ranked


def _answering(lines: CandidateLines, odds: Array) -> Array:
    """For each note, its lines' odds together, counted up from those that are too long to matter."""
    together = np.log(np.add.reduceat(np.exp(odds - odds.max()), lines.firsts[:-1]) + 1e-9)
    answering: Array = np.maximum(together - together.max() + _LONGEST_ODDS, 0)
    return answering.round(9)


class _Closeness:
    """Scores for every line of the candidates."""

    def __init__(self, lines: CandidateLines, query: Query) -> None:
        self._all, self._query, counts = lines, query, lines.counts
        self._weights = np.array([term.weight for term in query.terms])
        weights = self._weights * [DATED_LINE if term.is_date else 1 for term in query.terms]
        together = NEIGHBOUR * (lines.slots[1:] == lines.slots[:-1]) * (lines.numbers[:-1] != NAME_LINE)
        near = counts.copy()
        near[:, 1:] += together * counts[:, :-1]
        near[:, :-1] += together * counts[:, 1:]
        self._lines = weighed(weights, counts / (counts + lines.saturation))
        self._passages = weighed(weights, near / (near + LINE_K1))
        real, guessed = lines.real_and_guessed()
        self._shown = (self._lines + PAIR * lines.pairs) * np.where(guessed & ~real, 1e-6, 1)
        for starts in query.phrases:
            self._shown[lines.place(starts)[1]] += 1e6
        self._shown *= lines.numbers != NAME_LINE
        self._word_weights = np.array(list(query.weights.values()))
        self._is_bullet = lines.marks & BULLET > 0
        self._is_fact = self._is_bullet & (lines.marks >> LABEL_SHIFT == 0)

    def scores(self) -> Array:
        lines, counts = self._all, self._all.counts
        total = sum(term.weight for term in self._query.terms if not term.stands_for) or 1
        is_name = (lines.numbers == NAME_LINE) & (lines.weights == NAME_WEIGHT)
        # A name counts when the query is most of it and it is most of the query.
        named = np.minimum(1, weighed(self._weights, counts > 0) / total)
        names = is_name * named * np.minimum(1, counts.sum(axis=0) / lines.lengths)
        line, passage, pair, name = (
            np.maximum.reduceat(scores, lines.firsts[:-1])
            for scores in (self._lines, self._passages, lines.pairs, names)
        )
        scores: Array = (LINE * line + PAIR * pair) / (line.max() or 1) + NAME * name
        scores += PASSAGE * passage / (passage.max() or 1)
        return scores

    def best_line(self, slot: int, header_lines: int) -> tuple[int, frozenset[str], bool, dict[int, bool]]:
        """Its number, and the last three fields of `Ranked`. The body says more than the front matter."""
        lines = slice(self._all.firsts[slot], self._all.firsts[slot + 1])
        numbers, said = self._all.numbers[lines], self._all.said[:, lines]
        scores = self._shown[lines] * np.where(numbers > header_lines, 1, 0.5)
        best = int(scores.argmax())
        if not scores[best]:
            return NAME_LINE, frozenset(), False, {}
        words, is_fact, alternatives = self._all.words_at(lines.start + best), self._is_fact[lines], {}
        if words and scores[best] < 1e6:
            weights = self._word_weights * said[:, best]
            shares = weights @ said / weights.sum()
            has_all = shares > 1 - 1e-9
            others = np.flatnonzero((is_fact & (shares > _SHARED - 1e-9)) | (self._is_bullet[lines] & has_all))
            # A note mostly grows at its end.
            others = others[np.argsort(shares[others].round(6), kind="stable")[-_MOST_ALTERNATIVES:]].tolist()
            alternatives = {int(numbers[at]): bool(is_fact[at] and has_all[at]) for at in others if at != best}
        return int(numbers[best]), words, bool(is_fact[best]), alternatives
