"""A kernel lock that covers threads too. It dies with its process, so it never needs repair."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gcontext.errors import Busy

WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.001


class Lock:
    """Re-entrant within a thread."""

    def __init__(self, path: Path) -> None:
        from filelock import FileLock  # it loads asyncio, and most commands only read

        self._name = path.stem
        self._threads = threading.RLock()
        self._file = FileLock(path, mode=0o600, thread_local=False)
        self._next_in_line = FileLock(f"{path}.next", mode=0o600, thread_local=False)

    @contextmanager
    def held(self, timeout: float = WAIT_SECONDS) -> Iterator[None]:
        if not self._threads.acquire(timeout=timeout):
            raise self._busy(timeout)
        with ExitStack() as releases:
            releases.callback(self._threads.release)
            if not self._file.is_locked:
                self._take_from_other_processes(timeout)
                releases.callback(self._file.release)
            yield

    def _take_from_other_processes(self, timeout: float) -> None:
        """Whoever is next holds a second lock meanwhile, or a busy process would always get back in first."""
        deadline = time.monotonic() + timeout
        try:
            with self._next_in_line.acquire(timeout, _POLL_SECONDS):
                self._file.acquire(max(0, deadline - time.monotonic()), _POLL_SECONDS)
        except TimeoutError:
            raise self._busy(timeout) from None

    def _busy(self, timeout: float) -> Busy:
        return Busy(f"another writer held the {self._name} lock for more than {timeout:g} s", "Try again shortly.")
