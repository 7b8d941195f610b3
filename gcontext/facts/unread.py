"""A long note is served in pages. Sending back only some of them must not drop the others."""

import re

from gcontext import limits, replies
from gcontext.errors import InvalidArgument

_MORE = re.compile(r"\r?\n\[More follows: call read_context_file with (?:at=\w+ and )?offset=(\d{1,9})\]")
_SAMPLE = 60


def with_unread(path: str, served: str, sent: str) -> str:
    """`sent`, with the rest of `served` in place of the line that says that more follows."""
    marks = [mark for mark in _MORE.finditer(sent) if mark[0] not in served]
    if not marks:
        _check_end(path, served, sent)
        return sent
    *earlier, last = marks
    head, rest, tail = sent[: last.start()], served[int(last[1]) :], sent[last.end() :]
    for mark in earlier:  # pages that were joined as they came
        head = head.replace(mark[0], "")
    ends = rest[:_SAMPLE].strip(), rest[-_SAMPLE:].strip()
    if any(end and end in tail for end in ends):
        return head + tail
    return head + rest + tail.removeprefix("\n" if rest.endswith("\n") else "")


def _check_end(path: str, served: str, sent: str) -> None:
    """Refuse text that follows a note of several pages for a good way, and then stops."""
    if replies.json_size(served) < limits.REPLY_BYTES * 0.75:
        return
    lines, kept = served.splitlines(keepends=True), sent.splitlines(keepends=True)
    room: dict[str, list[int]] = {}
    for number in reversed(range(len(kept))):
        room.setdefault(kept[number].strip(), []).append(number)
    reached = sent_to = 0
    for number, line in enumerate(lines):
        places = room.get(line.strip())
        if places and sum(char.isalnum() for char in line) > 3:
            reached, sent_to = number + 1, places.pop() + 1
    rest, ending = "".join(lines[reached:]).strip(), "".join(kept[sent_to:]).strip()
    begun, whole = ending.partition("\n")[0].rstrip(), rest.partition("\n")[0].rstrip()
    is_cut = len(ending) < len(rest) * 0.9 or (begun and begun != whole and whole.startswith(begun))
    if is_cut and replies.json_size(sent) > limits.REPLY_BYTES * 0.25:
        raise InvalidArgument(
            f"the content stops short of the end of {path}, which takes more than one page to read",
            "Send all of its pages, or use edit_note, which can also remove text.",
        )
