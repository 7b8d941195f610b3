"""Where the dedup keys, urgent events and kinds are in a context's sealed segments.

It is a disposable file per context, so that a look-up neither scans history after a restart nor holds memory.
It is written once per segment, checked against the branch on every use, and rebuilt on any doubt.
"""

import hashlib
import sqlite3
from bisect import bisect_right
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from gcontext.ledger import layout
from gcontext.ledger.timeline import Timeline

_SCHEMA = (
    "CREATE TABLE segments (first INTEGER PRIMARY KEY, blob TEXT)",
    "CREATE TABLE keys (digest INTEGER, seq INTEGER, PRIMARY KEY (digest, seq)) WITHOUT ROWID",
    "CREATE TABLE kinds (digest INTEGER, first INTEGER, PRIMARY KEY (digest, first)) WITHOUT ROWID",
    "CREATE TABLE urgent (seq INTEGER PRIMARY KEY, producer INTEGER)",
)
_TABLES = ("segments", "keys", "kinds", "urgent")


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


class DedupIndex:
    """Another process may have indexed past a reader's timeline, so every query stops at that timeline's tail."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "ledger-index-1"

    def with_keys(self, timeline: Timeline, keys: Collection[str]) -> list[int]:
        """The seqs of the sealed events that may have one of these dedup keys."""
        query = f"SELECT seq FROM keys WHERE seq < ? AND digest IN ({_listed(keys)}) ORDER BY seq"
        return self._ask(timeline, query, [timeline.tail.first])

    def with_kinds(self, timeline: Timeline, kinds: Collection[str]) -> set[int]:
        """The first seqs of the sealed segments that may have one of these kinds."""
        query = f"SELECT first FROM kinds WHERE first < ? AND digest IN ({_listed(kinds)})"
        return set(self._ask(timeline, query, [timeline.tail.first]))

    def urgent(self, timeline: Timeline) -> list[int]:
        """The seqs of the sealed events that are urgent."""
        return self._ask(timeline, "SELECT seq FROM urgent WHERE seq < ? ORDER BY seq", [timeline.tail.first])

    def count_urgent(self, timeline: Timeline, since: int, until: int, not_by: str | None) -> int:
        query = "SELECT count(*) FROM urgent WHERE seq > ? AND seq <= ? AND producer IS NOT ?"
        values = [since, min(until, timeline.tail.first - 1), _digest(not_by) if not_by else None]
        return sum(self._ask(timeline, query, values))

    def forget(self, context_id: str) -> None:
        for suffix in ("", "-journal"):
            (self._folder / f"{context_id}{suffix}").unlink(missing_ok=True)

    def _ask(self, timeline: Timeline, query: str, values: Sequence[object]) -> list[int]:
        if not timeline.sealed:
            return []
        try:
            return _answer(self._folder / timeline.context.id, timeline, query, values)
        except sqlite3.Error as error:
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                    self.forget(timeline.context.id)
        try:
            return _answer(self._folder / timeline.context.id, timeline, query, values)
        except sqlite3.Error:  # a full or read-only disk makes the look-up slow, not wrong
            return _answer(":memory:", timeline, query, values)


def _listed(texts: Collection[str]) -> str:
    return ",".join(str(_digest(text)) for text in texts)


def _answer(file: Path | str, timeline: Timeline, query: str, values: Sequence[object]) -> list[int]:
    with closing(sqlite3.connect(file, isolation_level=None, timeout=10)) as database:
        database.execute("BEGIN")
        if not _is_current(database, timeline):
            database.execute("ROLLBACK")
            database.execute("BEGIN IMMEDIATE")
            _catch_up(database, timeline)
        answer = [row[0] for row in database.execute(query, values)]
        database.execute("COMMIT")
        return answer


def _blob(timeline: Timeline, first: int) -> str | None:
    entry = timeline.snapshot.entry(layout.segment_path(first))
    return entry.id if entry else None


def _last_indexed(database: sqlite3.Connection, timeline: Timeline) -> Any:
    query = "SELECT first, blob FROM segments WHERE first <= ? ORDER BY first DESC LIMIT 1"
    return database.execute(query, [timeline.sealed[-1]]).fetchone()


def _is_current(database: sqlite3.Connection, timeline: Timeline) -> bool:
    last = timeline.sealed[-1]
    try:
        return bool(_last_indexed(database, timeline) == (last, _blob(timeline, last)))
    except sqlite3.OperationalError:  # a new file has no tables
        return False


def _catch_up(database: sqlite3.Connection, timeline: Timeline) -> None:
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        for statement in _SCHEMA:
            database.execute(statement)
    done, blob = _last_indexed(database, timeline) or (0, None)
    if not done or blob != _blob(timeline, done):  # someone rewrote the branch
        done = 0
        for table in _TABLES:
            database.execute(f"DELETE FROM {table}")
    for first in timeline.sealed[bisect_right(timeline.sealed, done) :]:
        marks = timeline.segment(first).marks
        rows: tuple[Sequence[tuple[object, object]], ...] = (
            [(first, _blob(timeline, first))],
            [(_digest(mark.dedup_key), mark.seq) for mark in marks if mark.dedup_key],
            [(_digest(kind), first) for kind in {mark.kind for mark in marks}],
            [(mark.seq, _digest(mark.producer_id)) for mark in marks if mark.urgent],
        )
        for table, new in zip(_TABLES, rows, strict=True):
            database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", new)
