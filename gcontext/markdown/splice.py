"""Adding, replacing and removing bullets, leaving every other byte of the note as it was."""

import re
from collections.abc import Sequence

from gcontext.errors import InvalidArgument, clip
from gcontext.markdown.facts import Fact
from gcontext.markdown.lines import has_final_ending, is_blank, join_lines, line_ending
from gcontext.markdown.outline import Outline, Section, outline
from gcontext.names import fold

_HASHES = re.compile(r"(#{1,6}) +")
_INTERRUPTS = re.compile(r"(?:[-*+]|#{1,6}) +\S")
_PATH_SEPARATOR = " > "


def find_section(note: Outline, name: str) -> Section | None:
    """The section called `Risks`, `risks`, `## Risks` or `Plan > Risks`. An error if several are."""
    level, title = _split_heading(name)
    headed = note.sections[1:]
    matches = [section for section in headed if _plain(section.title) == _plain(title)]
    if not matches:
        wanted = [_plain(part) for part in title.split(_PATH_SEPARATOR)]
        matches = [section for section in headed if [_plain(part) for part in section.path[-len(wanted) :]] == wanted]
    if len(matches) > 1 and level:
        matches = [section for section in matches if section.level == level] or matches
    if len(matches) > 1:
        listed = "; ".join(
            f"'{clip(_PATH_SEPARATOR.join(section.path))}' (line {section.start + 1})" for section in matches[:10]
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
    if isinstance(section, str):
        at, heading = _new_heading(note, section)
        new = [heading, "", *(f"- {fact}" for fact in facts)]
        follows_list = False
    else:
        at = _content_end(note, section.body, section.end)
        last = next((bullet for bullet in reversed(section.bullets) if bullet.depth == 0), None)
        follows_list = last is not None and last.item_end == at and last.marker.strip() in "-*+"
        marker = f"{last.marker.rstrip()} " if last and follows_list else "- "
        new = [marker + fact for fact in facts]
    following = next((line for line in note.lines[at:] if not is_blank(line)), "")
    if following.startswith("  "):  # an indented heading or fence must not become part of the last bullet
        new[-1] = new[-1].removesuffix(facts[-1]) + "  " + facts[-1]
    if not follows_list and at > 0 and not is_blank(note.lines[at - 1]):
        new.insert(0, "")
    if at < len(note.lines) and not is_blank(note.lines[at]) and not _HASHES.match(note.lines[at]):
        new.append("")  # or the next line would be read as more words of the last bullet
    return _rejoin(text, [*note.lines[:at], *new, *note.lines[at:]])


def replace_bullets(text: str, stale: Sequence[Fact], facts: Sequence[str] = ()) -> str:
    """Remove the `stale` bullets, putting `facts` where the first of them stood."""
    note = outline(text)
    lines = list(note.lines)
    going = {line for bullet in stale for line in range(bullet.start, bullet.end)}
    listed = {line for bullet in note.bullets for line in range(bullet.start, bullet.item_end)}
    ordered = sorted(stale, reverse=True)
    for bullet in ordered:
        new = [f"{bullet.marker.rstrip()} {fact}" for fact in facts] if bullet is ordered[-1] else []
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


def _content_end(note: Outline, start: int, end: int) -> int:
    at = min(end, note.safe_end)
    while at > start and is_blank(note.lines[at - 1]):
        at -= 1
    return at


def _new_heading(note: Outline, name: str) -> tuple[int, str]:
    """Where a new section goes, and its heading line. `Plan > Risks` goes under Plan when there is such a section."""
    level, title = _split_heading(name)
    above, _, leaf = title.rpartition(_PATH_SEPARATOR)
    parent = find_section(note, above) if above else None
    if parent is None or parent.level == 6:
        return _content_end(
            note, note.sections[-1].body, len(note.lines)
        ), f"{'#' * (level or 2)} {section_title(name)}"
    last = parent
    for section in note.sections[note.sections.index(parent) + 1 :]:
        if section.level <= parent.level:
            break
        last = section
    return _content_end(note, last.body, last.end), f"{'#' * (parent.level + 1)} {section_title(leaf)}"


def _split_heading(name: str) -> tuple[int, str]:
    words = name.split()
    while words and not words[-1].strip("#"):  # closing hashes, unlike the one in C#
        words.pop()
    name = " ".join(words)
    hashes = _HASHES.match(name)
    return (len(hashes[1]), name[hashes.end() :]) if hashes else (0, name)


def _plain(title: str) -> str:
    return fold(title.strip("*_`: ").lstrip("#"))
