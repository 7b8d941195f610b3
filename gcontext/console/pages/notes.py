"""Browsing the vault: folders, notes, their versions and authors, search, and the files that notes embed."""

import re
from dataclasses import replace
from typing import Any

from markupsafe import Markup
from starlette.responses import Response

from gcontext import limits
from gcontext.console import catalogue, changelog
from gcontext.console.downloads import download
from gcontext.console.paging import paged
from gcontext.console.prose import IMAGE_TYPES, Prose, suffix_of
from gcontext.console.site import Visit
from gcontext.errors import NotFound, TooLarge, clip
from gcontext.facts.reading import Document
from gcontext.history.log import Filter
from gcontext.markdown.generated import hand_written
from gcontext.markdown.header import header_end, read_header
from gcontext.markdown.links import without_links
from gcontext.memo import Memo
from gcontext.names import fold
from gcontext.vault import paths
from gcontext.vault.mentions import without_hidden
from gcontext.vault.view import View

PAGE_SIZE = 50
_VERSIONS, _RESULTS, _PROPERTIES = 25, 20, 40
_PART_CHARS = 60_000
_LINE_MARKER = re.compile(r"^\s*(?:[-*+>]|#{1,6}) +")
_FILE_BYTES = 32 * limits.MIB
_SHOWN_APART = "title", "tags", "tag", "sovereign"
_prefaces: Memo[Markup] = Memo(2 * limits.MIB, lambda html: len(html) + 500)
_sheets: Memo[dict[str, Any]] = Memo(8 * limits.MIB, lambda sheet: len(sheet["html"]) + 5_000)
_authors: Memo[list[dict[str, Any]]] = Memo(50_000, lambda facts: len(facts) + 1)


def browse(visit: Visit) -> Response:
    path = visit.part("path").removesuffix("/")
    is_folder = not paths.is_note(path) or visit.view.find_folder(paths.folder_path(path)) is not None
    return _folder(visit, path) if is_folder else _note(visit, path)


def _page(visit: Visit, template: str, path: str, **values: Any) -> Response:
    steps = path.split("/") if path else []
    crumbs = [(name, "/".join(steps[: depth + 1])) for depth, name in enumerate(steps)]
    return visit.page(f"vault/{template}", path=path, crumbs=crumbs, tree=catalogue.tree(visit.view, path), **values)


def _folder(visit: Visit, path: str) -> Response:
    view = visit.view
    folder = view.folder(paths.folder_path(path))
    shown = paged(catalogue.listing(view, folder), visit.number("page", 1), PAGE_SIZE)
    rows = [_row(view, item) for item in shown.items]
    preface = _prefaces.get((visit.cache_key, folder), lambda: _preface(visit, folder)) if shown.number == 1 else None
    policy = view.settings.folder(folder)
    return _page(visit, "folder.html", folder, shown=shown, rows=rows, policy=policy, preface=preface)


def _row(view: View, item: catalogue.Item) -> tuple[str, str, str, int | None]:
    """Path, title, what it is about, and for a folder its count of notes."""
    if item.entry is None:
        return item.path, item.name, view.settings.folder(item.path).purpose, catalogue.note_count(view, item.path)
    summary = view.notes.summary(item.entry)
    return item.path, summary.title or item.name, summary.tldr, None


def _preface(visit: Visit, folder: str) -> Markup:
    """What people wrote in the folder's README. Its generated part was made for those who can read everything."""
    view = visit.view
    readme = view.find(paths.join(folder, paths.FOLDER_INDEX))
    if readme is None or view.notes.is_oversized(readme[1]):
        return Markup()
    text = hand_written(view.notes.text(*readme))
    text = without_hidden(view, text[header_end(text) :][:_PART_CHARS], folder)
    return Prose(view, folder, visit.site.url).render(text)


def _note(visit: Visit, path: str) -> Response:
    at, number = visit.text("at"), visit.number("page", 1)

    def read() -> dict[str, Any]:
        return _sheet(visit, visit.vault.reader.document(visit.caller, path, at or None), number)

    return _page(visit, "note.html", at=at, **_sheets.get((visit.cache_key, path, at, number), read))


