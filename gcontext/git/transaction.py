"""What a change is handed by `Repository.transact`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from gcontext.git.message import Identity, Message
from gcontext.git.objects import Edits, Entry, FileChange, Snapshot

if TYPE_CHECKING:
    from gcontext.git.repository import Repository


class Transaction:
    """One attempt at a change to a ref, on the tip that it had when the attempt began."""

    def __init__(self, repository: "Repository", ref: str, lock: str, *, filtered: bool) -> None:
        self._filtered = filtered
        self._repository = repository
        self._ref = ref
        self._lock = lock
        self.base = repository.snapshot(repository.tip(ref))

    def commit(
        self,
        edits: Edits,
        message: Message,
        author: Identity,
        *,
        merging: str | None = None,
        saved: Collection[str] = (),
    ) -> str | None:
        """Commit `edits` and move the ref. Returns None when nothing changes.

        `merging` is a second parent. `saved` names the edits that were read from the checkout.
        """
        repository, base = self._repository, self.base
        tree = repository.objects.write_tree(base.tree, edits, filtered=self._filtered)
        if tree == base.tree and merging is None:
            return None
        commit = repository.objects.write_commit(tree, [id for id in (base.commit, merging) if id], message, author)
        after = Snapshot(repository.objects, commit, tree)
        changes = [FileChange(path, _file(base, path), _file(after, path)) for path in edits]
        changes = [change for change in changes if change.old != change.new]
        repository.move_ref(self._ref, base.commit, commit, lock=self._lock, changes=changes, saved=saved)
        self.base = after
        return commit

    def branch_off(self, ref: str, edits: Edits, message: Message, author: Identity) -> str:
        """Commit `edits` on a new branch that starts at this tip, which stays where it is."""
        objects = self._repository.objects
        parents = [self.base.commit] if self.base.commit else []
        commit = objects.write_commit(objects.write_tree(self.base.tree, edits), parents, message, author)
        self._repository.move_ref(ref, None, commit, lock=self._lock)
        return commit


def _file(snapshot: Snapshot, path: str) -> Entry | None:
    entry = snapshot.entry(path)
    return entry if entry and entry.kind != "folder" else None
