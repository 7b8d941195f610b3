"""Adding, replacing and removing bullets, leaving every other byte of the note as it was."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gcontext.errors import InvalidArgument, clip
from gcontext.markdown.dialects import HEADING_BULLET, PROPERTY, is_content, is_query
from gcontext.markdown.facts import BLOCK_ID, Fact
from gcontext.markdown.lines import has_final_ending, is_blank, join_lines, line_ending
from gcontext.markdown.outline import Outline, Section, outline
from gcontext.names import fold

_HASHES = re.compile(r"(#{1,6}) +")
_INTERRUPTS = re.compile(r"(?:[-*+]|#{1,6}) +\S")
# A rule, a list's block id, or the definition of a link or footnote.
_CLOSING = re.compile(r"(?:(?:\*\*\*+|---+|___+|\^[A-Za-z0-9-]+)\s*$|\[[^\]]+\]: )")
PATH_SEPARATOR = " > "


def find_section(note: Outline, name: str) -> Section | None:
    """The section called `Risks`, `risks`, `## Risks` or `Plan > Risks`. An error if several are."""
    level, title = _split_heading(name)
    headed = note.sections[1:]
    matches = [section for section in headed if _plain(section.title) == _plain(title)]
    if not matches:
        wanted = [_plain(part) for part in title.split(PATH_SEPARATOR)]
        matches = [section for section in headed if [_plain(part) for part in section.path[-len(wanted) :]] == wanted]
    if len(matches) > 1 and level:
        matches = [section for section in matches if section.level == level] or matches
    if len(matches) > 1:
        listed = "; ".join(
            f"'{clip(PATH_SEPARATOR.join(section.path))}' (line {section.start + 1})" for section in matches[:10]
        )
        raise InvalidArgument(
            f"the section '{clip(title)}' matches {len(matches)} headings: {listed}",
            "Pass the full name of one as `section`, or choose another section.",
        )
    return matches[0] if matches else None


def section_title(name: str) -> str:
    """The heading that a section called `name` gets when it is created."""
    return _split_heading(name)[1]


def add_bullets(text: str, section: Section | str, facts: Sequence[str]) -> str:
    """Append `facts`, already in bullet form, to a section of `text`, or to a new one of the given name."""
    note = outline(text)
    spot = _spot(note, section)
    new = [spot.marker + fact for fact in facts]
    following = next((line for line in note.lines[spot.at :] if not is_blank(line)), "")
    # An indented heading or fence must not become part of the last bullet.
    if following.startswith("  ") and not HEADING_BULLET.match(following) and not spot.is_outlined:
        new[-1] = f"{spot.marker}  {facts[-1]}"
    return _inserted(text, spot, new)


def add_lines(text: str, section: Section | str, lines: Sequence[str]) -> str:
    """As `add_bullets`, for any Markdown, in lines without their endings."""
    spot = _spot(outline(text), section)
    if not (lines and lines[0].startswith(("- ", "* ", "+ "))):
        return _inserted(text, spot._replace(follows_list=False), list(lines))
    indent = spot.marker.rstrip()[:-1]
    return _inserted(text, spot, [line and indent + line for line in lines])


class _Spot(NamedTuple):
    """Where a section's new bullets go, after `heading` if it is new, and how they are written."""

    at: int
    marker: str = "- "
    follows_list: bool = False
    is_outlined: bool = False
    heading: str | None = None


def _spot(note: Outline, section: Section | str) -> _Spot:
    if isinstance(section, str):
        at, heading = _new_heading(note, section)
        return _Spot(at, heading=heading)
    queries = [block for block in note.code if is_query(note.lines[block.start])]
    at, indent = _content_end(note, section, queries), note.indent_of(section)
    last = next((bullet for bullet in reversed(section.bullets) if bullet.depth == 0 and bullet.start < at), None)
    if last and last.marker.strip() in "-*+":
        foreign = {line for block in (*note.plugins, *queries) for line in block}
        after = (note.lines[line] for line in range(last.item_end, at) if line not in foreign)
        if all(is_blank(line) or _CLOSING.match(line) for line in after):
            return _Spot(min(last.item_end, at), f"{last.marker.rstrip()} ", True, indent is not None)
    return _Spot(at) if indent is None else _Spot(at, f"{indent}\t- ", True, True)


