"""Ranked notes as a caller is shown them: each with its best line, and a later fact before one that it may outdate."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from gcontext import replies
from gcontext.search.analysis import header_lines, lines_of
from gcontext.search.query import Query
from gcontext.search.ranking import Ranked
from gcontext.search.recency import ALIKE, Dated, Dater, Earlier, is_later, likeness
from gcontext.search.searchable import searchable_text
from gcontext.search.snippets import snippet
from gcontext.search.succession import Successor
from gcontext.vault.paths import note_uri
from gcontext.vault.view import View

_CONTESTED = 5


@dataclass(frozen=True)
class Hit:
    """`line` is 1-based, and `date` is when it was written. `score` orders the hits of one search, and no more.

    `earlier` is the `line`, `snippet` and `date` of an older fact in the note, which matched at least as well.
    """

    id: str
    title: str
    url: str
    path: str
    line: int
    snippet: str
    score: float
    date: str | None = None
    earlier: dict[str, Any] | None = None

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value or name != "earlier"}


class _Opened(NamedTuple):
    note: Ranked
    title: str
    lines: list[str]
    best: int


class _DatedHit(NamedTuple):
    hit: Hit
    written: Dated | None
    note: Ranked


def hits(
    view: View,
    query: Query,
    ranked: Iterable[Ranked],
    limit: int,
    dater: Dater,
    follow: Callable[[Earlier], list[Successor]],
) -> Iterator[Hit]:
    """As many as a reply holds. The first few are the same whatever the limit."""
    notes = list(islice(filter(None, (_open(view, note) for note in ranked)), max(limit, _CONTESTED)))
    dates = dater(view, {one.note.path: (one.best, *one.note.alternatives) for one in notes})
    sought = [(term.word, term.weight) for term in query.terms]
    shown = [_show(one, dict(dates[one.note.path]), sought) for one in notes]
    room = replies.ROOM
    ordered = _later_first(shown)
    if shown and (later := _successor(shown[0], notes, follow)) and (opened := _open(view, later)):
        dated = dict(dater(view, {later.path: [later.line]})[later.path])
        ordered = _led_by(_show(opened, dated, sought).hit, ordered)
    for hit in ordered[:limit]:
        room -= replies.json_size(hit.as_dict()) + 2
        if room < 0:
            return
        yield hit


def _open(view: View, note: Ranked) -> _Opened | None:
    found = searchable_text(view, note.path, note.blob)
    if found is None:
        return None
    entry, text = found
    lines, number = lines_of(text), note.line
    if not 1 <= number <= len(lines):
        body = header_lines(text) + 1
        number = next((number for number in range(body, len(lines) + 1) if lines[number - 1].strip()), 1)
    return _Opened(note, view.title(note.path, entry) if "[REDACTED_SECRET_" in text else note.title, lines, number)


def _show(opened: _Opened, dates: dict[int, Dated], sought: list[tuple[str, float]]) -> _DatedHit:
    note, title, lines, best = opened

    def quote(number: int) -> dict[str, Any]:
        date = dates[number].date if number in dates else None
        return {"line": number, "snippet": snippet(lines[number - 1], sought), "date": date}

    later = [
        number
        for number, has_every_word in note.alternatives.items()
        if is_later(dates.get(number), dates.get(best))
        and (has_every_word or likeness(lines[number - 1], lines[best - 1]) >= ALIKE)
    ]
    current = max(later, key=lambda number: dates[number].order, default=best)
    earlier = quote(best) if later else None
    hit = Hit(note.path, title, note_uri(note.path), note.path, score=note.score, earlier=earlier, **quote(current))
    return _DatedHit(hit, dates.get(current), note)


def _later_first(shown: list[_DatedHit]) -> list[Hit]:
    """Scores stay in their places, so that they still fall."""
    scores = [round(one.hit.score, 4) for one in shown]
    for place in range(1, min(_CONTESTED, len(shown))):
        outdated = (before for before in range(place) if _outdates(shown[place], shown[before]))
        shown.insert(next(outdated, place), shown.pop(place))
    return [replace(one.hit, score=score) for one, score in zip(shown, scores, strict=True)]


def _successor(best: _DatedHit, notes: list[_Opened], follow: Callable[[Earlier], list[Successor]]) -> Ranked | None:
    """A later fact that probably replaced the best hit's, in words that the query doesn't have."""
    hit, note = best.hit, best.note
    if not note.is_fact or hit.earlier or note is not notes[0].note:
        return None
    found = follow(Earlier(hit.path, hit.line, notes[0].lines[hit.line - 1], best.written))
    line = next((later.line for later in found if later.is_likely), None)
    if line is None:
        return None
    return note._replace(path=line.path, title=line.title, blob=line.blob, line=line.number, alternatives={})


def _led_by(later: Hit, ordered: list[Hit]) -> list[Hit]:
    first = ordered[0]
    earlier = {"line": first.line, "snippet": first.snippet, "date": first.date} if later.path == first.path else None
    return [replace(later, score=first.score, earlier=earlier), *(hit for hit in ordered if hit.path != later.path)]


def _outdates(later: _DatedHit, earlier: _DatedHit) -> bool:
    return (
        later.note.is_fact
        and earlier.note.is_fact
        and later.note.words >= earlier.note.words
        and is_later(later.written, earlier.written)
        and likeness(later.hit.snippet, earlier.hit.snippet) >= ALIKE
    )
