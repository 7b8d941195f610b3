"""Where a fact belongs, judged by the notes closest to it and by folders' rules. A wrong place is worse than none."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gcontext.access.policy import is_within
from gcontext.search.finder import Finder
from gcontext.search.kindred import kinds_named
from gcontext.search.languages import is_function_word, language_of, stem
from gcontext.search.query import Query
from gcontext.search.ranking import Ranked
from gcontext.search.words import is_unspaced, words

NEIGHBOURS = 20
VOTE_POWER, NAMED_VOTE = 4, 2.0
LATER_VOTE = 0.6
"""Each further note of a folder counts this much of the one before, so that a large folder doesn't win by numbers."""
FULL_FIT, LEAST_FIT, NAMED_FIT = 0.9, 0.25, 0.6
CONFIDENT, CERTAIN = 0.45, 0.6
PURPOSE_WEIGHT = 0.5
_CAPITALISED = re.compile(r"\b[^\W\d_a-z]\w+")
_SUBJECT = re.compile(r"([A-Z]\w+)(?: [A-Z]\w+)?(?:['\u2019]| [a-z]+)s\b(?! (?:are|were|have)\b)")
_SENTENCE_CASE = re.compile(r"[A-Z][a-z]+ [a-z]")


class Rule(NamedTuple):
    folder: str
    routing: str
    purpose: str


class Place(NamedTuple):
    """With no `note`, a folder's rule claims the fact, and none of its notes fits."""

    folder: str
    note: str | None = None


class _Neighbour(NamedTuple):
    """`fit` is about 1 for a note that has all the fact's words. `named` says that the fact mentions the note."""

    path: str
    vote: float
    fit: float
    named: bool

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


def place(finder: Finder, fact: str, rules: Sequence[Rule], takes_facts: Callable[[str], bool]) -> Place | None:
    neighbours = _neighbours(finder, fact, takes_facts)
    closest, confidence = _elected(neighbours)
    folder, strength = _ruled(fact, rules)
    if folder and (subject := _subject(fact)):
        # What is said of Bob doesn't go in Alice's note, however alike it reads, when the folder takes it anyway.
        neighbours = _neighbours(finder, fact, takes_facts, subject)
        if closest and is_within(closest.path, folder):
            closest = None
    if closest and confidence >= CONFIDENT:
        overruled = folder and not is_within(closest.path, folder) and (strength >= 2 or confidence < CERTAIN)
        if closest.named or not overruled:
            return Place(closest.folder, closest.path)
    folder = folder or ruled(fact, rules)
    if folder is None:
        return None
    fitting = (note.path for note in neighbours if is_within(note.path, folder) and note.fit >= LEAST_FIT)
    return Place(folder, next(fitting, None))


def ruled(text: str, rules: Sequence[Rule]) -> str | None:
    """The folder whose rule claims these words, or else their kind: a rule for databases takes `Postgres`."""
    return _ruled(text, rules)[0] or _ruled(" ".join(kinds_named(words(text))), rules)[0]


def speaks_of_another(fact: str, other: str) -> bool:
    return not set(words(_subject(fact))) <= set(words(other))


def _subject(fact: str) -> str:
    """Who an English fact such as `Bob prefers tea` or `Bob's desk is upstairs` is about."""
    found = _SUBJECT.match(fact)
    return found[1] if found and not is_function_word(found[1].lower(), 0) else ""


def _neighbours(finder: Finder, fact: str, takes_facts: Callable[[str], bool], having: str = "") -> list[_Neighbour]:
    query = finder.query(fact, correct=False)
    ranked = [note for note in finder.rank(query, finder.with_every_word(having), NEIGHBOURS) if takes_facts(note.path)]
    is_named = _naming(fact, query, finder.shown.count)
    found = []
    for note in ranked:
        named, fit = is_named(note), note.relevance / (query.full_weight or 1)
        vote = (note.score / ranked[0].score) ** VOTE_POWER * (NAMED_VOTE if named else 1)
        found.append(_Neighbour(note.path, vote, max(fit, NAMED_FIT * named), named))
    return sorted(found, key=lambda note: -note.vote)


def _naming(fact: str, query: Query, notes: int) -> Callable[[Ranked], bool]:
    """A fact names a note when it has a rare word of the note's name, and either capitalises it or has them all."""
    said = set(words(fact))
    rare = {term.word for term in query.terms if not term.is_filler and term.seen <= max(4, notes / 40)}
    proper, proper_within = (rare & set(words(" ".join(_CAPITALISED.findall(fact, start)))) for start in (0, 1))

    def is_said(name: str) -> bool:
        parts = set(words(name))
        # Any first word has a capital: `Ines is away` names `Ines Okafor`, but `Buy shoes` doesn't name `Buy wisely`.
        capitals = proper_within if _SENTENCE_CASE.match(name) else proper
        return parts != {"notes"} and bool((parts <= said and parts & rare) or (len(parts) <= 2 and parts & capitals))

    return lambda note: is_said(note.title) or is_said(note.path.rpartition("/")[2][:-3])


def _elected(neighbours: list[_Neighbour]) -> tuple[_Neighbour | None, float]:
    """The best note of the folder that most neighbours are in, and how sure that is."""
    votes: dict[str, float] = defaultdict(float)
    for note in reversed(neighbours):
        votes[note.folder] = note.vote + LATER_VOTE * votes[note.folder]
    if not votes:
        return None, 0
    best = max(neighbours, key=lambda note: votes[note.folder])
    named = (note for note in neighbours if note.named and note.folder == best.folder)
    return next(named, best), votes[best.folder] / sum(votes.values()) * min(best.fit, FULL_FIT)


def _ruled(fact: str, rules: Sequence[Rule]) -> tuple[str | None, float]:
    """The folder whose rule has most of the fact's words. A word that several rules have counts for less."""
    said = words(fact)
    language = language_of(said)
    stems = list(dict.fromkeys(stem(word, language) for word in said))
    terms = {rule.folder: _rule_terms(rule, language) for rule in rules}
    shared: Counter[str] = Counter()
    for weights in terms.values():
        shared.update({term: weights[term] for term in stems if term in weights})
    claims = []
    for folder, weights in terms.items():
        found = [(at, weights[term] ** 2 / shared[term]) for at, term in enumerate(stems) if term in weights]
        if found:  # a sentence says early what it is about, which settles a tie
            claims.append((round(sum(weight for _, weight in found), 3), -found[0][0], folder))
    best, second, *_ = [*sorted(claims, reverse=True), (0.0, 0, ""), (0.0, 0, "")]
    return (best[2], best[0]) if best[0] > PURPOSE_WEIGHT and best[:2] != second[:2] else (None, 0)


@lru_cache(maxsize=1_000)
def _rule_terms(rule: Rule, language: int) -> dict[str, float]:
    """A purpose says less about what belongs than a routing rule does, unless it is all there is."""
    name = rule.folder.rpartition("/")[2]
    texts = (rule.purpose, PURPOSE_WEIGHT if rule.routing else 1), (f"{name} {rule.routing}", 1)
    return {
        stem(word, language): weight * (0.4 if is_unspaced(word) and len(word) == 1 else 1)
        for text, weight in texts
        for word in words(text)
        if not (is_function_word(word, language) or is_function_word(word, 0))
    }
