"""When a later line may have outdated an earlier one. That only orders them: both are shown, with their dates."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from gcontext.search.kindred import SIDES
from gcontext.search.languages import stem
from gcontext.search.statement import NAME, Statement, statement
from gcontext.vault.view import View

ALIKE = 0.5
"""Lines of this `likeness` speak of the same thing."""


class Dated(Protocol):
    """Of two lines, the one with the greater `order` was written later."""

    @property
    def commit(self) -> str: ...

    @property
    def order(self) -> tuple[int, int]: ...

    @property
    def date(self) -> str: ...


class Earlier(NamedTuple):
    """A fact whose successors are sought."""

    path: str
    number: int
    line: str
    written: Dated | None


Dater = Callable[[View, Mapping[str, Iterable[int] | None]], Mapping[str, Mapping[int, Dated]]]
"""Given line numbers by path, it dates those that it can."""


def is_later(one: Dated | None, other: Dated | None) -> bool:
    """History is read from its newest end, so a line that has no date yet is older than one that has."""
    return one is not None and (other is None or (one.commit != other.commit and one.order > other.order))


def likeness(one: str, other: str) -> float:
    """The share of their words that two lines have in common, from 0 to 1."""
    ours, theirs = set(_said(one).terms), set(_said(other).terms)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def is_of_another(later: str, earlier: str, asked: Iterable[str]) -> bool:
    """Whether it speaks of staging and not production, or says the like of another name than was `asked` about."""
    new, old = _said(later), _said(earlier)
    added, dropped = set(new.terms) - set(old.terms), set(old.terms) - set(new.terms)
    if any(side & added and side & dropped for side in SIDES):
        return True
    names = {term for term in (stem(word, 0) for word in asked) if NAME in old.values.get(term, ())}
    is_parallel = any(NAME in new.values.get(term, ()) for term in added) or likeness(later, earlier) >= ALIKE
    return bool(names) and names <= dropped and is_parallel and not new.tells_change


def offers_another(later: str, earlier: str) -> bool:
    """Whether it denies the earlier one, or has another value of the same kind, such as a day or a number."""
    new, old = _said(later), _said(earlier)
    gained, lost = (
        {kind for term in one.values.keys() - set(other.terms) for kind in one.values[term]}
        for one, other in ((new, old), (old, new))
    )
    return new.denies != old.denies or bool(gained & lost)


def _said(line: str) -> Statement:
    return statement(line.lstrip("-*+ \t"))
