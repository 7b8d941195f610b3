"""Immutable git objects as plain values: reading trees, blobs and commits, and writing new ones."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, cast

import pygit2
from pygit2.enums import FileMode, SortMode

from gcontext.errors import InvalidPath
from gcontext.git.message import GCONTEXT, Identity, Message, one_line
from gcontext.memo import Memo
from gcontext.names import fold

Kind = Literal["file", "folder", "link", "submodule"]
_KINDS: dict[int, Kind] = {FileMode.TREE: "folder", FileMode.LINK: "link", FileMode.COMMIT: "submodule"}

_RECORD = re.compile(rb"[^\0]+\0.{20}", re.DOTALL)


class Entry(NamedTuple):
    name: str
    kind: Kind
    id: str
    mode: int


class FileChange(NamedTuple):
    """One path that differs between two trees. A side is None where the path has no file."""

    path: str
    old: Entry | None
    new: Entry | None


class Stored(NamedTuple):
    """Content that is already in the repository."""

    id: str
    mode: int = FileMode.BLOB

    @property
    def is_file(self) -> bool:
        return self.mode not in _KINDS


Edits = Mapping[str, bytes | Stored | None]
"""New content by path; None deletes."""


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    author: Identity
    time: int
    text: str

    @cached_property
    def message(self) -> Message:
        return Message.parse(self.text)


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _entry(item: pygit2.Object) -> Entry:
    return Entry(item.name or "", _KINDS.get(item.filemode, "file"), str(item.id), int(item.filemode))


def _parsed(record: bytes) -> Entry:
    octal, _, name = record[:-21].partition(b" ")
    mode = int(octal, 8)
    if mode not in _KINDS:  # early git recorded other permission bits too
        mode = 0o100755 if mode & 0o100 else 0o100644
    return Entry(name.decode(errors="surrogateescape"), _KINDS.get(mode, "file"), record[-20:].hex(), mode)


class Objects:
    def __init__(self, raw: pygit2.Repository) -> None:
        self._raw = raw
        self._commits: Memo[Commit] = Memo(2_000)

    def read_through(self, raw: pygit2.Repository) -> None:
        """Other threads may be part way through a call, so pass ids between libgit2 calls, and never its objects."""
        self._raw = raw

    def blob(self, blob: str) -> bytes:
        return self._raw.odb.read(blob)[1]  # going through a Blob would inflate and hash it twice

    def size(self, blob: str) -> int:
        return int(self._raw.odb.read_header(blob)[1])

    def exists(self, object_id: str) -> bool:
        return object_id in self._raw

    def entries(self, tree: str) -> list[Entry]:
        return [_parsed(record) for record in self._records(tree)]

    def entry(self, tree: str, path: str) -> Entry | None:
        try:
            return _entry(cast(pygit2.Tree, self._raw[tree])[path])
        except (KeyError, ValueError):
            return None

    def commit(self, commit: str) -> Commit:
        return self._commits.get(commit, lambda: _commit(self._raw[commit].peel(pygit2.Commit)))

    def walk(self, tips: Sequence[str], *, hide: Sequence[str] = (), first_parent: bool = False) -> Iterator[Commit]:
        """Commits reachable from `tips` and not from `hide`, children before parents."""
        walker = self._raw.walk(None, SortMode.TOPOLOGICAL)
        for tip in tips:
            walker.push(tip)
        for hidden in hide:
            walker.hide(hidden)
        if first_parent:
            walker.simplify_first_parent()
        return (_commit(commit) for commit in walker)

    def merge_base(self, one: str, other: str) -> str | None:
        base = self._raw.merge_base(one, other)
        return str(base) if base else None

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return ancestor == descendant or self._raw.descendant_of(descendant, ancestor)

    def diff(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[FileChange]:
        """What differs between two trees, skipping equal subtrees."""
        if old == new:
            return
        was, now = set(self._records(old)), set(self._records(new))
        before, after = ({entry.name: entry for entry in map(_parsed, side)} for side in (was - now, now - was))
        for name in sorted(before.keys() | after.keys()):
            sides = before.get(name), after.get(name)
            old_file, new_file = (side if side and side.kind != "folder" else None for side in sides)
            old_tree, new_tree = (side.id if side and side.kind == "folder" else None for side in sides)
            if old_file != new_file:
                yield FileChange(prefix + name, old_file, new_file)
            yield from self.diff(old_tree, new_tree, f"{prefix}{name}/")

    def write_tree(self, base: str | None, edits: Edits) -> str:
        """A tree like `base` with `edits` applied. Only the trees along the changed paths are rebuilt."""
        return _written(lambda: self._build(base, edits).write())

    def write_commit(self, tree: str, parents: Sequence[str], message: Message, author: Identity) -> str:
        signatures = _signature(author), _signature(GCONTEXT)
        return _written(lambda: self._raw.create_commit(None, *signatures, message.render(), tree, list(parents)))

    def _records(self, tree: str | None) -> list[bytes]:
        """A tree's entries as git stores them. In a large folder, an object for each would cost several times more."""
        return _RECORD.findall(self._raw.odb.read(tree)[1]) if tree else []

    def _build(self, base: str | None, edits: Edits) -> pygit2.TreeBuilder:
        builder = self._raw.TreeBuilder() if base is None else self._raw.TreeBuilder(base)
        below: dict[str, dict[str, bytes | Stored | None]] = {}
        for path, content in edits.items():
            name, _, rest = path.partition("/")
            present = builder.get(name)
            if rest:
                below.setdefault(name, {})[rest] = content
            elif content is None:
                if present is not None:
                    builder.remove(name)
            elif isinstance(content, Stored):
                builder.insert(name, content.id, content.mode)
            else:
                executable = present is not None and present.filemode == FileMode.BLOB_EXECUTABLE
                mode = FileMode.BLOB_EXECUTABLE if executable else FileMode.BLOB
                builder.insert(name, self._raw.create_blob(content), mode)
        for name, inner_edits in below.items():
            present = builder.get(name)
            if present is not None and present.filemode != FileMode.TREE:
                if all(content is None for content in inner_edits.values()):
                    continue
                raise InvalidPath(f"{name} is a file or link, not a folder", "Choose another path.")
            inner = self._build(None if present is None else str(present.id), inner_edits)
            if len(inner):
                builder.insert(name, inner.write(), FileMode.TREE)
            elif present is not None:
                builder.remove(name)
        return builder


