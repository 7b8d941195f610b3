"""What outliners and Obsidian's plugins add to CommonMark."""

import re
from collections.abc import Container

from gcontext.markdown.lines import is_blank

HEADING_BULLET = re.compile(r"([ \t]*)[-*+] (?=#{1,6} +\S)")
PROPERTY = re.compile(r"[ \t]+(?:[\w-]+::(?:\s|$)|(?:SCHEDULED|DEADLINE): <|:LOGBOOK:|CLOCK: \[|:END:)")
"""A line that Logseq keeps under a bullet, and doesn't show as its words."""

_HEADING = re.compile(r"#{1,6} ")
_PAGE_PROPERTY = re.compile(r"[ \t]*[\w-]+::(?:\s|$)")
_INDENTED_BULLET = re.compile(r"(\t+| {4,})[-*+](?:\s|$)")
_OPENS = re.compile(r" {0,3}(%%|<%|\$\$)")
_CLOSES = {"%%": "%%", "<%": "%>", "$$": "$$"}
_OPENS_WITHIN = re.compile(r"\s%%(?!.*%%)")
_CODE_SPAN = re.compile(r"`[^`]*`")
_BEGINS = re.compile(r" {0,3}%% (?:\w+: )?(?:begin|start)", re.IGNORECASE)
_ENDS = re.compile(r" {0,3}%% (?:\w+: )?end\b", re.IGNORECASE)
_DRAWING = re.compile(r"# (?:Excalidraw Data|Text Elements)\s*$")
_QUERY = re.compile(r" {0,3}(?:```+|~~~+) ?(?:dataview|dataviewjs|tasks|query|base|button|meta-bind\S*)\s*$")


def without_outlining(lines: list[str], first: int) -> list[str]:
    """An outliner writes a heading as a bullet, and indents what is under it, which CommonMark would take for code."""
    plain, indents = lines[:first], [""]
    under_heading, adjacent = True, False
    for line in lines[first:]:
        if is_blank(line):
            plain.append(line)
            adjacent = False
            continue
        while not line.startswith(indents[-1]):
            indents.pop()
        rest = line[len(indents[-1]) :]
        bullet = _INDENTED_BULLET.match(rest) if under_heading else None
        if bullet and (adjacent or bullet[1].startswith("\t")):
            indents.append(indents[-1] + bullet[1])
            rest = rest[bullet.end(1) :]
        if rest[1:3] == " #" and HEADING_BULLET.match(rest):
            rest = rest[2:]
        under_heading = bool(_HEADING.match(rest) or (under_heading and _PAGE_PROPERTY.match(rest)))
        adjacent = True
        plain.append(rest)
    return plain


def plugin_blocks(lines: list[str], first: int, code: Container[int]) -> list[range]:
    """The lines of `%%` comments, `$$` math, Templater scripts, lists between markers, and a drawing's data."""

    def end_of(start: int, closing: str) -> int | None:
        return next((number + 1 for number in range(start + 1, len(lines)) if closing in lines[number]), None)

    is_drawing = any(line.startswith("excalidraw-plugin:") for line in lines[:first])
    ends = [number for number, line in enumerate(lines) if _ENDS.match(line)]
    blocks: list[range] = []
    for start in range(first, len(lines)):
        if (blocks and start in blocks[-1]) or start in code:
            continue
        if is_drawing and _DRAWING.match(lines[start]):
            blocks.append(range(start, len(lines)))
        elif ends and ends[-1] > start and _BEGINS.match(lines[start]):
            blocks.append(range(start, next(end for end in ends if end > start) + 1))
        elif opening := _OPENS.match(lines[start]):
            closing = _CLOSES[opening[1]]
            _, closed, after = lines[start][opening.end() :].partition(closing)
            if not closed and ((end := end_of(start, closing)) or closing != "$$"):
                blocks.append(range(start, end or len(lines)))
            elif is_blank(after) and closing == "%%":
                blocks.append(range(start, start + 1))
        elif _leaves_a_comment_open(lines[start]) and (end := end_of(start, "%%")):
            blocks.append(range(start, end))
    return blocks


def _leaves_a_comment_open(line: str) -> bool:
    prose = _CODE_SPAN.sub("", line) if "%%" in line else ""
    return prose.count("%%") % 2 == 1 and bool(_OPENS_WITHIN.search(prose))


def is_content(line: str) -> bool:
    """Whether it opens one of `plugin_blocks` that is among the writer's own words, so that more may follow it."""
    return line.lstrip().startswith("$$")


def is_query(line: str) -> bool:
    """Whether it opens a fence in whose place a plugin shows something."""
    return bool(_QUERY.match(line))
