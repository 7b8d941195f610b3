"""Events without a dedup_key whose push got no answer, remembered so that a retry isn't stored a second time."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

from gcontext.files import json_bytes, read_json, write_atomically
from gcontext.ledger.model import Draft

_RETRY_SECONDS = 3_600


class Doubts:
    """Of one context, for the holder of its lock. Each is the seq that the event would have, and when that was."""

    def __init__(self, state_dir: Path, context_id: str) -> None:
        self._file = state_dir / f"in-doubt-{context_id}.json"
        self._open = {mark: row for mark, row in read_json(self._file).items() if time.time() - row[1] < _RETRY_SECONDS}

    def seq_of(self, draft: Draft) -> int | None:
        return int(row[0]) if self._open and (row := self._open.get(_mark(draft))) else None

    def add(self, sent: Iterable[tuple[int, Draft]]) -> None:
        self._open |= {_mark(draft): [seq, time.time()] for seq, draft in sent if not draft.dedup_keys}
        self._save()

    def settle(self, answered: Iterable[Draft]) -> None:
        if self._open:
            marks = set(map(_mark, answered))
            self._open = {mark: row for mark, row in self._open.items() if mark not in marks}
            self._save()

    def _save(self) -> None:
        if self._open:
            write_atomically(self._file, json_bytes(self._open))
        else:
            self._file.unlink(missing_ok=True)


def _mark(draft: Draft) -> str:
    return hashlib.sha256(draft.body.encode()).hexdigest()
