"""A part of a note that is cut out, to be pasted into another."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gcontext.markdown.facts import Fact, fact_key
from gcontext.markdown.lines import has_final_ending, is_blank, join_lines, line_ending, split_lines
from gcontext.markdown.outline import Outline, Section, outline
from gcontext.markdown.splice import PATH_SEPARATOR, add_lines, find_section, replace_bullets
from gcontext.names import slug

_BLOCK_ID = re.compile(r"(?:^|\s)(\^[A-Za-z0-9-]+)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class MovedPart:
    """`parts` has text under the name of the section that it goes to. `headings` are those that leave with it.

    It `is_whole` if it was cut by the note's title, and leaves nothing but front matter.
    """

    parts: tuple[tuple[str, str], ...]
    headings: frozenset[str] = frozenset()
    is_whole: bool = False

    def has_anchor(self, anchor: str) -> bool:
        if anchor.startswith("^"):
            return any(anchor in _BLOCK_ID.findall(text) for _, text in self.parts)
        return bool(anchor) and slug(anchor.rpartition("#")[2]) in self.headings

    def changed(self, change: Callable[[str], str]) -> "MovedPart":
        return replace(self, parts=tuple((name, change(text)) for name, text in self.parts))

    def pasted_into(self, text: str) -> str:
        """A section of the same name is added to, and doesn't get a bullet that it has already."""
        for name, part in self.parts:
            section = find_section(outline(text), name)
            present = {fact_key(bullet.text) for bullet in section.bullets} if section else set()
            known = [
                bullet
                for bullet in outline(part).bullets
                if bullet.depth == 0 and bullet.item_end == bullet.end and fact_key(bullet.text) in present
            ]
            lines = _trimmed(split_lines(replace_bullets(part, known)))
            if lines or not section:
                text = add_lines(text, section or name, [line.rstrip("\r\n") for line in lines])
        return text


def cut_section(text: str, section: Section) -> tuple[str, MovedPart]:
    """With its subsections. Cutting the title takes the whole note, whose sections then keep their level."""
    note = outline(text)
    family = note.family(section)
    is_title = section.level == 1 and len(family) == len(note.sections) - 1
    parts = []
    for member in family:
        path = member.path[1:] or member.path if is_title else member.path[len(section.path) - 1 :]
        body = _dedented(_trimmed(note.lines[member.body : note.own_end(member)]))
        if body or not (is_title and member is section):
            parts.append((PATH_SEPARATOR.join(path), body))
    going = {line for member in family for line in range(member.start, note.own_end(member))}
    is_whole = is_title and all(
        line in going or is_blank(note.lines[line]) for line in range(note.sections[0].start, len(note.lines))
    )
    return _without(note, going), MovedPart(tuple(parts), frozenset(slug(member.title) for member in family), is_whole)


def cut_facts(text: str, facts: Sequence[Fact], default_section: str) -> tuple[str, MovedPart]:
    """With their sub-points. Each goes to a section with the name of the one that it is in."""
    note = outline(text)
    going: set[int] = set()
    parts: dict[str, str] = {}
    for fact in sorted(facts):
        if fact.start not in going:
            going.update(range(fact.start, fact.item_end))
            name = fact.section if note.section_of(fact.start).level > 1 else default_section
            words = _dedented(note.lines[fact.start : fact.item_end]).rstrip("\r\n")
            parts[name] = parts.get(name, "") + (f"{words}\n" if fact.is_bullet else f"\n{words}\n\n")
    return _without(note, going), MovedPart(tuple(parts.items()))


def _without(note: Outline, going: set[int]) -> str:
    """A gap that the cut leaves is closed."""
    text, kept, after_cut = "".join(note.lines), list[str](), False
    for number, line in enumerate(note.lines):
        if number in going or (after_cut and is_blank(line) and (not kept or is_blank(kept[-1]))):
            after_cut = True
        else:
            kept.append(line)
            after_cut = False
    while after_cut and kept and is_blank(kept[-1]):
        kept.pop()
    return join_lines(kept, line_ending(text), final_ending=has_final_ending(text))


def _trimmed(lines: list[str]) -> list[str]:
    filled = [number for number, line in enumerate(lines) if not is_blank(line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _dedented(lines: list[str]) -> str:
    """An indented list comes to the margin."""
    indent = re.match(r"[ \t]*(?=[-*+] |\d+[.)] )", lines[0]) if lines else None
    return "".join(line.removeprefix(indent[0] if indent else "") for line in lines)
