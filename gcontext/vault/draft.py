"""A change worked out against one view: the files that result, and what could not be done cleanly."""

import difflib
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

from gcontext import limits
from gcontext.access.policy import CONNECTIONS, is_within, least_reader
from gcontext.errors import Conflict, Forbidden, GcontextError, NotFound, TooLarge, clip
from gcontext.git.objects import Stored
from gcontext.markdown.encoding import Decoded, decode
from gcontext.markdown.facts import Fact, fact_key
from gcontext.markdown.merge import emptied, merge_notes
from gcontext.markdown.outline import bullet_changes, outline
from gcontext.names import fold
from gcontext.redaction.scanner import find_secrets
from gcontext.vault import paths
from gcontext.vault.change import Change, Content, Edit, EditFacts, Move, Rewrite, Splice, stored_at
from gcontext.vault.editing import new_note, with_facts, with_splice
from gcontext.vault.rivals import successor
from gcontext.vault.store import Store
from gcontext.vault.view import View

_READ_AGAIN = "Read the note again, and make the change to what it says now."


class Rival(Conflict):
    """The change replaces `fact`, which `rival` has replaced already."""

    def __init__(self, path: str, fact: str, rival: str) -> None:
        super().__init__(f"'{clip(fact)}' in {path} has been replaced since by '{clip(rival)}'", _READ_AGAIN)
        self.fact, self.rival = fact, rival