def _written(write: Callable[[], pygit2.Oid]) -> str:
    """A repack removes emptied object folders, which can pull one out from under a write. Repeating is harmless."""
    for _ in range(4):
        with suppress(pygit2.GitError, OSError):
            return str(write())
    return str(write())


def _commit(commit: pygit2.Commit) -> Commit:
    author = commit.author
    return Commit(
        id=str(commit.id),
        tree=str(commit.tree_id),
        parents=tuple(str(parent) for parent in commit.parent_ids),
        author=Identity(author.raw_name.decode(errors="replace"), author.raw_email.decode(errors="replace")),
        time=author.time,
        text=commit.raw_message.decode(errors="replace"),
    )


def _signature(identity: Identity) -> pygit2.Signature:
    name, email = (one_line(re.sub("[<>]", " ", part)).strip(" .,:;\"'\\") for part in (identity.name, identity.email))
    return pygit2.Signature(name or "unknown", email or "unknown@gcontext.invalid")


class Snapshot:
    """The files of one commit. `commit` is None for a branch that has no commit yet."""

    def __init__(self, objects: Objects, commit: str | None, tree: str | None) -> None:
        self.objects = objects
        self.commit = commit
        self.tree = tree

    def entry(self, path: str) -> Entry | None:
        if self.tree is None:
            return None
        return self.objects.entry(self.tree, path) if path else Entry("", "folder", self.tree, FileMode.TREE)

    def read(self, path: str) -> bytes | None:
        """A regular file's bytes. Links are never followed."""
        entry = self.entry(path)
        return self.objects.blob(entry.id) if entry and entry.kind == "file" else None

    def children(self, folder: str = "") -> list[Entry]:
        entry = self.entry(folder)
        return self.objects.entries(entry.id) if entry and entry.kind == "folder" else []

    def files(self, folder: str = "") -> Iterator[tuple[str, Entry]]:
        """Path and entry of every regular file at or below `folder`."""
        for entry in self.children(folder):
            path = f"{folder}/{entry.name}" if folder else entry.name
            if entry.kind == "folder":
                yield from self.files(path)
            elif entry.kind == "file":
                yield path, entry

    def spell(self, path: str) -> str:
        """`path` with each part spelled like the existing entry that it would collide with on macOS or Windows."""
        if self.entry(path):
            return path
        folder, _, name = path.rpartition("/")
        folder = self.spell(folder) if folder else ""
        prefix = f"{folder}/" if folder else ""
        if not self.entry(prefix + name):
            wanted = fold(name)
            name = next((entry.name for entry in self.children(folder) if fold(entry.name) == wanted), name)
        return prefix + name

    def changes_since(self, earlier: "Snapshot") -> list[FileChange]:
        return list(self.objects.diff(earlier.tree, self.tree))
