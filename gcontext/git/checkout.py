"""Keeps a work tree and its index in step with the branch, without ever overwriting a person's edit."""

import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pygit2
from pygit2.enums import FileMode

from gcontext.errors import Busy, InvalidPath
from gcontext.files import write_atomically
from gcontext.git.objects import Entry, FileChange, Objects, blob_id

Reconcile = Callable[[bytes, bytes, bytes], bytes | None]
"""Merges base, the person's version and ours; None when they conflict."""

_CLAIM = b"index.lock held by gcontext\n"
_INDEX_WAIT_SECONDS = 2.0
_UPDATE_ATTEMPTS = 3
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class CheckoutBusy(Busy):
    """The change can't land without disturbing what a person is doing in the work tree."""


class _SavedMeanwhileError(Exception):
    pass


class _Index(pygit2.Index):
    def __del__(self) -> None:
        with suppress(AttributeError):  # pygit2's destructor fails noisily for an index that could not be opened
            super().__del__()


class _EntryWithStat(pygit2.IndexEntry):
    """pygit2 leaves an entry's stat data at zero, which git's plumbing reports as a modified file."""

    def __init__(self, path: str, entry: Entry, status: os.stat_result | None) -> None:
        super().__init__(path, pygit2.Oid(hex=entry.id), FileMode(entry.mode))
        self._status = status

    def _to_c(self) -> tuple[Any, Any]:
        native: Any
        native, keep_alive = super()._to_c()
        if status := self._status:
            native.ctime.seconds, native.ctime.nanoseconds = _split_time(status.st_ctime_ns)
            native.mtime.seconds, native.mtime.nanoseconds = _split_time(status.st_mtime_ns)
            native.dev, native.ino, native.uid, native.gid, native.file_size = (
                value & 0xFFFFFFFF
                for value in (status.st_dev, status.st_ino, status.st_uid, status.st_gid, status.st_size)
            )
        return native, keep_alive


def _split_time(nanoseconds: int) -> tuple[int, int]:
    seconds, rest = divmod(nanoseconds, 1_000_000_000)
    return seconds & 0x7FFFFFFF, rest


