"""Choosing the note for a fact, with no model call. A wrong place is worse than the inbox."""

import re
from functools import partial
from typing import TYPE_CHECKING

from gcontext import limits
from gcontext.access.policy import CONNECTIONS, is_within
from gcontext.errors import InvalidArgument, InvalidPath
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import Fact
from gcontext.markdown.header import header_end, read_header
from gcontext.markdown.outline import outline
from gcontext.markdown.splice import section_title
from gcontext.names import fold
from gcontext.search.searcher import Searcher
from gcontext.search.statement import statement
from gcontext.vault import paths
from gcontext.vault.change import EditFacts
from gcontext.vault.paths import NotePath
from gcontext.vault.view import View

if TYPE_CHECKING:
    from gcontext.search.finder import Finder
    from gcontext.search.neighbours import Neighbour, Neighbours
    from gcontext.search.placing import Rule

INBOX_FOLDER, INBOX, GENERAL_NOTE = "inbox", "Inbox.md", "Notes.md"
GENERAL_FOLDER = "knowledge"
CLOSE_RELATIVE, CLEAR_LEAD = 0.55, 2
_NOT_FOR_FACTS = {"template", "templates", "_templates", INBOX_FOLDER}
_PLACEHOLDER = re.compile(r"\[REDACTED_SECRET_\d+\]")


class Router:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher

    def holders(self, view: View, fact: str) -> list[tuple[str, Fact]]:
        """The notes in `view` that have this fact, as a bullet or a line of prose."""
        return self._searcher.ask(view, lambda finder: _neighbours(finder, view).holders(fact))[0]

    def holder(self, view: View, fact: str) -> NotePath | None:
        """A note in `view` that already has this fact as a bullet."""
        return next((NotePath(path) for path, held in self.holders(view, fact) if held.is_bullet), None)

    def closest(self, view: View, fact: str) -> tuple[list["Neighbour"], bool]:
        """Also says whether every note was looked at."""
        return self._searcher.ask(view, lambda finder: _neighbours(finder, view).closest(fact, 3))

    def nearest(self, view: View, fact: str) -> NotePath | None:
        """The note of the closest bullet: good enough to suggest, and not to file by."""

        def find(finder: "Finder") -> list["Neighbour"]:
            return _neighbours(finder, view).closest(
                fact, 1, lambda path, other: other.is_bullet and _suits(view, path, fact)
            )

        return next((NotePath(near.path) for near in self._searcher.ask(view, find)[0]), None)

    def route(self, view: View, fact: str, topic: str | None = None) -> NotePath:
        return NotePath(self.file(view, fact, topic).path)

    def file(self, view: View, fact: str, topic: str | None = None) -> EditFacts:
        """Adds a redacted fact to a note in `view` that facts may go to, which may not exist yet."""
        return self._searcher.ask(view, partial(_file, view, fact, topic))[0]


def is_inbox(path: str) -> bool:
    return fold(paths.name_of(path)) == fold(INBOX)


def inbox(view: View) -> NotePath:
    """inbox/Inbox.md, or Inbox.md at the caller's top if that is in use or the folder is out of reach."""
    top = paths.join(view.root, INBOX)
    name = paths.join(view.root, INBOX_FOLDER)
    folder = view.find_folder(name) or (None if view.find(top) else _folder_for(view, name))
    return NotePath(view.snapshot.spell(paths.join(folder, INBOX) if folder else top))


def _neighbours(finder: "Finder", view: View) -> "Neighbours":
    from gcontext.search.neighbours import Neighbours

    return Neighbours(finder, view)


def _file(view: View, fact: str, topic: str | None, finder: "Finder") -> EditFacts:
    from gcontext.search.placing import speaks_of_another

    neighbours = _neighbours(finder, view)
    closest = neighbours.closest(fact, 3, lambda path, other: other.is_bullet and _takes_facts(view, path))
    relatives = [
        near
        for near in closest
        if near.closeness >= CLOSE_RELATIVE
        and len(set(statement(fact).terms) & set(statement(near.fact.text).terms)) > 1
        and not speaks_of_another(fact, f"{near.path} {near.fact.text}")
    ]
    chosen = _choose(view, fact, finder)
    is_open = chosen is None or view.find(chosen) is None
    if is_open and relatives and _leads(relatives[0], closest) and _can_hold(view, relatives[0].path, fact):
        chosen = NotePath(relatives[0].path)
    if topic:
        chosen = _on_topic(view, fact, topic, chosen, finder) or chosen
    if chosen is None and view.root and not view.caller.is_guest:  # that it is about a project is place enough
        general = NotePath(view.snapshot.spell(paths.join(view.root, GENERAL_NOTE)))
        chosen = general if _suits(view, general, fact) else None
    path = chosen or inbox(view)
    beside = next((near.fact for near in relatives if near.path == path), None)
    return EditFacts(path, (fact,), _section_of(view, path, beside) if beside else None)


def _leads(best: "Neighbour", closest: list["Neighbour"]) -> bool:
    """Whether no other folder has a fact that is nearly as close."""
    elsewhere = (near for near in closest if paths.folder_of(near.path) != paths.folder_of(best.path))
    return all(best.closeness >= CLEAR_LEAD * near.closeness for near in elsewhere)


