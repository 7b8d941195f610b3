"""Where a word stands, however it is written. Every choice among words is made by the visible notes alone."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from gcontext.search.batch import Array, Postings
from gcontext.search.corpus import NOTHING, Corpus, VisibleNotes, joined
from gcontext.search.languages import is_function_word, stem
from gcontext.search.spellings import halves, other_spellings, slips
from gcontext.search.words import is_unspaced

_MOST_ENDINGS, _LEAST_BEGINNING, _LEAST_ID, _LEAST_STEM = 12, 3, 7, 5


class Lexicon:
    def __init__(self, corpus: Corpus, shown: VisibleNotes) -> None:
        self._corpus, self._shown = corpus, shown

    def seen_in(self, postings: Postings) -> int:
        return int(np.count_nonzero(self._shown.visible[postings.notes]))

    def word(self, word: str) -> Postings:
        """Where a word stands in any of its forms. Each note was stemmed in its own language."""
        stems: dict[str, list[int]] = {}
        for language in self._shown.languages:
            stems.setdefault(stem(word, language), []).append(language)
        if len(stems) == 1:
            return self._corpus.postings(next(iter(stems)))
        return merged(self._spoken(self._corpus.postings(term), languages) for term, languages in stems.items())

    def held(self, words: Iterable[str]) -> set[str]:
        """Quickly rules out most words that no note has. It counts hidden notes, so never show what it returns."""
        stems = {(word, stem(word, language)) for word in words for language in self._shown.languages[:2]}
        terms = set(self._corpus.may_hold([term for _, term in stems]))
        return {word for word, term in stems if term in terms}

    def respelled(self, words: Sequence[str]) -> dict[str, Postings]:
        """Where each word is written another way."""
        ways = {word: _ways(word, next(iter(self._shown.languages), 0)) for word in words}
        held = set(self._corpus.may_hold([term for one in ways.values() for _, terms in one for term in terms]))
        return {
            word: merged(
                self.word(parts[0]) if len(parts) == 1 else self._at(self.phrase(parts))
                for parts, terms in spellings
                if held.issuperset(terms)
            )
            for word, spellings in ways.items()
        }

    def begun(self, word: str) -> Postings:
        """The longer words that start with it."""
        if len(word) < _LEAST_BEGINNING or is_unspaced(word):
            return NOTHING
        longer = (self._corpus.postings(term) for term in self._corpus.starting_with(word) if term != word)
        return merged(islice(filter(self.seen_in, longer), _MOST_ENDINGS))

    def shortened(self, word: str, *, is_id: bool) -> Postings:
        """The longest start of it that is a term: a commit's short id, or the stem of a word that was cut off."""
        least = _LEAST_ID if is_id else max(_LEAST_STEM, len(word) - 4)
        starts = self._corpus.may_hold([word[:end] for end in range(len(word) - 1, least - 1, -1)])
        return next(filter(self.seen_in, map(self._corpus.postings, starts)), NOTHING)

    def corrected(self, word: str) -> Postings:
        """The most used word that is one slip of the finger away."""
        terms = {stem(slip, language) for slip in slips(word) for language in self._shown.languages[:2]}
        near = (self._corpus.postings(term) for term in self._corpus.may_hold(sorted(terms)))
        return max(near, key=self.seen_in, default=NOTHING)

    def phrase(self, phrase: Sequence[str]) -> Array:
        """The positions at which it starts."""
        found = sorted(enumerate(self.word(word).positions for word in phrase[:64]), key=lambda item: len(item[1]))
        starts = found[0][1].astype(np.int64) - found[0][0] if found else np.zeros(0, np.int64)
        for offset, positions in found[1:]:
            wanted = (starts + offset).astype(positions.dtype)  # or numpy would convert the longer array
            starts = starts[positions.take(positions.searchsorted(wanted), mode="clip") == wanted]
        # A match must not run on from one note into the next, which may be hidden.
        starts = starts[starts >= 0].astype(np.uint32)
        note_at = self._corpus.starts.searchsorted
        within: Array = starts[note_at(starts, "right") == note_at(starts + max(len(found) - 1, 0), "right")]
        return within

    def _at(self, positions: Array) -> Postings:
        if not len(positions):
            return NOTHING
        notes, counts = np.unique(self._corpus.starts.searchsorted(positions, "right") - 1, return_counts=True)
        return Postings(notes, counts.astype(np.float32), positions)

    def _spoken(self, postings: Postings, languages: list[int]) -> Postings:
        if not len(postings.notes):
            return postings
        wanted = np.zeros(256, bool)
        wanted[languages] = True
        keep = wanted[self._corpus.languages[postings.notes]]
        if keep.all():
            return postings
        firsts = postings.positions.searchsorted(self._corpus.starts[postings.notes])
        kept = np.repeat(keep, np.diff(firsts, append=len(postings.positions)))
        return Postings(postings.notes[keep], postings.counts[keep], postings.positions[kept])


@lru_cache(maxsize=2_000)
def _ways(word: str, language: int) -> list[tuple[Sequence[str], list[str]]]:
    """Other spellings as their words and their stems. `login` is `log in`, but `notable` is not `not able`."""
    ways: list[Sequence[str]] = [[other] for other in other_spellings(word)]
    ways += [parts for parts in halves(word) if not is_function_word(parts[0], language)]
    return [(parts, [stem(part, language) for part in parts]) for parts in ways]


def merged(several: Iterable[Postings]) -> Postings:
    """As if they were one word's."""
    found = [postings for postings in several if len(postings.notes)]
    if len(found) < 2:
        return found[0] if found else NOTHING
    notes = joined((postings.notes for postings in found), np.intp)
    order = notes.argsort(kind="stable")  # which merges sorted runs
    firsts = np.flatnonzero(np.diff(notes[order], prepend=-1))
    counts = np.add.reduceat(joined((postings.counts for postings in found), np.float32)[order], firsts)
    positions = np.sort(joined((postings.positions for postings in found), np.uint32), kind="stable")
    return Postings(notes[order[firsts]], counts, positions)
