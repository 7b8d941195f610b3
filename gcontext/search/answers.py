"""The lines that may answer a question, best first."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from gcontext.search.batch import Array
from gcontext.search.candidates import CandidateLines, weighed
from gcontext.search.corpus import Corpus
from gcontext.search.evidence import LineEvidence
from gcontext.search.finder import Finder
from gcontext.search.meaning import Meaning
from gcontext.search.shortlist import CANDIDATES, shortlist

PREFERRED, LONGEST_ODDS = 3.0, 8.5
LEAST_SHARE = 0.45
"""A fact that has only some of the best line's words, and less than this share of them, is about something else."""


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
    """Of the notes in the mask `among`. Those in the mask `preferred` have a head start."""
    corpus, query = finder.corpus, finder.query(question, kin=True)
    most = max(CANDIDATES, count // 4)
    notes, _, relevance = shortlist(corpus, finder.shown, query, among, most, meaning)
    if preferred is not None:
        notes = np.union1d(notes, shortlist(corpus, finder.shown, query, among & preferred, most // 4, None).notes)
    if not len(notes):
        return RankedLines([], query.weights, 0)
    lines = CandidateLines(corpus, notes, query)
    evidence = LineEvidence(corpus, lines, relevance, meaning)
    scores, bears = evidence.odds(), evidence.bears
    if not bears.any():
        return RankedLines([], query.weights, 0)
    real, guessed = lines.real_and_guessed()
    if (real := real & bears).any() and (guessed := guessed & ~real).any():
        scores[guessed] -= max(0, scores[guessed].max() - scores[real].max() + 1)
    said = lines.by_word(lines.counts + evidence.inherited) > 0
    bears &= ~(evidence.stands_alone & _beside_the_point(lines, said, int(np.where(bears, scores, -np.inf).argmax())))
    if preferred is not None:
        scores += PREFERRED * preferred[notes][lines.slots]
    scores = (scores - scores[bears].max()).round(5)
    places = np.flatnonzero(bears & (scores > -LONGEST_ODDS))
    # Paths settle a tie, since the numbers of notes depend on hidden ones and on the index's history.
    by_path = np.argsort(np.argsort([corpus.path(note) for note in notes.tolist()]))
    places = places[np.lexsort((by_path[lines.slots[places]], -scores[places]))[:count]]
    return RankedLines(_described(corpus, evidence, places, scores), query.weights, evidence.coverage)


def _beside_the_point(lines: CandidateLines, said: Array, best: int) -> Array:
    weights = np.array(list(lines.query.weights.values()))
    adds_nothing = ~(said & ~said[:, [best]]).any(axis=0)
    shares = weighed(weights, said)
    beside: Array = adds_nothing & (shares < LEAST_SHARE * shares[best])
    return beside


def _described(corpus: Corpus, evidence: LineEvidence, places: Array, scores: Array) -> list[RankedLine]:
    lines, notes, found = evidence.lines, {}, []
    columns = (lines.slots, lines.numbers, scores, lines.said.T, evidence.stands_alone)
    for slot, number, score, said, alone in zip(*(column[places].tolist() for column in columns), strict=True):
        if slot not in notes:
            table, row, _ = corpus.locate(int(lines.notes[slot]))
            notes[slot] = table.paths[row], table.blob(row), table.titles[row], int(table.days[row])
        found.append(RankedLine(*notes[slot], number, score, frozenset(compress(lines.query.weights, said)), alone))
    return found
