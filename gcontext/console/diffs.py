"""A unified diff as rows to show."""

import re
from difflib import SequenceMatcher, unified_diff
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# These could make a reviewer see other words than would be stored.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_PIECE = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+ ?|. ?")
_ALIKE, _COMPARED_PIECES, _COMPARED_LINES, _LOOK_AHEAD = 0.5, 600, 500, 3


class Row(NamedTuple):
    """A file's `fate` is new, deleted or moved, and then `former` is its old path.

    `pieces` is a reworded line, cut into what stays and what changes by turns.
    """

    kind: Literal["file", "gap", "same", "added", "removed"]
    text: str = ""
    line: int | None = None
    fate: str = ""
    former: str = ""
    pieces: tuple[str, ...] = ()


def diff_rows(diff: str) -> list[Row]:
    """Lines are counted off against each hunk's header, so that a note's own `+++` or `@@` stays a line of text."""
    rows: list[Row] = []
    old = new = old_left = new_left = 0
    before = ""
    for line in diff.split("\n"):
        if old_left > 0 or new_left > 0:
            mark, text = line[:1], _INVISIBLE.sub("\ufffd", line[1:])
            if mark == "\\":
                continue
            rows.append(
                Row("removed", text, old) if mark == "-" else Row("added" if mark == "+" else "same", text, new)
            )
            old, old_left = (old, old_left) if mark == "+" else (old + 1, old_left - 1)
            new, new_left = (new, new_left) if mark == "-" else (new + 1, new_left - 1)
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            rows += [Row("gap")] if rows and rows[-1].kind != "file" else []
        elif line.startswith("--- "):
            before = line[4:]
        elif line.startswith("+++ "):
            rows.append(_file_row(before, line[4:]))
    return _with_changed_words(rows)


def moves_first(rows: list[Row]) -> list[Row]:
    """Or a move would lie somewhere among the links that it mends."""
    starts = [at for at, row in enumerate(rows) if row.kind == "file" or not at]
    files = [rows[start:end] for start, end in pairwise([*starts, len(rows)])]
    return [row for file in sorted(files, key=lambda file: file[0].fate != "moved") for row in file]


def rows_between(before: str, after: str) -> list[Row]:
    return diff_rows("\n".join(unified_diff(before.split("\n"), after.split("\n"), "a/", "b/", n=2, lineterm="")))[1:]


def _file_row(before: str, after: str) -> Row:
    if after == "/dev/null":
        return Row("file", before[2:], fate="deleted")
    if before == "/dev/null":
        return Row("file", after[2:], fate="new")
    return (
        Row("file", after[2:]) if before[2:] == after[2:] else Row("file", after[2:], fate="moved", former=before[2:])
    )


def _with_changed_words(rows: list[Row]) -> list[Row]:
    """Each removed line is compared with the next few added ones of its stretch."""
    compared = 0
    for is_changed, stretch in groupby(range(len(rows)), lambda at: rows[at].kind in ("added", "removed")):
        places = [at for at in stretch if is_changed and rows[at].text.strip()]
        added = [at for at in places if rows[at].kind == "added"]
        for old in (at for at in places if rows[at].kind == "removed"):
            for position, new in enumerate(added[:_LOOK_AHEAD] if compared < _COMPARED_LINES else ()):
                compared += 1
                if sides := reworded(rows[old].text, rows[new].text):
                    rows[old], rows[new] = rows[old]._replace(pieces=sides[0]), rows[new]._replace(pieces=sides[1])
                    del added[: position + 1]
                    break
    return rows


def reworded(old: str, new: str) -> list[tuple[str, ...]]:
    """The `pieces` of each. Empty for lines that have too little in common."""
    sides = _PIECE.findall(old), _PIECE.findall(new)
    if max(map(len, sides)) > _COMPARED_PIECES:
        return []
    before, after = ([piece.strip() for piece in side] for side in sides)
    matcher = SequenceMatcher(None, before, after)
    if matcher.quick_ratio() < _ALIKE or matcher.ratio() < _ALIKE:
        return []
    cut = []
    for index, side in enumerate(sides):
        pieces, position = [""], 0
        for block in matcher.get_matching_blocks():
            changed, same = "".join(side[position : block[index]]), side[block[index] : block[index] + block.size]
            pieces += [words := changed.rstrip(), changed[len(words) :] + "".join(same)]
            position = block[index] + block.size
        cut.append(tuple(pieces))
    return cut
