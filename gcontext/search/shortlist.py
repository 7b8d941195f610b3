"""The notes that are worth a closer look, by BM25 over whole notes, their dates, and the query's phrases."""

from typing import NamedTuple

import numpy as np

from gcontext.search.batch import Array
from gcontext.search.corpus import Corpus, VisibleNotes
from gcontext.search.meaning import Meaning
from gcontext.search.query import Query

K1, B = 1.4, 0.75
CANDIDATES = 40
NOTE, DATE, PHRASE = 0.5, 0.2, 4.0
DATE_FLOOR = 0.1
"""A date orders the notes that match, more than it makes one match."""
DAYS_AFTER, DAYS_BEFORE = 7.0, 1.5


class Shortlist(NamedTuple):
    """`notes` ascend. For every note of the corpus, `rough` is its score as a whole and `relevance` its BM25 score."""

    notes: Array
    rough: Array
    relevance: Array


def shortlist(
    corpus: Corpus, shown: VisibleNotes, query: Query, among: Array, count: int, meaning: Meaning | None
) -> Shortlist:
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
    return Shortlist(notes, rough, relevance)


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
