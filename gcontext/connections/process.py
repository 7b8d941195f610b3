"""Running a command on the event loop, in a process group that never outlives the call."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread

from gcontext import replies
from gcontext.connections.output import Capture, fitted
from gcontext.connections.scrubbing import OutputScrubber

# A process that left the group may hold the pipes open for ever.
_DRAIN_SECONDS = 1.0


@dataclass(frozen=True)
class RunResult:
    """A negative `exit_code` is the signal that ended the process."""

    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool
    truncated: bool


class _Listener(asyncio.SubprocessProtocol):
    """Unlike `Process.wait`, a protocol hears of the exit while a child of the process still holds its pipes."""

    def __init__(self, scrubber: OutputScrubber) -> None:
        self.streams = {fd: Capture(scrubber, replies.ROOM) for fd in (1, 2)}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.streams[fd].add(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_process(
    command: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    seconds: float,
    scrubber: OutputScrubber,
    *,
    scratch: str = "",
) -> RunResult:
    """The whole group is killed when the command exits, times out or is cancelled.

    If this process dies first, the group is killed all the same, and the folder `scratch` is removed.
    """
    if sys.platform == "win32":
        raise NotImplementedError("Windows has no process groups, so `Connections` refuses to run scripts there")
    with anyio.CancelScope(shield=True):
        transport, listener = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Listener(scrubber),
            *command,
            stdin=subprocess.DEVNULL,
            cwd=folder,
            env=variables,
            start_new_session=True,
        )
    group = transport.get_pid()
    try:
        with _killed_if_we_die(group, scratch), anyio.move_on_after(seconds) as waiting:
            await listener.exited.wait()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        try:
            with anyio.move_on_after(_DRAIN_SECONDS, shield=True):
                await listener.drained.wait()
        finally:
            transport.close()
    out, err, truncated = await to_thread.run_sync(
        fitted, listener.streams[1], listener.streams[2], replies.ROOM, replies.json_size
    )
    code = transport.get_returncode()
    return RunResult(-signal.SIGKILL if code is None else code, out, err, waiting.cancelled_caught, truncated)


@contextmanager
def _killed_if_we_die(group: int, scratch: str) -> Iterator[None]:
    """A server that is killed can't clean up, but its end of a pipe closes, and a shell waiting on that can."""
    watch = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2"', "sh", str(group), scratch]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={"PATH": os.defpath}, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