class Draft:
    """`files` has what differs from the view, and `snags` the reason for each edit that was left out, by path.

    `places` gives today's path for each path that the change names, and `moves` the moves that it makes itself.
    `opened` has the paths whose words would reach readers who couldn't see them where they came from.
    """

    def __init__(self, store: Store, view: View, change: Change) -> None:
        self.change = change
        self.view = view
        self.redact = store.redactor()
        self._store = store
        self._objects = view.snapshot.objects
        self._edited: dict[str, Content] = {}
        self.places: dict[str, str] = {}
        self.moves: dict[str, str] = {}
        self.snags: dict[str, GcontextError] = {}
        self.opened: list[str] = []
        for edit in change.edits:
            path = self.places[edit.path] = self.places.get(edit.path) or place(store, view, change, edit.path)
            try:
                self._make(edit, path)
            except GcontextError as snag:
                self.snags.setdefault(path, snag)
        self.files = {
            path: content for path, content in self._edited.items() if not self._is_same(content, self._stored(path))
        }

    @cached_property
    def facts(self) -> tuple[list[tuple[str, Fact]], list[tuple[str, Fact]]]:
        """The bullets that it adds and those that it removes, each with its note. A note's move is neither."""
        origins = {to: path for path, to in self.moves.items()}
        added: list[tuple[str, Fact]] = []
        removed: list[tuple[str, Fact]] = []
        for path in (path for path in self.files if paths.is_note(path) and path not in self.moves):
            came, went = bullet_changes(self._text(self._stored(origins.get(path, path))), self._text(self.files[path]))
            added += [(path, fact) for fact in came]
            removed += [(path, fact) for fact in went]
        return added, removed

    def texts(self, path: str) -> tuple[str, str]:
        """A file before and after, not redacted."""
        return self._text(self._stored(path)), self._text(self._content(path))

    def diff(self, context: int = 3) -> str:
        """Unified and redacted."""
        redact = self.redact
        lines: list[str] = []
        for path in sorted(self.files):
            before, after = (redact(side).splitlines() for side in self.texts(path))
            old = redact(f"a/{path}") if self._stored(path) else "/dev/null"
            new = "/dev/null" if self.files[path] is None else redact(f"b/{path}")
            lines += difflib.unified_diff(before, after, old, new, n=context, lineterm="")
        return "\n".join(lines)

    def _make(self, edit: Edit, path: str) -> None:
        self._check_path(path)
        match edit:
            case EditFacts():
                note = self._note(path) or Decoded(new_note(path))
                self._put_text(path, note, with_facts(note.text, replace(edit, path=path), self.redact))
            case Splice():
                note = self._note(path) or _missing(path)
                self._put_text(path, note, with_splice(note.text, replace(edit, path=path)))
            case Rewrite():
                self._put(path, self._merged(edit, path))
            case Move():
                self._move(path, edit.to)
        if self.change.base and self._edited.get(path) is not None and self._opens(edit.path, path):
            self.opened.append(path)

    def _move(self, path: str, named: str) -> None:
        to = self.places[named] = self.view.snapshot.spell(named) if fold(named) != fold(path) else named
        if to == path:
            return
        self._check_path(to)
        if (content := self._content(path)) is None:
            _missing(path)
        if self._content(to) is not None:
            raise Conflict(f"{to} exists already", "Choose another path.")
        self._edited |= {path: None, to: content}
        self.moves[path] = to
        needed = self._store.restrictions(self.view.snapshot) | self._store.inherited_restrictions(self.view.snapshot)
        if least_reader(needed, to).rank < least_reader(needed, path).rank:
            self.opened.append(to)

    def _merged(self, edit: Rewrite, path: str) -> Content:
        current = self._content(path)
        if self._is_same(current, edit.old) or self._is_same(current, edit.new):
            return edit.new
        if not (paths.is_note(path) or paths.is_maintained(path)):
            raise Conflict(f"both sides changed {path}", _READ_AGAIN)
        old, ours, new = (self._data(side) for side in (edit.old, current, edit.new))
        if ours is None and old is not None and not self._store.renames.departures(self.view.snapshot, path):
            ours = emptied(old)  # the commit that made the note was reset away, and must not come back with this one
        if ours is None and new is not None:
            raise Conflict(f"{path} has been deleted since", "Save what is still true in another note.")
        self._check_rivals(edit, path, current)
        merged = merge_notes(old, ours, new)
        if merged.conflicts:
            raise Conflict(f"{merged.conflicts[0]} of {path}", _READ_AGAIN)
        return merged.data

    def _check_rivals(self, edit: Rewrite, path: str, current: Content) -> None:
        base, tip = self.change.base, self.view.snapshot.commit
        added, removed = bullet_changes(self._text(edit.old), self._text(edit.new))
        if not (base and tip and added and removed):
            return
        present = {fact_key(bullet.text) for bullet in outline(self._text(current)).bullets}
        if present.issuperset(fact_key(fact.text) for fact in added):
            return
        for fact in (fact.text for fact in removed if fact_key(fact.text) not in present):
            if rival := successor(self._objects, fact, [path, edit.path], base, tip):
                raise Rival(path, self.redact(fact), self.redact(rival))

    def _opens(self, named: str, path: str) -> bool:
        """Words written for a closed folder that is gone, policy and all. A folder that is still there was opened."""
        tip, store = self.view.snapshot, self._store
        then = store.restrictions(store.repository.snapshot(self.change.base))
        gone = {folder: role for folder, role in then.items() if tip.entry(tip.spell(folder)) is None}
        return path == named and least_reader(gone, named).rank > least_reader(store.restrictions(tip), path).rank

    def _check_path(self, path: str) -> None:
        if self.change.verbatim:
            return
        entry = self.view.snapshot.entry(path)
        is_script = is_within(fold(path), CONNECTIONS) and paths.name_of(path) != "index.md"
        if not self.view.can_read(path) or is_script or (entry and entry.kind != "file"):
            raise Forbidden(f"{clip(path)} is not a note", "Only git can change it.")

    def _put_text(self, path: str, note: Decoded, text: str) -> None:
        """The words that go in were redacted by `Intake`."""
        if text != note.text:
            self._edited[path] = _within_limit(path, note.encode(text, path))

    def _put(self, path: str, content: Content) -> None:
        if content is not None and not self.change.verbatim:
            if isinstance(content, Stored) and not content.is_file:
                raise Forbidden(f"{clip(path)} is not a note", "Only git can change it.")
            before, after = (
                self._text(self._content(path)),
                decode(_within_limit(path, self._data(content) or b"")).text,
            )
            for start, end, kind in find_secrets(after, self._store.secrets.known()):
                if after[start:end] not in before:
                    raise Forbidden(f"it adds a secret ({kind}) to {path}", "Leave the secret out.")
        self._edited[path] = content

    def _note(self, path: str) -> Decoded | None:
        entry = self.view.snapshot.entry(path)
        if entry and path not in self._edited:
            return decode(self.view.notes.data(path, entry))
        return None if (data := self._data(self._content(path))) is None else decode(data)

    def _stored(self, path: str) -> Stored | None:
        return stored_at(self.view.snapshot, path)

    def _content(self, path: str) -> Content:
        return self._edited[path] if path in self._edited else self._stored(path)

    def _data(self, content: Content) -> bytes | None:
        if isinstance(content, Stored):
            return self._objects.blob(content.id) if content.is_file else b""
        return content

    def _text(self, content: Content) -> str:
        return decode(self._data(content) or b"").text

    def _is_same(self, one: Content, other: Content) -> bool:
        return one == other if type(one) is type(other) else self._data(one) == self._data(other)


def place(store: Store, view: View, change: Change, path: str) -> str:
    """Today's path for one that `change` names. A move to where the caller can't see is not followed."""
    if change.verbatim and not change.follow:
        return path
    spelled = view.snapshot.spell(path)
    if change.follow and view.policy.allows(spelled):
        moved = store.renames.follow(view.snapshot, spelled, change.base)
        if moved != spelled and (change.base or (view.can_read(moved) and paths.takes_writes(moved))):
            return moved
    return spelled


def _missing(path: str) -> NoReturn:
    raise NotFound(f"no note at {clip(path)}", "Try search.")


def _within_limit(path: str, data: bytes) -> bytes:
    if len(data) > limits.NOTE_BYTES:
        raise TooLarge(f"{path} would grow past 8 MiB, a note's limit", "Save the facts in a new note.")
    return data
