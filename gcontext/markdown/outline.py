"""A note's sections and bullets, by line number. CommonMark decides which is which, once `dialects` is done."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from gcontext.markdown.dialects import HEADING_BULLET, PROPERTY, is_content, plugin_blocks, without_outlining
from gcontext.markdown.facts import Fact
from gcontext.markdown.header import header_end
from gcontext.markdown.lines import is_blank, split_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKER = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|(?=[\r\n])|$)")
# A bullet at the margin whose words can't open or close any other block.
_PLAIN_BULLET = re.compile(r"- (?:(?:\*\*?|__?|`|\[\[|\[[ x]\] |[\"(])?[^\W\d_]|\d+[^\d.)>])[^>]*")
_STAND_IN = "- x\n"
_OPAQUE = "<!-- -->\n"
_MAY_BE_OUTLINED = re.compile(r"^(?:[-*+] #|\t+[-*+]| {4,}[-*+])", re.MULTILINE)


@dataclass
class Section:
    """A heading and what follows it up to the next heading. The text before any heading is a section of level 0."""

    level: int
    path: tuple[str, ...]
    start: int
    body: int
    end: int = 0
    bullets: list[Fact] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.path[-1] if self.path else ""


@dataclass(frozen=True)
class Outline:
    """`safe_end` is the last place where a line is read as Markdown: before a fence or comment that never closes.

    `code` has the lines of code blocks, and `plugins` those of the blocks that belong to a plugin.
    """

    lines: list[str]
    sections: list[Section]
    safe_end: int
    code: list[range]
    plugins: list[range]

    @property
    def bullets(self) -> list[Fact]:
        return [bullet for section in self.sections for bullet in section.bullets]

    @property
    def facts(self) -> list[Fact]:
        """The bullets and each line of prose, in order. Headings and front matter say nothing by themselves."""
        found = self.bullets
        in_bullets = {line for bullet in found for line in range(bullet.start, bullet.end)}
        found += [
            Fact(line, line + 1, line + 1, 0, "", self.lines[line].strip(), section.title)
            for section in self.sections
            for line in range(section.body, section.end)
            if line not in in_bullets
        ]
        return sorted(fact for fact in found if fact.text)

    def section_of(self, line: int) -> Section:
        return next((section for section in reversed(self.sections) if section.start <= line), self.sections[0])

    def family(self, section: Section) -> list[Section]:
        """A section and its subsections."""
        later = (other for other in self.sections if other.start > section.start)
        return [section, *takewhile(lambda other: other.level > section.level, later)]

    def indent_of(self, section: Section) -> str | None:
        """The indent of a heading that is an outliner's bullet."""
        bullet = HEADING_BULLET.match(self.lines[section.start]) if section.level else None
        return bullet[1] if bullet else None

    def own_end(self, section: Section) -> int:
        """Where a section ends, less an outliner's next bullet beside its heading, or a plugin's block at the foot."""
        end, indent = section.end, self.indent_of(section)
        if indent is not None:
            inside = f"{indent} ", f"{indent}\t", "\r", "\n"
            return next((line for line in range(section.body, end) if not self.lines[line].startswith(inside)), end)
        for block in reversed(self.plugins) if section is self.sections[-1] else ():
            is_last = block.start >= section.body and all(map(is_blank, self.lines[block.stop : end]))
            if is_last and not is_content(self.lines[block.start]):
                end = block.start
        return end


class _Blocks(NamedTuple):
    headings: list[tuple[int, int, int, str]]  # start, end, level, title
    items: list[tuple[int, int, int, int]]  # start, end of its own words, end of the item, depth
    code: list[tuple[int, int]]
    unclosed: int | None


