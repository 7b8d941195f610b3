"""The search box: the lines that `recall` gives an agent, and below them the other notes that match."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import Response

from gcontext.console import catalogue, obsidian
from gcontext.console.marking import Marker
from gcontext.console.pages.notes import framed
from gcontext.console.site import Visit
from gcontext.facts.recall.result import Excerpt
from gcontext.history.authorship import Origin
from gcontext.memo import Memo
from gcontext.search.snippets import snippet
from gcontext.search.words import words

_NOTES, _RECALLED_CHARS, _WHOLE_CHARS = 20, 3_000, 600
_LINE_MARKER = re.compile(r"^(?:\s*(?:[-*+>]|#{1,6}|\[!\w+\][+-]?)(?: +|$))+")


class ShownLine(NamedTuple):
    number: int
    text: Markup
    section: str = ""
    origin: Origin | None = None
    mark: str = ""


class ShownNote(NamedTuple):
    path: str
    title: Markup
    lines: list[ShownLine]


@dataclass(frozen=True)
class Answer:
    """It is not final while the index of words, or that of dates, is being built."""

    recalled: list[ShownNote]
    others: list[ShownNote]
    is_weak: bool
    is_complete: bool
    is_final: bool


_answers: Memo[Answer] = Memo(100)


def search(visit: Visit) -> Response:
    query, project = visit.text("q"), visit.text("project")
    folder, answer = catalogue.project_folder(visit.view, project), None
    if query:
        key = visit.cache_key, query, folder
        answer = _answers.get(key, lambda: _answer(visit, query, folder))
        if not answer.is_final:
            _answers.forget(key)
    if "gcontext-fetch" in visit.request.headers:
        return visit.fragment("vault/results.html", query=query, answer=answer)
    if not query:
        return visit.site.redirect("/vault", find=1)
    return framed(visit, "frame.html", "", query=query, answer=answer)


def _answer(visit: Visit, query: str, folder: str | None) -> Answer:
    marker, sought = Marker(query), [(word, 1.0) for word in words(query)[:40]]
    found = visit.vault.search(visit.caller, query, folder=folder, limit=_NOTES)
    recalled = visit.vault.recaller.recollect(visit.caller, query, _RECALLED_CHARS, folder)

    def shown(item: Excerpt) -> ShownLine:
        """It opens at the line that has most of the query."""
        lines = [_plain(line) for line in item.text.split("\n")[:200]]
        best = max(range(len(lines)), key=lambda at: marker(lines[at]).count("<mark>")) if lines[1:] else 0
        text = "\n".join(filter(None, lines))
        text = text if len(text) <= _WHOLE_CHARS else snippet(lines[best], sought)
        return ShownLine(item.line + best, marker(text), _plain("".join(item.section[-1:])), item.origin, item.mark)

    notes = [ShownNote(note.path, marker(note.title), [*map(shown, note.excerpts)]) for note in recalled.notes]
    answered = {note.path for note in notes}
    others = [
        ShownNote(hit.path, marker(hit.title), [ShownLine(hit.line, marker(_plain(hit.snippet)))])
        for hit in found.results
        if hit.path not in answered
    ]
    is_dated = all(line.origin for note in notes for line in note.lines)
    is_complete = recalled.is_complete and not found.indexing
    return Answer(notes, others, recalled.is_weak, is_complete, is_complete and is_dated)


def _plain(line: str) -> str:
    return obsidian.plain_text(_LINE_MARKER.sub("", line[:5_000]))