def _inserted(text: str, spot: _Spot, new: list[str]) -> str:
    lines, at = outline(text).lines, spot.at
    if spot.heading:
        new = [spot.heading, "", *new] if new else [spot.heading]
    if not spot.follows_list and at > 0 and not is_blank(lines[at - 1]):
        new.insert(0, "")
    below = lines[at] if at < len(lines) else ""
    if not (is_blank(below) or _HASHES.match(below) or HEADING_BULLET.match(below)):
        # Or the next line would be read as more words of the last bullet.
        new += [] if spot.is_outlined and below.lstrip().startswith(("-", "*", "+")) else [""]
    return _rejoin(text, [*lines[:at], *new, *lines[at:]])


def replace_bullets(text: str, stale: Sequence[Fact], facts: Sequence[str] = ()) -> str:
    """Remove the `stale` bullets, putting `facts` where the first of them stood."""
    note = outline(text)
    lines = list(note.lines)
    going = {line for bullet in stale for line in range(bullet.start, bullet.end)}
    listed = {line for bullet in note.bullets for line in range(bullet.start, bullet.item_end)}
    ordered = sorted(stale, reverse=True)
    for bullet in ordered:
        new = [f"{bullet.marker.rstrip()} {fact}" for fact in facts] if bullet is ordered[-1] else []
        if new:  # the block keeps its id, which others may refer to
            if (block_id := BLOCK_ID.search(bullet.text)) and not any(map(BLOCK_ID.search, facts)):
                new[0] += block_id[0]
            new[1:1] = filter(PROPERTY.match, note.lines[bullet.start + 1 : bullet.end])
        below = range(bullet.end, bullet.item_end)
        if not new and any(line not in going and not is_blank(note.lines[line]) for line in below):
            raise InvalidArgument(
                f"'{clip(bullet.text)}' has sub-points or text under it that would lose their parent",
                "Replace the bullet with a new fact, or list its sub-points in `replaces` too.",
            )
        above = bullet.start - 1
        if (
            not new
            and above >= 0
            and above not in listed
            and _would_join(lines[above], "".join(lines[bullet.end : bullet.end + 1]))
        ):
            new = [""]
        lines[bullet.start : bullet.end] = new
    return _rejoin(text, lines)


def _would_join(above: str, below: str) -> bool:
    """Whether the line after a removed bullet, such as `2. x` or `---`, would become part of the text before it."""
    return not (is_blank(above) or is_blank(below) or _HASHES.match(above) or _INTERRUPTS.match(below))


def _rejoin(original: str, lines: list[str]) -> str:
    return join_lines(lines, line_ending(original), final_ending=has_final_ending(original))


def _content_end(note: Outline, section: Section, queries: Sequence[range] = ()) -> int:
    """Before the empty lines, plugins' blocks and `queries` that end it."""
    at = min(note.own_end(section), note.safe_end)
    blocks = (block for block in (*note.plugins, *queries) if not is_content(note.lines[block.start]))
    starts = {line: block.start for block in blocks if block.start >= section.body for line in block}
    while at > section.body and (at - 1 in starts or is_blank(note.lines[at - 1])):
        at = starts.get(at - 1, at - 1)
    return at


def _new_heading(note: Outline, name: str) -> tuple[int, str]:
    """Where a new section goes, and its heading line. `Plan > Risks` goes under Plan when there is such a section."""
    level, title = _split_heading(name)
    above, _, leaf = title.rpartition(PATH_SEPARATOR)
    parent = find_section(note, above) if above else None
    if parent is None or parent.level == 6:
        last = note.sections[-1]
        at = _content_end(note, last) if note.indent_of(last) is None else min(last.end, note.safe_end)
        return at, f"{'#' * (level or 2)} {section_title(name)}"
    return _content_end(note, note.family(parent)[-1]), f"{'#' * (parent.level + 1)} {section_title(leaf)}"


def _split_heading(name: str) -> tuple[int, str]:
    words = name.split()
    while words and not words[-1].strip("#"):  # closing hashes, unlike the one in C#
        words.pop()
    name = " ".join(words)
    hashes = _HASHES.match(name)
    return (len(hashes[1]), name[hashes.end() :]) if hashes else (0, name)


def _plain(title: str) -> str:
    return fold(title.strip("*_`: ").lstrip("#"))
