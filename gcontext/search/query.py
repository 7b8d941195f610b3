"""A query matched against the notes that a caller can see: its words, quoted phrases and dates."""

import math
import re
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gcontext.search.batch import Array, Postings
from gcontext.search.corpus import NOTHING, Corpus, VisibleNotes
from gcontext.search.dates import dates_in, relative_spans, without_dates
from gcontext.search.languages import is_function_word, stem
from gcontext.search.words import is_unspaced, words

FUNCTION_WORD_WEIGHT = 0.15
CORRECTION_WEIGHT = 0.8
JOINED_WEIGHT = 0.7
_MOST_TERMS, _MOST_CORRECTED, _MOST_JOINED, _MOST_PHRASES = 48, 3, 12, 8
_QUOTED = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')
_NAME = re.compile(r"\b[A-Z]{2,}\b|(?<=\w )(?!I\b)[A-Z][a-z]*\b")
_ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyz",
    "абвгдежзийклмнопрстуфхцчшщъыьэюяіїєґ",
    "αβγδεζηθικλμνξοπρστυφχψω",
    "ابتثجحخدذرزسشصضطظعغفقكلمنهويةىپچژگ",
    "אבגדהוזחטיכךלמםנןסעפףצץקרשת",
)


class QueryTerm(NamedTuple):
    """One word of a query and where it stands. `seen` counts the visible notes with it; `postings` has them all."""

    word: str
    postings: Postings
    weight: float
    seen: int
    rarity: float
    is_filler: bool = False
    is_date: bool = False
    is_name: bool = False
    is_joined: bool = False


@dataclass(frozen=True)
class Query:
    """`phrases` has the positions at which each quoted phrase starts. `full_weight` counts unmatched words too."""

    terms: list[QueryTerm]
    phrases: list[Array]
    spans: list[tuple[int, int]]
    full_weight: float
    telling_weight: float
    """As `full_weight`, without function words."""


class Matcher:
    def __init__(self, corpus: Corpus, shown: VisibleNotes) -> None:
        self._corpus, self._shown = corpus, shown

    def query(self, text: str, today: date, *, correct: bool = True) -> Query:
        """With `correct`, a word is also sought as it may have been meant: without its typo, or joined to the next."""
        asked = list(dict.fromkeys(words(text)))
        fillers, undated = self._fillers(text, asked), set(words(without_dates(text)))
        terms, corrections = [], _MOST_CORRECTED if correct else 0
        for word in asked:
            term = self._term(word, self.word(word), FUNCTION_WORD_WEIGHT if word in fillers else 1)
            if corrections and not term.seen and _is_correctable(word):
                corrections -= 1
                term = self._term(word, self._corrected(word), CORRECTION_WEIGHT)
            terms.append(term._replace(is_filler=word in fillers, is_date=word not in undated))
        names = {word.lower() for word in _NAME.findall(text)}
        terms = [term._replace(is_name=True) if term.word in names and not term.is_date else term for term in terms]
        telling_weight = sum(term.weight for term in terms if not term.is_filler)
        full_weight = sum(term.weight for term in terms)
        for first, second in pairwise(asked[:_MOST_JOINED] if correct else ()):
            if (joined := first + second).isalpha() and not is_unspaced(first) and first not in fillers:
                terms.append(
                    self._term(joined, self.word(joined), JOINED_WEIGHT)._replace(is_filler=True, is_joined=True)
                )
        dates = list(dict.fromkeys(dates_in(text)))[:_MOST_PHRASES]
        for day in dict.fromkeys(day for when in dates for day in when.terms()):
            terms.append(self._term(day, self._corpus.postings(day), 1)._replace(is_date=True))
        terms = [term for term in terms if term.seen]
        strongest = {term.word for term in sorted(terms, key=lambda term: -term.weight)[:_MOST_TERMS]}
        years = self._years() if any(when.year is None for when in dates) else []
        return Query(
            [term for term in terms if term.word in strongest],
            [self._phrase(words(phrase)) for phrase in _QUOTED.findall(text)[:_MOST_PHRASES]],
            [when.span(year) for when in dates for year in ([when.year] if when.year else years)]
            + list(relative_spans(text, today)),
            full_weight,
            telling_weight,
        )

    def word(self, word: str) -> Postings:
        """Where a word stands in any of its forms. Each note was stemmed in its own language."""
        stems: dict[str, list[int]] = {}
        for language in self._shown.languages:
            stems.setdefault(stem(word, language), []).append(language)
        if len(stems) == 1:
            return self._corpus.postings(next(iter(stems)))
        return _union([self._spoken(self._corpus.postings(term), languages) for term, languages in stems.items()])

    def _fillers(self, text: str, asked: list[str]) -> set[str]:
        """Function words, unless they are all there is, or are written as names: IT, plan A, ask Will."""
        by_language = (
            {word for word in asked if is_function_word(word, language)} for language in self._shown.languages
        )
        fillers = max(by_language, key=len, default=set())
        if not text.isupper():
            fillers -= {word.lower() for word in _NAME.findall(text)}
        return fillers if len(fillers) < len(asked) else set()

    def _seen_in(self, postings: Postings) -> int:
        return int(np.count_nonzero(self._shown.visible[postings.notes]))

    def _term(self, word: str, postings: Postings, weight: float) -> QueryTerm:
        seen = self._seen_in(postings)
        rarity = math.log(1 + (max(1, self._shown.count) - max(1, seen) + 0.5) / (max(1, seen) + 0.5))
        return QueryTerm(word, postings, weight * rarity, seen, rarity)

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

    def _corrected(self, word: str) -> Postings:
        """The most used word that is one slip of the finger away."""
        slips = _slips(word)
        terms = {stem(slip, language) for language in self._shown.languages[:2] for slip in slips}
        near = (self._corpus.postings(term) for term in self._corpus.may_hold(sorted(terms)))
        return max(near, key=self._seen_in, default=NOTHING)

    def _phrase(self, phrase: list[str]) -> Array:
        found = sorted(enumerate(self.word(word).positions for word in phrase[:64]), key=lambda item: len(item[1]))
        starts = found[0][1].astype(np.int64) - found[0][0] if found else np.zeros(0, np.int64)
        for offset, positions in found[1:]:
            starts = starts[positions.take(positions.searchsorted(starts + offset), mode="clip") == starts + offset]
        # A match must not run on from one note into the next, which may be hidden.
        note_at = self._corpus.starts.searchsorted
        within: Array = starts[(starts >= 0) & (note_at(starts, "right") == note_at(starts + len(found) - 1, "right"))]
        return within

    def _years(self) -> list[int]:
        days = np.unique(self._corpus.days[self._shown.visible])
        return sorted({date.fromordinal(day).year for day in days.tolist() if day})[-20:]


def _union(found: list[Postings]) -> Postings:
    """For postings that have no note in common."""
    found = [postings for postings in found if len(postings.notes)]
    if len(found) < 2:
        return found[0] if found else NOTHING
    notes, counts, positions = (np.concatenate(column) for column in zip(*found, strict=True))
    order = notes.argsort(kind="stable")
    return Postings(notes[order], counts[order], np.sort(positions, kind="stable"))


def _is_correctable(word: str) -> bool:
    return 5 <= len(word) <= 24 and word.isalpha() and not is_unspaced(word)


def _slips(word: str) -> set[str]:
    letters = next((letters for letters in _ALPHABETS if word[0] in letters), word)
    cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    return {
        *(left + right[1:] for left, right in cuts),
        *(left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]),
        *(left + letter + right[skip:] for left, right in cuts for letter in letters for skip in (0, 1)),
    }
