"""git's index, as libgit2 reads and writes it."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pygit2
from pygit2.enums import FileMode

from gcontext.git.objects import Entry


class StagingIndex(pygit2.Index):
    def __del__(self) -> None:
        with suppress(AttributeError):  # pygit2's destructor fails noisily for an index that could not be opened
            super().__del__()


class EntryWithStat(pygit2.IndexEntry):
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
            place = (0, 0) if sys.platform == "win32" else (status.st_dev, status.st_ino)  # as git has it there
            native.dev, native.ino, native.uid, native.gid, native.file_size = (
                value & 0xFFFFFFFF for value in (*place, status.st_uid, status.st_gid, status.st_size)
            )
        return native, keep_alive


def _split_time(nanoseconds: int) -> tuple[int, int]:
    seconds, rest = divmod(nanoseconds, 1_000_000_000)
    return seconds & 0x7FFFFFFF, rest


def staged_id(index: pygit2.Index, path: str) -> str | None:
    try:
        return str(index[path].id)
    except KeyError:
        return None


def is_corrupt(file: Path) -> bool:
    """As against one that is only in a format that libgit2 lacks. With index.skipHash, the checksum is zeros."""
    data = file.read_bytes()
    checksum = hashlib.sha1(data[:-20], usedforsecurity=False).digest()
    return len(data) < 32 or not data.startswith(b"DIRC") or data[-20:] not in (checksum, bytes(20))
