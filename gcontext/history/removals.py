"""Facts that gcontext acknowledged and a person's edit has lately taken off main, and how to bring them back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from gcontext.errors import clip
from gcontext.history.changes import Texts
from gcontext.history.commits import events
from gcontext.history.log import Filter, History
from gcontext.history.statements import difference, statements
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


class _Cut(NamedTuple):
    commit: str
    path: str
    facts: list[str]
    is_merge: bool = False


def removed_by_hand(history: History, store: Store, view: View) -> list[Removal]:
    """A fact that is back, or was pasted into another note, is not listed."""
    lately = history.changes(view, Filter(since=f"{REMOVAL_DAYS}d"), wanted=lambda event: event.op in ("edit", "merge"))
    edits = [edit for edit in islice(lately, _MOST_EDITS) if edit.event.parents and not edit.cut_off]
    texts = Texts(store.repository.objects, store.secrets.known())
    cuts = [
        _Cut(edit.commit, note.path, note.difference[1], len(note.olds) > 1)
        for edit in edits
        for note in edit.notes
        if note.befores[0] and note.difference[1]
    ]
    cuts += _left_out_of_merges(store, view, texts)
    pasted: dict[str, list[tuple[str, str]]] = {}
    for edit in edits if cuts else ():
        for note in edit.notes:
            for text in note.difference[0]:
                pasted.setdefault(fact_key(text), []).append((edit.commit, note.path))
    said: dict[str, set[str]] = {}

    def has(commit: str, path: str, key: str) -> bool:
        place = store.renames.follow(view.snapshot, path, commit)
        if place not in said:
            text = texts.note(found[1]) if (found := view.find(place)) else ""
            said[place] = {fact_key(fact.text) for fact in statements(text, texts.known)}
        return key in said[place]

    acknowledged: dict[str, dict[str, str]] = {}
    removals: list[Removal] = []
    for commit, path, facts, is_merge in cuts:
        gone = {
            key: text
            for key, text in zip(map(fact_key, facts), facts, strict=True)
            if not any(has(at, home, key) for at, home in [(commit, path), *pasted.get(key, ())])
        }
        if gone and path not in acknowledged and len(acknowledged) < 10 * _MOST_NOTES:
            acknowledged[path] = _acknowledged(history, view, path)
        written = acknowledged.get(path, {})
        # Popped, so that a fact that went twice is listed once.
        if writes := {text: written.pop(key) for key, text in gone.items() if key in written}:
            again = " ".join(write[:12] for write in dict.fromkeys(writes.values()))
            restore = f"git cherry-pick -m 1 {again}" if is_merge else f"gcontext undo {commit[:12]}"
            shown = [clip(text, 300) for text in islice(writes, _FACTS_SHOWN)]
            removals.append(Removal(texts.shown(path) or "", commit, len(writes), shown, restore))
        if len(removals) == _MOST_NOTES:
            break
    return removals


def _left_out_of_merges(store: Store, view: View, texts: Texts) -> Iterator[_Cut]:
    """Settling a conflict with one side's file drops the other side's facts, and no commit's diff shows that."""
    repository = store.repository
    merges = events(repository, [str(view.snapshot.commit), "--merges", f"--since={REMOVAL_DAYS}.days"])
    for merge in islice((merge for merge in merges if merge.op == "merge"), _MOST_EDITS):
        base = repository.snapshot(repository.objects.merge_base(*merge.parents[:2]))
        result = repository.snapshot(merge.commit)
        for side in map(repository.snapshot, merge.parents):
            for path, old, new in side.changes_since(base):
                if new and new.kind == "file" and result.entry(path) != new and view.can_read(path):
                    before = texts.note(old if old and old.kind == "file" else None)
                    added, _ = difference(before, texts.note(new), texts.known)
                    kept = texts.note(entry) if (entry := result.entry(path)) and entry.kind == "file" else ""
                    if dropped := [text for text in added if text not in kept]:
                        yield _Cut(merge.commit, path, dropped, is_merge=True)


def _acknowledged(history: History, view: View, path: str) -> dict[str, str]:
    """The commit that wrote each fact, by its key."""
    writes = history.changes(view, Filter(path=path), wanted=lambda event: event.op not in ("edit", "merge"))
    return {
        fact_key(text): change.commit
        for change in reversed(list(islice(writes, _MOST_WRITES)))
        for note in change.narrowed().notes
        for text in note.difference[0]
    }
