"""Committing what people save in the checkout, under their own git identity."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from gcontext import limits
from gcontext.access.policy import CONNECTIONS, is_within
from gcontext.git.checkout import Checkout, CheckoutBusy
from gcontext.git.message import GCONTEXT, Message
from gcontext.git.repository import Transaction
from gcontext.git.status import Uncommitted, uncommitted
from gcontext.markdown.encoding import decode
from gcontext.redaction.python_source import find_secrets_in_python
from gcontext.redaction.scanner import find_secrets, find_secrets_in_bytes
from gcontext.settings.shared import SETTINGS_FILE, parse_settings
from gcontext.vault import paths
from gcontext.vault.apply import apply, with_maps
from gcontext.vault.change import Change, Rewrite
from gcontext.vault.draft import Draft
from gcontext.vault.store import Store, Write
from gcontext.yamltext import YamlProblem


@dataclass(frozen=True)
class UnseenEdit:
    """A saved file that agents can't see yet, and why."""

    path: str
    reason: str


def is_watched(path: str) -> bool:
    if is_within(path, CONNECTIONS) and path.endswith((".py", "/connection.yaml")):
        return paths.is_servable(path)
    return paths.is_note(path) or path == SETTINGS_FILE


def secret_in(path: str, data: bytes, known: Collection[str]) -> str | None:
    """Says where a file holds a secret, without showing it."""
    if find_secrets(path, known):
        return "has a secret in its name"
    if b"\0" in data and not paths.is_note(path):
        found = find_secrets_in_bytes(data, known)
        return f"holds a secret ({found[0].kind})" if found else None
    text = decode(data).text
    found = (find_secrets_in_python if path.endswith(".py") else find_secrets)(text, known)
    return f"holds a secret ({found[0].kind}, line {text.count(chr(10), 0, found[0].start) + 1})" if found else None


class HandEdits:
    def __init__(self, store: Store) -> None:
        self._store = store

    def unseen(self) -> list[UnseenEdit]:
        checkout = self._store.repository.checkout_of(self._store.ref)
        if checkout is None:
            return []
        autocommit = self._store.settings.at(self._store.tip()).settings.autocommit
        otherwise = "a running server commits it after 5 s" if autocommit else "not committed, and autocommit is off"
        return [
            UnseenEdit(file.path, self._inspect(checkout, file)[1] or otherwise)
            for file in uncommitted(checkout)
            if is_watched(file.path)
        ]

    def commit(self, is_quiet: Callable[[str], bool] = lambda path: True) -> str | None:
        """Commit every saved edit that is safe to commit, as one commit. Raises CheckoutBusy while git is at work."""
        store = self._store
        checkout = store.repository.checkout_of(store.ref)
        if checkout is None or not store.settings.at(store.tip()).settings.autocommit:
            return None
        files = [file for file in uncommitted(checkout) if is_watched(file.path) and is_quiet(file.path)]
        if not files:
            return None
        author = store.repository.person()

        def change(transaction: Transaction) -> str | None:
            if store.repository.checkout_of(store.ref) is None:
                raise CheckoutBusy("another branch was checked out", "Switch back to have edits committed.")
            # Read under the lock: an agent's write may have changed these files since git listed them.
            base, inspected = transaction.base, {file.path: self._inspect(checkout, file) for file in files}
            edits = tuple(
                Rewrite(path, base.read(path), data) for path, (data, obstacle) in inspected.items() if not obstacle
            )
            view = store.whole_view(base)
            draft = Draft(store, view, Change(edits, author, {"Op": "edit"}, follow=False, verbatim=True))
            if not draft.files:
                return None
            mapped = with_maps(store, base, draft.files) if any(map(paths.is_maintained, draft.files)) else draft.files
            commit = apply(Write(store, transaction, view), draft, saved=draft.files)
            # A map that the person touched is committed as they saved it, and only then brought up to date.
            if outdated := {path: mapped[path] for path in draft.files if mapped[path] != draft.files[path]}:
                with suppress(CheckoutBusy):
                    transaction.commit(outdated, Message("Update the maps", {"Op": "maps"}), GCONTEXT)
            return commit

        return store.repository.transact(store.ref, change)

    def _inspect(self, checkout: Checkout, file: Uncommitted) -> tuple[bytes | None, str | None]:
        """The file's content (None if deleted), and what stands in the way of committing it."""
        target = checkout.root / file.path
        if file.staged:
            return None, "staged, so it is yours to commit"
        if target.resolve() != checkout.root.resolve() / file.path:
            return None, "a symbolic link, which is never served"
        if target.exists() and (not target.is_file() or target.stat().st_size > limits.NOTE_BYTES):
            return None, "not a file of at most 8 MiB"
        data = checkout.read(file.path)
        if file.path == SETTINGS_FILE:
            try:
                parse_settings(data or b"")
            except YamlProblem as problem:
                return None, f"invalid, {problem}"
        return data, secret_in(file.path, data, self._store.secrets.known()) if data is not None else None