def _sheet(visit: Visit, document: Document, number: int) -> dict[str, Any]:
    path, text, header = document.path, document.text, read_header(document.text)
    prose = Prose(visit.view, paths.folder_of(path), visit.site.url)
    shown = paged(_parts(text), number, 1)
    start, end = shown.items[0]
    first_line = _line_breaks(text, 0, start) + 1
    properties = [(key, values) for key, values in header.values if values and key not in _SHOWN_APART]
    return {
        "path": path,
        "document": replace(document, text=""),
        "html": prose.render(text[start:end], first_line=first_line, title=document.title),
        "properties": [(key, prose.render_value(", ".join(values))) for key, values in properties[:_PROPERTIES]],
        "header_problem": header.problem,
        "is_protected": header.sovereign or visit.view.settings.is_sovereign(path),
        "maintained": paths.is_maintained(path),
        "shown": shown,
        "lines": {"from": first_line, "to": first_line + _line_breaks(text, start, end)},
    }


def _line_breaks(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end)


def _parts(text: str) -> list[tuple[int, int]]:
    """A long note's pages. They end at a heading if possible, else at a blank line, else at a line's end."""
    start, parts = header_end(text), []
    while len(text) - start > _PART_CHARS:
        breaks = (text.rfind(mark, start + _PART_CHARS // 2, start + _PART_CHARS) + 1 for mark in ("\n#", "\n\n", "\n"))
        parts.append((start, start := next(filter(None, breaks), start + _PART_CHARS)))
    return [*parts, (start, len(text))]


def versions(visit: Visit) -> Response:
    path = paths.note_path(visit.part("path"))
    found = visit.view.find(path)
    path = found[0] if found else path
    log = changelog.log(visit, Filter(path=path), _VERSIONS, visit.text("before"))
    title = visit.view.title(*(found or visit.view.note(path))) if found or not log.changes else paths.name_of(path)
    return _page(visit, "versions.html", path, log=log, title=title)


def authors(visit: Visit) -> Response:
    path = visit.part("path")

    def trace() -> list[dict[str, Any]]:
        return [fact.describe() for fact in visit.vault.provenance.why(visit.caller, path) if fact.origin]

    first, last = visit.number("from", 1), visit.number("to", limits.NOTE_BYTES)
    facts = [fact for fact in _authors.get((visit.cache_key, path), trace) if first <= fact["line"] <= last]
    return visit.fragment("vault/bylines.html", facts=facts)


def search(visit: Visit) -> Response:
    query = visit.text("q")
    found = visit.vault.search(visit.caller, query, limit=_RESULTS) if query else None
    words = sorted(set(re.findall(r"\w{2,}", fold(query))[:20]), key=len, reverse=True)
    pattern = re.compile(rf"(\b(?:{'|'.join(words) or '(?!)'})\w*)", re.IGNORECASE)

    def marked(text: str) -> Markup:
        pieces = enumerate(pattern.split(without_links(_LINE_MARKER.sub("", text))))
        return Markup().join(Markup("<mark>{}</mark>").format(piece) if index % 2 else piece for index, piece in pieces)

    values: dict[str, Any] = {"query": query, "found": found, "marked": marked}
    if "gcontext-fetch" in visit.request.headers:
        return visit.fragment("vault/results.html", **values)
    return _page(visit, "frame.html", "", **values) if query else visit.site.redirect("/vault", find=1)


def file(visit: Visit) -> Response:
    """Only pictures and PDFs: any other file may hold a secret, which only the paths for text would redact."""
    view, path = visit.view, visit.part("path")
    suffix = suffix_of(path)
    allowed = paths.is_servable(path) and view.policy.allows(path) and suffix in (*IMAGE_TYPES, "pdf")
    entry = view.snapshot.entry(path) if allowed else None
    if entry is None or entry.kind != "file":
        raise NotFound(f"no picture or PDF at {clip(path)}", "Check the link.")
    objects = view.snapshot.objects
    if objects.size(entry.id) > _FILE_BYTES:
        raise TooLarge(f"{clip(path)} is larger than {_FILE_BYTES >> 20} MiB", "Open it from a clone.")
    return download(objects.blob(entry.id), entry.name, IMAGE_TYPES.get(suffix, "application/octet-stream"))
