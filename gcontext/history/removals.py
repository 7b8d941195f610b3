"""Facts that gcontext acknowledged and a person's edit has lately taken off main, and how to bring them back."""

from dataclasses import dataclass
from itertools import islice

from gcontext.errors import clip
from gcontext.history.changes import LoggedChange
from gcontext.history.log import Filter, History
from gcontext.history.statements import statements
from gcontext.markdown.facts import fact_key
from gcontext.vault.store import Store
from gcontext.vault.view import View

REMOVAL_DAYS = 7
_MOST_EDITS, _MOST_NOTES, _MOST_WRITES, _FACTS_SHOWN = 200, 20, 2_000, 20


@dataclass(frozen=True)
class Removal:
    """`facts` has the first few of `count`. `restore` is the command that brings them back."""

    path: str
    commit: str
    count: int
    facts: list[str]
    restore: str


def removed_by_hand(history: History, store: Store, view: View) -> list[Removal]:
    """Newest first. A fact that is back, or was pasted into another note, is not listed."""
    lately = history.changes(view, Filter(since=f"{REMOVAL_DAYS}d"), wanted=lambda event: event.op in ("edit", "merge"))
    edits = list(islice(lately, _MOST_EDITS))
    said: dict[str, set[str]] = {}

    def has(change: LoggedChange, path: str, key: str) -> bool:
        place = store.renames.follow(view.snapshot, path, change.commit)
        if place not in said:
            text = change.texts.note(found[1]) if (found := view.find(place)) else ""
            said[place] = {fact_key(fact.text) for fact in statements(text, change.texts.known)}
        return key in said[place]

    cuts = [
        (change, note)
        for change in edits
        if not change.cut_off
        for note in change.notes
        if note.befores[0] and note.difference[1]
    ]
    homes: dict[str, list[tuple[LoggedChange, str]]] = {}
    for change in (edit for edit in edits if cuts and edit.event.parents):
        for note in change.notes:
            for text in note.difference[0]:
                homes.setdefault(fact_key(text), []).append((change, note.path))
    acknowledged: dict[str, set[str]] = {}
    removals = []
    for change, note in cuts:
        gone = [
            text
            for text in note.difference[1]
            if not any(has(*home, fact_key(text)) for home in [(change, note.path), *homes.get(fact_key(text), ())])
        ]
        if gone and note.path not in acknowledged and len(acknowledged) < 10 * _MOST_NOTES:
            acknowledged[note.path] = _acknowledged(history, view, note.path)
        written = acknowledged.get(note.path, set())
        if facts := [text for text in gone if fact_key(text) in written]:
            written -= set(map(fact_key, facts))  # one that went twice is listed once
            shown = [clip(text, 300) for text in facts[:_FACTS_SHOWN]]
            path = change.texts.shown(note.path) or ""
            removals.append(Removal(path, change.commit, len(facts), shown, f"gcontext undo {change.commit[:12]}"))
        if len(removals) == _MOST_NOTES:
            break
    return removals


def _acknowledged(history: History, view: View, path: str) -> set[str]:
    writes = history.changes(view, Filter(path=path), wanted=lambda event: event.op not in ("edit", "merge"))
    return {
        fact_key(text)
        for change in islice(writes, _MOST_WRITES)
        for note in change.narrowed().notes
        for text in note.difference[0]
    }
