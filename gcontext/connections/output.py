"""A process's output in bounded memory: its start, and its end, where a traceback is.

Nothing is scrubbed piece by piece. Each end is kept with a margin longer than any secret and is scrubbed whole,
so neither a read boundary nor a cut can split a secret and let a part of it through.
"""

from collections.abc import Callable

from gcontext import replies
from gcontext.connections.scrubbing import OutputScrubber

_CUT = "\n[... output cut ...]\n"
_LONGEST_CHARACTER = 4


class Capture:
    def __init__(self, scrubber: OutputScrubber, limit: int) -> None:
        self._scrub = scrubber
        self._head_chars = limit + scrubber.reach
        self._tail_chars = limit // 4 + scrubber.reach
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        """Each end has room for more characters than it will show, so where they meet is never shown after a gap."""
        free = _LONGEST_CHARACTER * (self._head_chars + 1) - len(self._head)
        self._head += data[:free]
        self._tail += data[free:]
        del self._tail[: -_LONGEST_CHARACTER * (self._tail_chars + 1)]

    def scrubbed(self) -> tuple[str, bool]:
        """The text, and whether its middle is missing."""
        text = (self._head + self._tail).decode(errors="replace")
        if len(text) <= self._head_chars + self._tail_chars:
            return self._scrub(text), False
        head, tail, margin = text[: self._head_chars], text[-self._tail_chars :], self._scrub.reach
        return self._scrub(head, end=len(head) - margin) + _CUT + self._scrub(tail, start=margin), True


def fitted(stdout: Capture, stderr: Capture, limit: int, size: Callable[[str], int] = len) -> tuple[str, str, bool]:
    """Both streams within one limit, and whether anything was cut. Each may use what the other leaves."""
    (out, out_cut), (err, err_cut) = stdout.scrubbed(), stderr.scrubbed()
    shown_err = _fit(err, max(limit // 4, limit - size(out)), size)
    shown_out = _fit(out, limit - size(shown_err), size)
    return shown_out, shown_err, out_cut or err_cut or (shown_out, shown_err) != (out, err)


def _fit(text: str, room: int, size: Callable[[str], int]) -> str:
    if size(text) <= room:
        return text
    head, cut_already, tail = text.partition(_CUT)
    end = replies.tail(tail if cut_already else text, room // 4, size)
    return replies.head(head, room - size(_CUT + end), size) + _CUT + end
