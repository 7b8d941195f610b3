"""The intent of a ref move, recorded before it starts, so that the next writer can finish it after a crash."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gcontext.files import BINARY, flush

if sys.platform == "linux":
    _flush_data = os.fdatasync
else:
    _flush_data = flush

_RECORD_BYTES = 512
_ABSENT = "-"


@dataclass(frozen=True)
class Intent:
    ref: str
    old: str | None
    new: str | None
    checkout: bool


class Journal:
    """One record of fixed size, overwritten in place. Only the holder of the matching lock may touch it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def begin(self, intent: Intent) -> None:
        fields = intent.ref, intent.old or _ABSENT, intent.new or _ABSENT, str(int(intent.checkout))
        # After a power cut a stale checkout could pass for a hand edit, so that intent has to be on disk.
        # On macOS the same flush puts the new objects on disk before the ref that will name them.
        self._write(" ".join(fields), durable=intent.checkout or sys.platform == "darwin")

    def settle(self) -> None:
        """libgit2 only calls fsync. On macOS, one full flush after that empties the drive's cache of it all."""
        if sys.platform == "darwin":
            descriptor = os.open(self._path, os.O_WRONLY)
            try:
                flush(descriptor)
            finally:
                os.close(descriptor)

    def end(self) -> None:
        self._write("", durable=False)

    def pending(self) -> Intent | None:
        try:
            ref, old, new, checkout = self._path.read_bytes().decode().split()
        except (FileNotFoundError, ValueError):
            return None
        return Intent(ref, None if old == _ABSENT else old, None if new == _ABSENT else new, checkout == "1")

    def clear_ref_locks(self, intent: Intent, common_dir: Path) -> None:
        """Remove the lock files that the interrupted move left, and no others."""
        candidates = [common_dir / f"{intent.ref}.lock"]
        if intent.new is None:
            candidates.append(common_dir / "packed-refs.lock")
        for lock in candidates:
            with suppress(FileNotFoundError):
                if self._is_ours(lock, intent):
                    lock.unlink()

    def _is_ours(self, lock: Path, intent: Intent) -> bool:
        content = lock.read_bytes().strip()
        if content and intent.new:
            return content == intent.new.encode()
        # A lock without our commit id is ours if it was made along with the intent and its maker has gone:
        # a live git holds such a lock for milliseconds.
        made = lock.stat().st_mtime
        if not -0.1 <= made - self._path.stat().st_mtime <= 10:
            return False
        time.sleep(min(1.0, max(0.0, made + 1.0 - time.time())))
        return lock.stat().st_mtime == made

    def _write(self, record: str, *, durable: bool) -> None:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | BINARY, 0o600)
        try:
            os.write(descriptor, record.encode().ljust(_RECORD_BYTES))
            if durable:
                _flush_data(descriptor)
        finally:
            os.close(descriptor)