class Checkout:
    """One work tree. Its methods that write expect the caller to hold the vault's lock."""

    def __init__(self, root: Path, git_dir: Path, scratch: Path, objects: Objects) -> None:
        self.root = root
        self.git_dir = git_dir
        self._scratch = scratch
        self._objects = objects
        self._index_lock = git_dir / "index.lock"

    def holds(self, ref: str) -> bool:
        """Whether `ref` is checked out here, which includes being rebased here."""
        for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
            with suppress(OSError):
                head = (self.git_dir / name).read_bytes().decode(errors="replace").strip().removeprefix("ref: ")
                if head.startswith("refs/"):
                    return head == ref
        return False

    def operation(self) -> str | None:
        """The merge, rebase or the like that a person has under way."""
        return next((name for marker, name in _OPERATIONS.items() if os.path.exists(f"{self.git_dir}/{marker}")), None)

    def read(self, path: str) -> bytes | None:
        """A working file as git would store it. None for what is missing or not a regular file."""
        data = self._read_raw(path)
        return data.replace(b"\r\n", b"\n") if data and self._converts_line_ends(path, data) else data

    def matches(self, path: str, entry: Entry | None) -> bool:
        """Whether the work tree has exactly `entry` at `path`."""
        target = self.root / path
        if entry is None:
            return not os.path.lexists(target)
        if entry.kind == "link":
            return target.is_symlink() and blob_id(os.fsencode(os.readlink(target))) == entry.id
        if entry.kind == "submodule":
            return target.is_dir()
        data = self._read_raw(path)
        return data is not None and (blob_id(data) == entry.id or blob_id(self.read(path) or b"") == entry.id)

    def is_clean(self, path: str, entry: Entry | None) -> bool:
        """Whether `path` is as `entry` has it, both on disk and staged."""
        staged = _staged(_Index(self.git_dir / "index"), path)
        return staged == (entry.id if entry else None) and self.matches(path, entry)

    @contextmanager
    def locked_index(self) -> Iterator[pygit2.Index]:
        """Hold git's own index lock, so that no git command overlaps ours, and give a private copy of the index."""
        self._claim_index()
        try:
            draft = self._scratch / "index"
            for leftover in (draft, self._scratch / "index.lock"):
                leftover.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                _link_or_copy(self.git_dir / "index", draft)
            yield _Index(draft)
        finally:
            self._index_lock.unlink(missing_ok=True)

    def release_abandoned_index(self) -> None:
        with suppress(FileNotFoundError):
            if self._index_lock.stat().st_size == len(_CLAIM) and self._index_lock.read_bytes() == _CLAIM:
                self._index_lock.unlink()

    def check(self, index: pygit2.Index, changes: Sequence[FileChange]) -> None:
        """Refuse unless each path is, both staged and on disk, as it was before the change or will be after it."""
        if operation := self.operation():
            raise CheckoutBusy(f"a {operation} is under way in the checkout", f"Finish or abort the {operation}.")
        removed = {change.path for change in changes if change.new is None}
        for path, old, new in changes:
            self._check_parents(path, removed)
            if old is None and new and new.kind != "link" and (self.root / path).is_symlink():
                raise InvalidPath(f"{path} is a symbolic link", "Choose a path that is a real file in the vault.")
            staged_is_known = _staged(index, path) in (old.id if old else None, new.id if new else None)
            on_disk_is_known = self.matches(path, old) or self.matches(path, new) or self._empties(path, removed)
            if not (staged_is_known and on_disk_is_known):
                raise CheckoutBusy(f"{path} has uncommitted edits", "Commit or discard them, then try again.")

    def _empties(self, path: str, removed: set[str]) -> bool:
        """Whether `path` is a folder that goes away with the `removed` files, making room for a file of its name."""
        inside = [file for file in (self.root / path).rglob("*") if file.is_symlink() or not file.is_dir()]
        return bool(inside) and all(file.relative_to(self.root).as_posix() in removed for file in inside)

    def apply(
        self,
        index: pygit2.Index,
        changes: Sequence[FileChange],
        reconcile: Reconcile | None,
        saved: Collection[str] = (),
    ) -> None:
        """Bring files and index to the new side of `changes`. Safe to repeat after an interruption.

        The `saved` paths were committed from this work tree, so whatever their files hold now is newer.
        """
        for change in sorted(changes, key=lambda change: change.new is not None):
            path, old, new = change
            in_step = self.matches(path, new) if path in saved else self._update_file(change, reconcile)
            staged = _staged(index, path)
            if staged not in (old.id if old else None, new.id if new else None):
                continue
            if new:
                index.add(_EntryWithStat(path, new, os.lstat(self.root / path) if in_step else None))
            elif staged:
                index.remove(path)
        index.write()
        os.replace(self._scratch / "index", self.git_dir / "index")

    def _update_file(self, change: FileChange, reconcile: Reconcile | None) -> bool:
        """Whether the file now has exactly the new side of `change`."""
        for _ in range(_UPDATE_ATTEMPTS):
            with suppress(_SavedMeanwhileError):
                return self._replace(change, reconcile)
        return False

    def _replace(self, change: FileChange, reconcile: Reconcile | None) -> bool:
        path, old, new = change
        present = self._read_raw(path)
        if self.matches(path, new):
            return True
        if self.matches(path, old) or self._is_cut_short(present, change):
            self._put(path, new, self._objects.blob(new.id) if new and new.kind != "submodule" else b"", present)
            return True
        # The person saved between our check and now. Without our lines, their next commit would revert us.
        theirs = self.read(path)
        if reconcile and theirs is not None and new and new.kind == "file":
            merged = reconcile(self._objects.blob(old.id) if old else b"", theirs, self._objects.blob(new.id))
            if merged is not None:
                self._put(path, new, merged, present)
        return False

    def _is_cut_short(self, present: bytes | None, change: FileChange) -> bool:
        """Format 1 appended in place, so its last crash may have left part of a bullet."""
        _, old, new = change
        if not (present and old and new and old.kind == new.kind == "file"):
            return False
        return present.startswith(self._objects.blob(old.id)) and self._objects.blob(new.id).startswith(present)

    def _put(self, path: str, entry: Entry | None, data: bytes, present: bytes | None) -> None:
        target = self.root / path
        if entry is None:
            with suppress(IsADirectoryError, PermissionError):  # a submodule's folder stays, as it does with git
                target.unlink()
            with suppress(OSError):
                for folder in Path(path).parents[:-1]:
                    (self.root / folder).rmdir()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind == "submodule":
            target.mkdir(exist_ok=True)
        elif entry.kind == "link":
            target.unlink(missing_ok=True)
            target.symlink_to(os.fsdecode(data))
        else:
            self._write_file(path, data, present, executable=entry.mode == FileMode.BLOB_EXECUTABLE)

    def _write_file(self, path: str, data: bytes, present: bytes | None, *, executable: bool) -> None:
        def require_unchanged() -> None:
            if self._read_raw(path) != present:
                raise _SavedMeanwhileError

        target = self.root / path
        if present and self._converts_line_ends(path, present):
            data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        mode = 0o666 if present is None else stat.S_IMODE(target.stat().st_mode) & ~0o111
        mode |= (mode & 0o444) >> 2 if executable else 0
        try:
            write_atomically(target, data, mode=mode, scratch=self._scratch, last_check=require_unchanged)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            write_atomically(target, data, mode=mode, last_check=require_unchanged)
        if present is not None:
            target.chmod(mode)

    def _read_raw(self, path: str) -> bytes | None:
        target = f"{self.root}/{path}"
        try:
            if not stat.S_ISREG(os.lstat(target).st_mode):
                return None
            with open(target, "rb") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    @cached_property
    def _filters(self) -> pygit2.Repository:
        return pygit2.Repository(str(self.root))

    def _converts_line_ends(self, path: str, data: bytes) -> bool:
        """Whether autocrlf or an attribute makes git store this CRLF file with LF."""
        if b"\r\n" not in data:
            return False
        try:
            return str(self._filters.hashfile(path)) == blob_id(data.replace(b"\r\n", b"\n"))
        except (pygit2.GitError, OSError, KeyError):
            return False

    def _check_parents(self, path: str, removed: set[str]) -> None:
        folder = path
        while folder := folder.rpartition("/")[0]:
            with suppress(FileNotFoundError, NotADirectoryError):
                if folder not in removed and not stat.S_ISDIR(os.lstat(f"{self.root}/{folder}").st_mode):
                    raise InvalidPath(f"{folder} is a link or a file, not a folder", "Choose a real folder.")

    def _claim_index(self) -> None:
        # A hard link makes the lock appear with its content in one step, so recovery can always tell it is ours.
        claim = self._scratch / "claim"
        if not claim.exists():
            write_atomically(claim, _CLAIM)
        deadline = time.monotonic() + _INDEX_WAIT_SECONDS
        while True:
            try:
                return _link_or_copy(claim, self._index_lock)
            except FileExistsError:
                self.release_abandoned_index()
                if time.monotonic() > deadline:
                    raise CheckoutBusy(
                        "another git command holds index.lock",
                        "Let it finish. If none is running, delete index.lock in the git directory.",
                    ) from None
                time.sleep(0.01)


def _staged(index: pygit2.Index, path: str) -> str | None:
    try:
        return str(index[path].id)
    except KeyError:
        return None


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except (FileExistsError, FileNotFoundError):
        raise
    except OSError:  # a file system without hard links
        with source.open("rb") as reader, target.open("xb") as writer:
            shutil.copyfileobj(reader, writer)
        shutil.copystat(source, target)
