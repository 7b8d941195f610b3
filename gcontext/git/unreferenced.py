"""Objects between their writing and the ref move that makes them reachable, when `git gc --prune=now` deletes them."""

import hashlib
import os
import socket
import struct
import sys
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import pygit2

from gcontext.files import replace, write_atomically
from gcontext.git.command import FLUSHED, run_git

_ATTEMPTS = 4
_MOST_KEPT = 5_000
_GC_SECONDS = 12 * 3_600  # after which git itself takes gc.pid for a leftover


class _Written(threading.local):
    def __init__(self) -> None:
        self.objects: dict[str, tuple[int, bytes]] = {}


class Unreferenced:
    """A copy of what each thread has written and not yet made safe."""

    def __init__(self, common_dir: Path, scratch: Path) -> None:
        self._scratch = scratch
        self._common_dir = common_dir
        self._written = _Written()

    def add(self, object_id: str, kind: int, data: bytes) -> None:
        objects = self._written.objects
        objects[object_id] = kind, data
        if len(objects) > _MOST_KEPT:
            del objects[next(iter(objects))]

    def forget(self) -> None:
        self._written.objects = {}

    def restore(self, odb: pygit2.Odb) -> None:
        for object_id, (kind, data) in self._written.objects.items():
            if not os.path.exists(f"{self._common_dir}/objects/{object_id[:2]}/{object_id[2:]}"):
                _write(odb, kind, data)

    def secure(self, odb: pygit2.Odb) -> None:
        """Call once the ref has moved. A gc that starts later sees the ref, and one that has ended did its harm.

        One that is running may have listed these objects for deletion, but only as loose ones or in older packs.
        """
        try:
            if self._written.objects and self._is_collecting():
                self._add_pack()
        finally:
            self.restore(odb)

    def _add_pack(self) -> None:
        """It is made elsewhere, since a gc also deletes the temporary files in git's own folders."""
        data = self._as_pack()
        pack, packs = self._scratch / f"pack-{data[-20:].hex()}.pack", self._common_dir / "objects" / "pack"
        write_atomically(pack, data, mode=0o644)
        run_git(self._common_dir, *FLUSHED, "-c", "pack.writeReverseIndex=false", "index-pack", str(pack))
        packs.mkdir(exist_ok=True)
        for file in (pack, pack.with_suffix(".idx")):  # an index without its pack would be cleared away
            replace(file, packs / file.name)

    def _is_collecting(self) -> bool:
        try:
            return time.time() - os.stat(f"{self._common_dir}/gc.pid").st_mtime < _GC_SECONDS and self._gc_lives()
        except (FileNotFoundError, ProcessLookupError):
            return False

    def _gc_lives(self) -> bool:
        pid, _, host = (self._common_dir / "gc.pid").read_text(errors="replace").partition(" ")
        if sys.platform != "win32" and pid.isdigit() and host.strip() == socket.gethostname():
            with suppress(PermissionError):
                os.kill(int(pid), 0)
        return True

    def _as_pack(self) -> bytes:
        objects = self._written.objects.values()
        pack = bytearray(b"PACK" + struct.pack(">II", 2, len(objects)))
        for kind, data in objects:
            byte, size = kind << 4 | len(data) & 15, len(data) >> 4
            while size:
                pack.append(byte | 0x80)
                byte, size = size & 0x7F, size >> 7
            pack += bytes([byte]) + zlib.compress(data, 1)
        return bytes(pack) + hashlib.sha1(pack, usedforsecurity=False).digest()


def _write(odb: pygit2.Odb, kind: int, data: bytes) -> None:
    """Does nothing if a pack has it. A gc also deletes temporary files and emptied folders, from under this write."""
    for _ in range(_ATTEMPTS):
        with suppress(OSError, pygit2.GitError):
            odb.write(kind, data)
            return
    odb.write(kind, data)
