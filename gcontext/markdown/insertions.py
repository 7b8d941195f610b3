"""Whole bullets that one version of a note has more than another, found and cut out without parsing the note."""

import re
from bisect import bisect_left

_BULLETS = re.compile(rb"(?:- [^\r\n\0]+\r?\n)+")
_NOTHING_HANGS_ON = re.compile(rb"- |(?:\r?\n)*(?:#|\Z)")


def inserted_bullets(before: bytes, after: bytes) -> bytes | None:
    """The lines, if one run of bullets is all that `after` adds and it takes nothing away."""
    same = bisect_left(range(len(before)), True, key=lambda last: not after.startswith(before[: last + 1]))
    start = before.rfind(b"\n", 0, same) + 1
    end = start + len(after) - len(before)
    is_whole = _BULLETS.fullmatch(after, start, end) and _NOTHING_HANGS_ON.match(after, end)
    return after[start:end] if is_whole and after[end:] == before[start:] else None


def cut_out(note: bytes, bullets: bytes) -> bytes | None:
    """None unless the note has those lines once, with no sub-point or text under them."""
    start = note.find(b"\n" + bullets) + 1
    end = start + len(bullets)
    is_alone = start and note.find(b"\n" + bullets, start) < 0 and _NOTHING_HANGS_ON.match(note, end)
    return note[:start] + note[end:] if is_alone else None
