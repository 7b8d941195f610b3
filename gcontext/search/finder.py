"""Questions put to the notes that one caller can see. Nothing outside its policy is ever ranked or counted."""

from datetime import date

import numpy as np

from gcontext.access.policy import Policy
from gcontext.search.analysis import tag_term
from gcontext.search.batch import Array, Postings
from gcontext.search.candidates import CandidateLines
from gcontext.search.corpus import Corpus
from gcontext.search.evidence import LineEvidence
from gcontext.search.meaning import Meaning
from gcontext.search.query import Matcher, Query
from gcontext.search.ranking import Ranked, rank
from gcontext.search.words import words


class Finder:
    def __init__(self, corpus: Corpus, policy: Policy) -> None:
        self.corpus = corpus
        self.shown = corpus.shown(policy)
        self._matcher = Matcher(corpus, self.shown)

    def query(self, text: str, *, correct: bool = True, kin: bool = False) -> Query:
        return self._matcher.query(text, date.today(), correct=correct, kin=kin)

    def among(self, folder: str = "", tags: tuple[str, ...] = ()) -> Array:
        """The visible notes that are in `folder` and have all of `tags`."""
        among = self.shown.visible & self.corpus.allowed(Policy(scope=folder)) if folder else self.shown.visible
        for tag in tags:
            among = among & self._mask(self.corpus.postings(tag_term(tag)).notes)
        return among

    def word(self, word: str) -> Postings:
        """Where a word stands, in hidden notes too."""
        return self._matcher.lexicon.word(word)

    def with_every_word(self, text: str) -> Array:
        among = self.shown.visible
        for word in dict.fromkeys(words(text, parts=False)):
            among = among & self._mask(self.word(word).notes)
            if not among.any():
                break
        return among

    def rank(self, query: Query, among: Array, count: int, meaning: Meaning | None = None) -> list[Ranked]:
        return rank(self.corpus, self.shown, query, among & self.shown.visible, count, meaning)

    def search(self, query: Query, among: Array, count: int, meaning: Meaning | None) -> list[Ranked]:
        """As `rank`, for what may be a question: a note also gains by lines that are likely to answer it."""

        def odds(lines: CandidateLines, relevance: Array) -> Array:
            return LineEvidence(self.corpus, lines, relevance).odds()

        return rank(self.corpus, self.shown, query, among & self.shown.visible, count, meaning, odds)

    def _mask(self, notes: Array) -> Array:
        mask = np.zeros(len(self.shown.visible), bool)
        mask[notes] = True
        return mask
