"""Which commits put each line in a note, and which took it out. A disposable file that holds hashes, and no text.

Commits are numbered parents first and read newest first, so recent lines are dated at once in any long history.
"""

import logging
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

logger = logging.getLogger(__name__)

WHOLE_NOTE = 0
"""The key of a note's creation, which stands for all its lines. An import then costs one row a note."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS commits (seq INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB UNIQUE, unread INTEGER DEFAULT 1);
CREATE INDEX IF NOT EXISTS unread ON commits (seq) WHERE unread;
CREATE TABLE IF NOT EXISTS arrivals (
    path TEXT, key INTEGER, seq INTEGER, how INTEGER, was INTEGER, PRIMARY KEY (path, key, seq)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS cuts (key INTEGER, seq INTEGER, path TEXT, PRIMARY KEY (key, seq, path)) WITHOUT ROWID;
"""
_NEARBY_COMMITS = 1_000


class How(IntEnum):
    WRITTEN = 0
    AMENDED = 1
    """A person added it to an agent's commit."""
    RELINKED = 2
    """Only a link in it changed, as a note moved."""


class Arrival(NamedTuple):
    """`was` is the key that a relinked line had before."""

    path: str
    key: int
    how: How = How.WRITTEN
    was: int | None = None


class LineStore:
    """Not for sharing between threads. Other processes may have the same file open."""

    def __init__(self, file: Path | None) -> None:
        """With no `file`, it is kept in memory."""
        self._database = database = sqlite3.connect(
            file or ":memory:", isolation_level=None, timeout=10, check_same_thread=False
        )
        self.close = weakref.finalize(self, database.close)
        database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {_SCHEMA}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def get(self, name: str) -> str | None:
        row = self._database.execute("SELECT value FROM state WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set(self, name: str, value: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", [name, value])

    def clear(self) -> None:
        for table in ("commits", "arrivals", "cuts"):
            self._database.execute(f"DELETE FROM {table}")

    def add_commits(self, commits: Iterable[str]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO commits (id) VALUES (?)", _ids(commits))

    def drop_commits(self, commits: Iterable[str]) -> None:
        """Their rows stay, and no longer count: a number is never given twice."""
        self._database.executemany("DELETE FROM commits WHERE id = ?", _ids(commits))

    def seq(self, commit: str) -> int | None:
        row = self._database.execute("SELECT seq FROM commits WHERE id = ?", [bytes.fromhex(commit)]).fetchone()
        return row[0] if row else None

    def next_unread(self) -> tuple[int, str] | None:
        row = self._database.execute("SELECT seq, id FROM commits WHERE unread ORDER BY seq DESC LIMIT 1").fetchone()
        return (row[0], row[1].hex()) if row else None

    def count_unread(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM commits WHERE unread").fetchone()[0])

    def record(
        self, seq: int, commits: Sequence[str], arrivals: Iterable[Arrival], cuts: Iterable[tuple[str, int]]
    ) -> None:
        """What one event did. `commits` are all those that it stands for."""
        self._database.executemany(
            "INSERT OR REPLACE INTO arrivals VALUES (?, ?, ?, ?, ?)",
            ((path, key, seq, int(how), was) for path, key, how, was in arrivals),
        )
        self._database.executemany(
            "INSERT OR REPLACE INTO cuts VALUES (?, ?, ?)", ((key, seq, path) for path, key in cuts)
        )
        self._database.executemany("UPDATE commits SET unread = 0 WHERE id = ?", _ids(commits))

    def arrival(self, path: str, key: int, until: int) -> tuple[int, str, Arrival] | None:
        """The last commit, up to the number `until`, that put a line in a note."""
        row = self._database.execute(
            "SELECT seq, id, how, was FROM arrivals JOIN commits USING (seq) WHERE path = ? AND key IN (?, ?) "
            "AND seq <= ? ORDER BY seq DESC, key = ? LIMIT 1",
            [path, key, WHOLE_NOTE, until, WHOLE_NOTE],
        ).fetchone()
        return (row[0], row[1].hex(), Arrival(path, key, How(row[2]), row[3])) if row else None

    def cuts(self, key: int, seq: int, but: str) -> Iterator[tuple[int, str, str]]:
        """The commits around `seq` that took a line out of a note other than `but`, nearest first, with that note."""
        rows = self._database.execute(
            "SELECT seq, id, path FROM cuts JOIN commits USING (seq) WHERE key = ?1 AND path != ?4 "
            "AND seq BETWEEN ?2 - ?3 AND ?2 + ?3 ORDER BY abs(seq - ?2), substr(path, -length(?5)) != ?5, path",
            [key, seq, _NEARBY_COMMITS, but, but.rpartition("/")[2]],
        ).fetchall()
        return ((row[0], row[1].hex(), row[2]) for row in rows)


def _ids(commits: Iterable[str]) -> Iterator[tuple[bytes]]:
    return ((bytes.fromhex(commit),) for commit in commits)


def replacement(file: Path, error: sqlite3.Error) -> LineStore:
    """A store in place of one that failed: a new file if that was damaged, else one in memory."""
    logger.warning("The index of dates and authors is being made again: %s", error)
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
        with suppress(OSError, sqlite3.Error):
            for suffix in ("", "-wal", "-shm"):
                Path(f"{file}{suffix}").unlink(missing_ok=True)
            return LineStore(file)
    return LineStore(None)
