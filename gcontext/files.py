"""Small local files: atomic replacement, and caching that notices a change."""

import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

if sys.platform == "darwin":
    import fcntl

BINARY = getattr(os, "O_BINARY", 0)
"""For os.open, which on Windows otherwise translates line ends."""
_SHARING_RETRIES = 40 if sys.platform == "win32" else 0

T = TypeVar("T")
_Stamp = tuple[tuple[int, int, int] | None, ...]


def write_atomically(
    path: Path,
    data: bytes,
    *,
    mode: int = 0o600,
    durable: bool = True,
    scratch: Path | None = None,
    last_check: Callable[[], None] | None = None,
) -> None:
    """Replace `path` in one step. `scratch` holds the temporary file and must be on the same file system.

    `last_check` runs after the flush, which is the slow part, and can raise to leave `path` as it is.
    """
    temporary = (scratch or path.parent) / f".gcontext-{secrets.token_hex(6)}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                flush(file.fileno())
        replace(temporary, path, last_check)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def flush(descriptor: int) -> None:
    """Put a file on stable storage. On macOS, fsync leaves it in the drive's cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # network and some other file systems lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def replace(source: Path, target: Path, last_check: Callable[[], None] | None = None) -> None:
    def attempt() -> None:
        if last_check:
            last_check()
        os.replace(source, target)

    _once_closed(attempt)


def remove(path: Path) -> None:
    _once_closed(lambda: path.unlink(missing_ok=True))


def _once_closed(change: Callable[[], None]) -> None:
    """Windows refuses while anything has the file open, as a reader or a virus scanner does for a moment."""
    for retries in range(_SHARING_RETRIES, -1, -1):
        try:
            change()
            return
        except PermissionError:
            if not retries:
                raise
            time.sleep(0.05)


def read_json(path: Path) -> dict[str, Any]:
    """The object in a disposable state file; empty when the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def shipped(name: str) -> Path:
    """A folder that ships with gcontext: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parent / name


class Fresh(Generic[T]):
    """A value derived from files or folders, loaded again whenever one of them changes."""

    def __init__(self, paths: Sequence[Path], load: Callable[[], T]) -> None:
        self._paths = [str(path) for path in paths]
        self._load = load
        self._cached: tuple[_Stamp, T] | None = None

    def get(self) -> T:
        stamp = tuple(_stamp(path) for path in self._paths)
        cached = self._cached
        if cached and cached[0] == stamp:
            return cached[1]
        settled = all(part is None or _settled(part[0]) for part in stamp)
        value = self._load()
        self._cached = (stamp, value) if settled else None
        return value


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _settled(modified_ns: int) -> bool:
    """Within one tick of the file system's clock, a second change would leave the same time stamp."""
    tick_ns = 2_000_000_000 if modified_ns % 1_000_000_000 == 0 else 30_000_000
    return abs(time.time_ns() - modified_ns) > tick_ns
