"""Later facts that may have replaced a given one. A change is often told in words that the question doesn't have.

A later fact counts if, of all that was known when it was written, the given one was about the closest to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gcontext.access.policy import is_within
from gcontext.markdown.facts import Fact
from gcontext.search.answers import RankedLine
from gcontext.search.finder import Finder
from gcontext.search.neighbours import Neighbours
from gcontext.search.recency import Dated, Dater, Earlier, is_later, is_of_another, offers_another
from gcontext.search.statement import statement
from gcontext.vault.fact_lines import without_marker
from gcontext.vault.view import View

FAR = 0.07
CLOSEST, NEARLY, POSSIBLY = 0.95, 0.65, 0.4
"""The given fact's closeness to a later one, as a share of the closest's. NEARLY will do with a sign of change."""
_CANDIDATES, _PREDECESSORS = 3, 4


class Successor(NamedTuple):
    """One that `is_likely` goes before the earlier fact. Any other is only worth showing."""

    line: RankedLine
    is_likely: bool


def successors(
    finder: Finder, view: View, dater: Dater, earlier: Earlier, asked: Mapping[str, float], folder: str
) -> list[Successor]:
    """The closest first. `asked` has the question's words."""
    text, neighbours = without_marker(earlier.line), Neighbours(finder, view)

    def written(path: str, fact: Fact) -> Dated | None:
        return dater(view, {path: [fact.line]})[path].get(fact.line)

    def is_wanted(path: str, fact: Fact) -> bool:
        is_inside = not folder or is_within(path, folder)
        return (
            is_inside and is_later(written(path, fact), earlier.written) and not is_of_another(fact.text, text, asked)
        )

    def share_for(home: str, later: Fact) -> float:
        when = written(home, later)
        before = neighbours.closest(
            later.text, _PREDECESSORS, lambda *other: is_later(when, written(*other)), home, FAR
        )
        same = (one for one in before if one.path == earlier.path and one.fact.line == earlier.number)
        return next((one.closeness / before[0].closeness for one in same), 0)

    found = []
    for path, fact, _ in neighbours.closest(" ".join([text, *asked]), _CANDIDATES, is_wanted, earlier.path, FAR):
        share, entry = share_for(path, fact), view.snapshot.entry(path)
        has_sign = statement(fact.text).tells_change or offers_another(fact.text, text)
        if entry and share >= (POSSIBLY if has_sign else NEARLY):
            line = RankedLine(path, entry.id, view.title(path, entry), 0, fact.line, -1, frozenset(), fact.is_bullet)
            found.append(Successor(line, share >= (NEARLY if has_sign else CLOSEST)))
    return found