@lru_cache(maxsize=2)
def outline(text: str) -> Outline:
    """The steps of one write each ask for the same text, and share the result. Don't change it."""
    lines = split_lines(text)
    first = len(split_lines(text[: header_end(text)]))
    plain = without_outlining(lines, first) if _MAY_BE_OUTLINED.search(text) else lines
    skeleton, origin = _skeleton(plain, first)
    blocks = _parse(skeleton + "\n")
    code = [range(origin[start], origin[end]) for start, end in blocks.code]
    has_plugins = any(mark in text for mark in ("%%", "<%", "$$", "excalidraw-plugin:"))
    plugins = plugin_blocks(lines, first, {line for block in code for line in block}) if has_plugins else []
    if plugins:
        opaque = {line for block in plugins for line in block}
        skeleton, origin = _skeleton([_OPAQUE if at in opaque else line for at, line in enumerate(plain)], first)
        blocks = _parse(skeleton + "\n")

    sections = [Section(0, (), first, first)]
    parents: list[Section] = []
    for start, end, level, title in blocks.headings:
        while parents and parents[-1].level >= level:
            parents.pop()
        sections[-1].end = origin[start]
        sections.append(Section(level, (*(parents[-1].path if parents else ()), title), origin[start], origin[end]))
        parents.append(sections[-1])
    sections[-1].end = len(lines)

    position = 0
    for start, own_end, item_end, depth in blocks.items:
        while sections[position].end <= origin[start]:
            position += 1
        bullets, title = sections[position].bullets, sections[position].title
        if origin[start + 1] - origin[start] > 1:
            run = range(origin[start], origin[start + 1])
            parted = ((line, *lines[line].partition("- ")) for line in run)
            bullets += [
                Fact(at, at + 1, at + 1, 0, lead + dash, words.strip(), title) for at, lead, dash, words in parted
            ]
        elif bullet := _bullet(lines, origin[start], origin[own_end], origin[item_end], depth, title):
            bullets.append(bullet)
    return Outline(lines, sections, len(lines) if blocks.unclosed is None else origin[blocks.unclosed], code, plugins)


def _skeleton(lines: list[str], first: int) -> tuple[str, list[int]]:
    """The body with each run of plain bullets cut down to two, and the line that each kept line came from.

    The lines left out can't change how the rest is parsed. A long list then costs no more than a short one,
    and adding to a list leaves the skeleton, and so the cached parse, the same.
    """
    plain = [bool(_PLAIN_BULLET.fullmatch(line)) for line in lines] + [False]
    kept, origin = [], []
    for number in range(first, len(lines)):
        if not plain[number]:
            kept.append(lines[number].rstrip("\r\n") + "\n")
        elif number == first or not (plain[number - 1] and plain[number + 1]):
            kept.append(_STAND_IN)
        else:
            continue
        origin.append(number)
    return "".join(kept), [*origin, *[len(lines)] * 4]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import, and most reads need no outline

    return MarkdownIt("commonmark").disable(["inline", "text_join"])


@lru_cache(maxsize=8)
def _parse(body: str) -> _Blocks:
    # A heading after the end shows whether the last block swallows whatever follows it.
    count = body.count("\n")
    tokens = _parser().parse(body + "# end\n")
    headings: list[tuple[int, int, int, str]] = []
    items: list[tuple[int, int, int, int]] = []
    code: list[tuple[int, int]] = []
    closed, last_block = False, 0
    for position, token in enumerate(tokens):
        if token.map is None:
            continue
        start, end = token.map
        if token.level == 0:
            last_block = start
        if token.type == "heading_open" and token.level == 0:
            closed = start >= count
            if not closed:
                headings.append((start, end, int(token.tag[1]), " ".join(tokens[position + 1].content.split())))
        elif token.type in ("fence", "code_block"):
            code.append((start, end))
        elif token.type == "list_item_open":
            inner = tokens[position + 1]
            own_end = inner.map[1] if inner.type == "paragraph_open" and inner.map else start + 1
            if not (items and items[-1][0] == start):  # `- - x` is one line, so it counts once
                items.append((start, own_end, end, token.level // 2))
    return _Blocks(headings, items, code, None if closed else last_block)


def _bullet(lines: list[str], start: int, end: int, item_end: int, depth: int, section: str) -> Fact | None:
    marker = _MARKER.match(lines[start])
    if marker is None:  # inside a block quote, which is someone's prose
        return None
    while item_end > end and is_blank(lines[item_end - 1]):
        item_end -= 1
    words = [lines[start][marker.end() :], *(line for line in lines[start + 1 : end] if not PROPERTY.match(line))]
    return Fact(start, end, item_end, depth, marker[0], " ".join(part.strip() for part in words).strip(), section)


def bullet_changes(old: str, new: str) -> tuple[list[Fact], list[Fact]]:
    """The bullets that `new` adds to a section, and those that it takes out of one."""
    before, after = outline(old).bullets, outline(new).bullets
    was, now = ({(fact.section, fact.text) for fact in side} for side in (before, after))
    return [fact for fact in after if (fact.section, fact.text) not in was], [
        fact for fact in before if (fact.section, fact.text) not in now
    ]