def _section_of(view: View, path: NotePath, fact: Fact) -> str | None:
    """Its name, unless that fits other headings too, or the section is a record of some day."""
    sections = outline(view.notes.text(*view.note(path))).sections
    name = fact.section
    is_clear = sum(fold(name) in fold(section.title) for section in sections) == 1 and section_title(name) == name
    return name if name and is_clear and not any(map(str.isdigit, name)) else None


def _on_topic(view: View, fact: str, topic: str, chosen: NotePath | None, finder: "Finder") -> NotePath | None:
    """The topic's note, else a new one in the folder that suits it. A folder's name picks only that folder."""
    from gcontext.facts.topics import note_name, notes_on, spellings
    from gcontext.search.placing import ruled

    name, rules = note_name(topic), _rules(view)
    named, _, leaf = topic.strip("/").rpartition("/")
    if folder := _named_folder(view, named):
        topic, name = leaf, note_name(leaf)
    notes = notes_on(view, topic, _neighbours(finder, view).named(spellings(topic)))
    fitting = [path for path in notes if is_within(path, folder or "") and _suits(view, path, fact)]
    if fitting:
        return chosen if chosen in fitting else NotePath(min(fitting, key=lambda path: (path.count("/"), path)))
    if not folder and (whole := _named_folder(view, topic)):
        general = view.snapshot.spell(paths.join(whole, GENERAL_NOTE))
        return (
            chosen
            if chosen and is_within(chosen, whole)
            else NotePath(general)
            if _suits(view, general, fact)
            else None
        )
    homes = (folder, ruled(topic, rules), chosen and paths.folder_of(chosen), _folder_if_ruled(view, rules), view.root)
    places = (view.snapshot.spell(paths.join(home, name)) for home in homes if home is not None)
    return next((NotePath(path) for path in places if _suits(view, path, fact) and _is_portable(path)), None)


def _named_folder(view: View, name: str) -> str | None:
    try:
        folder = paths.folder_path(paths.join(view.root, name)) if name else None
    except InvalidPath:
        return None
    return folder and (
        view.find_folder(folder) or (_folder_for(view, folder) if view.settings.folder(folder).routing else None)
    )


def _folder_if_ruled(view: View, rules: list["Rule"]) -> str | None:
    return next((rule.folder for rule in rules if fold(rule.folder) == GENERAL_FOLDER), None)


def _is_portable(path: str) -> bool:
    try:
        paths.check_portable(paths.name_of(path))
    except InvalidPath:
        return False
    return True


def _suits(view: View, path: str, fact: str) -> bool:
    return _takes_facts(view, path) and _can_hold(view, path, fact)


def _takes_facts(view: View, path: str) -> bool:
    """Whether `remember` may pick this note. The inbox is left out so that it attracts nothing."""
    *folders, name = fold(path).split("/")
    if paths.is_maintained(path) or name in (fold(INBOX), fold(paths.LESSONS), fold(paths.SOUL)):
        return False
    if is_within(fold(path), CONNECTIONS) or _NOT_FOR_FACTS.intersection(folders) or view.settings.is_sovereign(path):
        return False
    try:
        if paths.fact_path(path) != path:
            return False
    except InvalidPath:
        return False
    entry = view.snapshot.entry(path)
    if entry is None:
        return True
    if entry.kind != "file" or view.notes.is_oversized(entry) or not view.can_read(path):
        return False
    text = view.notes.text(path, entry)
    return "sovereign" not in text[: header_end(text)].lower() or not read_header(text).sovereign


def _can_hold(view: View, path: str, fact: str) -> bool:
    """A note in an old encoding may have no way to write the fact, and a full one has no room."""
    entry = view.snapshot.entry(path)
    if entry is None:
        return True
    data = view.notes.data(path, entry)
    try:
        return len(data) + len(decode(data).encode(fact)) + 100 < limits.NOTE_BYTES
    except InvalidArgument:
        return False


def _rules(view: View) -> list["Rule"]:
    from gcontext.search.placing import Rule

    return [
        Rule(folder, policy.routing, policy.purpose)
        for policy in view.settings.folders.values()
        if (policy.routing or policy.purpose)
        and (folder := _folder_for(view, policy.name))
        and _takes_facts(view, paths.join(folder, GENERAL_NOTE))
    ]


def _choose(view: View, fact: str, finder: "Finder") -> NotePath | None:
    from gcontext.search.placing import place

    chosen = place(finder, _PLACEHOLDER.sub(" ", fact), _rules(view), partial(_takes_facts, view))
    if chosen is None:
        return None
    path = view.snapshot.spell(chosen.note or paths.join(chosen.folder, GENERAL_NOTE))
    return NotePath(path) if _suits(view, path, fact) else None


def _folder_for(view: View, name: str) -> str | None:
    """The folder if the caller sees it, or may create it."""
    if found := view.find_folder(name):
        return found
    if view.policy.hides_folders or not (paths.is_servable(name) and view.policy.allows(name)):
        return None
    return None if view.snapshot.entry(view.snapshot.spell(name)) else view.snapshot.spell(name)
