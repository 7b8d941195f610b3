"""Lines as CommonMark counts them. `str.splitlines` also breaks at form feeds and U+2028."""

import re
from itertools import compress, count
from operator import ne

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """Each line with its ending, so that joining them gives the text back."""
    return _LINE.findall(text)


def line_ending(text: str) -> str:
    """The ending that most of the text's lines have."""
    windows = text.count("\r\n")
    counts = {"\n": text.count("\n") - windows, "\r\n": windows, "\r": text.count("\r") - windows}
    return max(counts, key=counts.__getitem__)


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n")


def join_lines(lines: list[str], ending: str, *, final_ending: bool) -> str:
    """Join lines of which some may lack an ending, keeping a file that had no final newline without one."""
    ended = [line if line.endswith(("\n", "\r")) else line + ending for line in lines]
    if ended and not final_ending:
        ended[-1] = ended[-1].rstrip("\r\n")
    return "".join(ended)


def has_final_ending(text: str) -> bool:
    return not text or text.endswith(("\n", "\r"))


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines two texts have in common at the start, and then at the end."""
    shortest = min(len(old), len(new))
    head = next(compress(count(), map(ne, old, new)), shortest)
    return head, min(shortest - head, next(compress(count(), map(ne, reversed(old), reversed(new))), shortest))
