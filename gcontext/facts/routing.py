"""Choosing the note for a fact, with no model call. A wrong place is worse than the inbox."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from gcontext import limits
from gcontext.access.caller import Caller
from gcontext.access.policy import CONNECTIONS, is_within
from gcontext.errors import InvalidArgument, InvalidPath
from gcontext.markdown.encoding import decode
from gcontext.markdown.header import header_end, read_header
from gcontext.markdown.outline import outline
from gcontext.names import fold
from gcontext.review.results import WriteResult
from gcontext.review.submit import Writer
from gcontext.search.searcher import Searcher
from gcontext.vault import paths
from gcontext.vault.change import EditFacts
from gcontext.vault.lessons import key_of
from gcontext.vault.paths import NotePath
from gcontext.vault.store import Store
from gcontext.vault.view import View

if TYPE_CHECKING:
    from gcontext.search.finder import Finder

INBOX_FOLDER, INBOX, GENERAL_NOTE = "inbox", "Inbox.md", "Notes.md"
_NOT_FOR_FACTS = {"template", "templates", "_templates", INBOX_FOLDER}
_PLACEHOLDER = re.compile(r"\[REDACTED_SECRET_\d+\]")


class Router:
    def __init__(self, store: Store, searcher: Searcher, writer: Writer) -> None:
        self._store, self._searcher, self._writer = store, searcher, writer

    def remember(
        self, caller: Caller, fact: str, *, confidence: float, agent: str | None, source: str | None
    ) -> WriteResult:
        intake = self._writer.intake(caller)
        facts = intake.facts("fact", [fact])
        change = intake.change("remember", confidence=confidence, agent=agent, source=source)
        view = self._store.view(caller)
        if holder := self.holder(view, facts[0]):
            return WriteResult("duplicate", holder, reason="present", redacted=change.redacted)
        edit = EditFacts(self.route(view, facts[0]), facts)
        return self._writer.submit(caller, replace(change, edits=(edit,), follow=False), anywhere=True)

    def holder(self, view: View, fact: str) -> NotePath | None:
        """A note in `view` that already has this fact as a bullet."""
        return self._searcher.ask(view, partial(_holder, view, fact))[0]

    def route(self, view: View, fact: str) -> NotePath:
        """A note in `view` that facts may go to. It may not exist yet. `fact` is redacted already."""
        return self._searcher.ask(view, partial(_choose, view, fact))[0] or inbox(view)


def inbox(view: View) -> NotePath:
    """inbox/Inbox.md, or Inbox.md at the caller's top if that is in use or the folder is out of reach."""
    top = paths.join(view.root, INBOX)
    name = paths.join(view.root, INBOX_FOLDER)
    folder = view.find_folder(name) or (None if view.find(top) else _folder_for(view, name))
    return NotePath(view.snapshot.spell(paths.join(folder, INBOX) if folder else top))


def _holder(view: View, fact: str, finder: "Finder") -> NotePath | None:
    for note in finder.rank(finder.query(fact, correct=False), finder.with_every_word(fact), 20):
        found = view.find(note.path)
        if found and not paths.is_maintained(note.path) and not view.notes.is_oversized(found[1]):
            key = key_of(note.path, fact)
            if any(key_of(note.path, bullet.text) == key for bullet in outline(view.notes.text(*found)).bullets):
                return found[0]
    return None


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


def _choose(view: View, fact: str, finder: "Finder") -> NotePath | None:
    from gcontext.search.placing import Rule, place

    rules = [
        Rule(folder, policy.routing, policy.purpose)
        for policy in view.settings.folders.values()
        if (policy.routing or policy.purpose)
        and (folder := _folder_for(view, policy.name))
        and _takes_facts(view, paths.join(folder, GENERAL_NOTE))
    ]
    chosen = place(finder, _PLACEHOLDER.sub(" ", fact), rules, partial(_takes_facts, view))
    if chosen is None:
        return None
    path = view.snapshot.spell(chosen.note or paths.join(chosen.folder, GENERAL_NOTE))
    return NotePath(path) if _takes_facts(view, path) and _can_hold(view, path, fact) else None


def _folder_for(view: View, name: str) -> str | None:
    """The folder if the caller sees it, or may create it."""
    if found := view.find_folder(name):
        return found
    if view.policy.hides_folders or not (paths.is_servable(name) and view.policy.allows(name)):
        return None
    return None if view.snapshot.entry(view.snapshot.spell(name)) else view.snapshot.spell(name)
