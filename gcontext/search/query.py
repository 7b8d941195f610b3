"""A query matched against the notes that a caller can see: its words, quoted phrases and dates."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gcontext.search.batch import Array, Postings
from gcontext.search.corpus import Corpus, VisibleNotes
from gcontext.search.dates import asks_for_a_time, dates_in, relative_spans, without_dates
from gcontext.search.kindred import KIN_WORDS, KINDS
from gcontext.search.languages import is_function_word, stem
from gcontext.search.lexicon import Lexicon, merged
from gcontext.search.spellings import amount_parts, is_id
from gcontext.search.words import is_unspaced, words

FUNCTION_WORD_WEIGHT = 0.15
GUESS_WEIGHT = 0.8
JOINED_WEIGHT = 0.7
LONGER_WEIGHT, KIN_WEIGHT = 0.3, 0.4
"""What a word that starts with the asked one, and one that can stand in its place, count beside it."""
_MOST_TERMS, _MOST_GUESSED, _MOST_WIDENED, _MOST_PHRASES = 48, 3, 12, 8
_LEAST_ROOT = 4
_QUOTED = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')
_NAME = re.compile(r"\b[A-Z]{2,}\b|(?<=\w )(?!I\b)[A-Z][a-z]*\b")


class QueryTerm(NamedTuple):
    """One word of a query and where it stands. `seen` counts the visible notes with it; `postings` has them all.

    A term that `stands_for` words of the query was added to them. One that `is_guess` is what a word may have meant.
    """

    word: str
    postings: Postings
    weight: float
    seen: int
    rarity: float
    is_filler: bool = False
    is_date: bool = False
    is_name: bool = False
    is_guess: bool = False
    stands_for: tuple[str, ...] = ()

    @property
    def is_asked(self) -> bool:
        """Whether it is a word of the query that says something."""
        return not (self.is_filler or self.is_date or self.stands_for)


@dataclass(frozen=True)
class Query:
    """`phrases` has the positions at which each quoted phrase starts.

    `full_weight` counts unmatched words too. So does `weights`, which has each word that is no function word.
    """

    terms: list[QueryTerm]
    phrases: list[Array]
    spans: list[tuple[int, int]]
    full_weight: float
    weights: dict[str, float]
    asks_when: bool


class Matcher:
    def __init__(self, corpus: Corpus, shown: VisibleNotes) -> None:
        self._corpus, self._shown = corpus, shown
        self.lexicon = Lexicon(corpus, shown)

    def query(self, text: str, today: date, *, correct: bool = True, kin: bool = False) -> Query:
        """With `correct`, a word is also sought as it may be written or meant. With `kin`, so are words like it."""
        asked = self._asked(text, correct)
        terms = [*asked, *(self._added(asked, kin) if correct else ())]
        dates = list(dict.fromkeys(dates_in(text)))[:_MOST_PHRASES]
        for day in dict.fromkeys(day for when in dates for day in when.terms()):
            terms.append(self._term(day, self._corpus.postings(day), 1)._replace(is_date=True))
        terms = [term for term in terms if term.seen]
        strongest = sorted(range(len(terms)), key=lambda place: -terms[place].weight)[:_MOST_TERMS]
        years = self._years() if any(when.year is None for when in dates) else []
        return Query(
            [terms[place] for place in sorted(strongest)],
            [self.lexicon.phrase(words(phrase)) for phrase in _QUOTED.findall(text)[:_MOST_PHRASES]],
            [when.span(year) for when in dates for year in ([when.year] if when.year else years)]
            + list(relative_spans(text, today)),
            sum(term.weight for term in asked),
            {term.word: term.weight for term in asked if not term.is_filler},
            asks_for_a_time(text),
        )

    def _asked(self, text: str, correct: bool) -> list[QueryTerm]:
        lexicon, asked = self.lexicon, list(dict.fromkeys(words(text)))
        fillers, undated = self._fillers(text, asked), set(words(without_dates(text)))
        names = {word.lower() for word in _NAME.findall(text)}
        telling = [word for word in asked if word in undated and word not in fillers] if correct else []
        respelled, terms, guesses = lexicon.respelled(telling[:_MOST_WIDENED]), [], _MOST_GUESSED
        for word in asked:
            found = merged([lexicon.word(word), *([respelled[word]] if word in respelled else [])])
            if word in respelled and is_id(word):
                found = merged([found, lexicon.begun(word), lexicon.shortened(word, is_id=True)])
            term = self._term(word, found, FUNCTION_WORD_WEIGHT if word in fillers else 1)
            if guesses and not term.seen and word in telling and word.isalpha():
                guesses -= 1
                term = self._term(word, self._guessed(word), GUESS_WEIGHT)._replace(is_guess=True)
            is_date = word not in undated
            terms.append(
                term._replace(is_filler=word in fillers, is_date=is_date, is_name=word in names and not is_date)
            )
        return terms

    def _guessed(self, word: str) -> Postings:
        lexicon = self.lexicon
        for guess in (lexicon.begun, lexicon.corrected):
            if lexicon.seen_in(found := guess(word)):
                return found
        return lexicon.shortened(word, is_id=False)

    def _added(self, asked: list[QueryTerm], kin: bool) -> Iterator[QueryTerm]:
        lexicon, first = self.lexicon, asked[:_MOST_WIDENED]
        for one, other in pairwise(first):
            if (both := one.word + other.word).isalpha() and not (one.is_filler or is_unspaced(both)):
                yield self._term(both, lexicon.word(both), JOINED_WEIGHT)._replace(stands_for=(one.word, other.word))
        said = {stem(term.word, 0) for term in asked}
        for term in (term for term in first if term.is_asked):
            root = stem(term.word, next(iter(self._shown.languages), 0))
            if not term.is_guess and term.word.isalpha() and (len(root) >= _LEAST_ROOT or root == term.word):
                yield self._beside(term, lexicon.begun(root), LONGER_WEIGHT)
            if kin and (root := stem(term.word, 0)) in KIN_WORDS and root not in KINDS:
                others = lexicon.held(word for word in KIN_WORDS[root] if stem(word, 0) not in said)
                yield self._beside(term, merged(map(lexicon.word, sorted(others))), KIN_WEIGHT)

    def _beside(self, term: QueryTerm, postings: Postings, share: float) -> QueryTerm:
        """However rare it is, it counts for less than the word that was asked."""
        added = self._term(term.word, postings, share)
        return added._replace(weight=min(added.weight, share * term.rarity), stands_for=(term.word,))

    def _fillers(self, text: str, asked: list[str]) -> set[str]:
        """Function words, unless they are all there is, or are written as names: IT, plan A, ask Will.

        The parts of an amount such as 10k count as little.
        """
        by_language = (
            {word for word in asked if is_function_word(word, language)} for language in self._shown.languages
        )
        fillers = max(by_language, key=len, default=set())
        if not text.isupper():
            fillers -= {word.lower() for word in _NAME.findall(text)}
        if parts := {part for word in asked for part in amount_parts(word)}:
            fillers |= parts - set(words(text, parts=False))
        return fillers if len(fillers) < len(asked) else set()

    def _term(self, word: str, postings: Postings, weight: float) -> QueryTerm:
        seen = self.lexicon.seen_in(postings)
        rarity = math.log(1 + (max(1, self._shown.count) - max(1, seen) + 0.5) / (max(1, seen) + 0.5))
        return QueryTerm(word, postings, weight * rarity, seen, rarity)

    def _years(self) -> list[int]:
        days = np.unique(self._corpus.days[self._shown.visible])
        return sorted({date.fromordinal(day).year for day in days.tolist() if day})[-20:]
