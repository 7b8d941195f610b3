"""A note's text as it is read: its pages, and the parts of it that a link can name."""

import re
import unicodedata
from bisect import bisect_right
from functools import cached_property

from markdown_it.token import Token

from gcontext.console import obsidian
from gcontext.markdown.header import header_end
from gcontext.markdown.outline import outline
from gcontext.names import fold

PAGE_CHARS = 60_000
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(\[[^\[\]\n]{1,200}\]):.*(?:\n+(?: {2,}|\t)\S.*)*", re.MULTILINE)


def heading_key(heading: str) -> str:
    """Equal for a heading and a link to it, which leaves out or changes the punctuation."""
    plain = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in fold(heading))
    return "-".join(plain.split()) or "-".join(heading.split())


class Sheets:
    """Lines are counted from 0, and are those of the whole note, front matter included."""

    def __init__(self, note: str) -> None:
        note = note.replace("\r\n", "\n").replace("\r", "\n")
        self._header = note[: header_end(note)]
        self._text = self._header + obsidian.without_comments("\n" + note[len(self._header) :])[1:]

    @cached_property
    def pages(self) -> list[range]:
        """The characters of each. It ends at a heading if possible, else at a blank line, and not inside code."""
        text, start, pages = self._text, len(self._header), []
        while len(text) - start > PAGE_CHARS:
            breaks = (
                text.rfind(mark, start + PAGE_CHARS // 2, start + PAGE_CHARS) + 1 for mark in ("\n#", "\n\n", "\n")
            )
            end = next(filter(None, breaks), start + PAGE_CHARS)
            pages.append(range(start, start := self._before_open_fence(start, end)))
        return [*pages, range(start, len(text))]

    @cached_property
    def first_lines(self) -> list[int]:
        """Of each page, and then the line after the last."""
        lines = [self._header.count("\n")]
        for page in self.pages:
            lines.append(lines[-1] + self._text.count("\n", page.start, page.stop))
        return [*lines[:-1], lines[-1] + 1]

    def page_of(self, line: int) -> int:
        return max(0, bisect_right(self.first_lines[:-1], line) - 1)

    def page(self, number: int) -> list[Token]:
        page = self.pages[number]
        return self._parsed(self._text[page.start : page.stop], self.first_lines[number])

    def line_of(self, anchor: str) -> int | None:
        """Where `Heading`, `Heading#Subheading` or `^block` starts."""
        if anchor.startswith("^"):
            return next((token.map[0] for token in self._block(anchor) if token.map), None)
        lines = self._section(anchor)
        return lines.start if lines else None

    def part(self, anchor: str) -> tuple[list[Token], bool]:
        """What an embed of `anchor` shows, if anything, and whether that is only the start of it."""
        if not anchor:
            return self.page(0), len(self.pages) > 1
        if anchor.startswith("^"):
            return self._block(anchor), False
        lines = self._section(anchor)
        text = "\n".join(self._text.split("\n", lines.stop)[lines.start : lines.stop])
        return self._parsed(text[:PAGE_CHARS], lines.start), len(text) > PAGE_CHARS

    def _before_open_fence(self, start: int, end: int) -> int:
        opened = None
        for fence in _FENCE.finditer(self._text, start, end):
            if opened is None:
                opened = None if fence[1][0] == "`" and "`" in fence[2] else fence
            elif fence[1].startswith(opened[1]) and not fence[2].strip():
                opened = None
        return opened.start() if opened and opened.start() > start else end

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return {fold(found[1]): found[0] for found in _DEFINITION.finditer(self._text)}

    def _parsed(self, text: str, first_line: int) -> list[Token]:
        """A footnote or a link's address may be defined in another part of the note."""
        if len(text) < len(self._text) - len(self._header) and self._definitions:
            labels = dict.fromkeys(re.findall(r"\[[^\[\]\n]{1,200}\]", fold(text)))
            elsewhere = (self._definitions.get(label, "") for label in labels)
            borrowed = "".join(f"{found}\n\n" for found in elsewhere if found not in text)[:PAGE_CHARS]
            if borrowed:  # `[//]` ends the last footnote, which indented text would otherwise continue
                text, first_line = f"{borrowed}[//]: #\n\n{text}", first_line - borrowed.count("\n") - 2
        tokens = obsidian.parser().parse(text)
        for token in tokens:
            token.map = token.map and [line + first_line for line in token.map]
        return tokens

    def _section(self, anchor: str) -> range:
        *above, last = [heading_key(step) for step in anchor.split("#") if step.strip()] or [""]
        note = outline(self._text)
        for section in note.sections[1:]:
            parents = map(heading_key, section.path[:-1])
            if heading_key(obsidian.BLOCK_ID.sub("", section.title)) == last and all(key in parents for key in above):
                return range(section.start, note.family(section)[-1].end)
        return range(0)

    def _block(self, anchor: str) -> list[Token]:
        name = anchor[1:].lower()
        for number, page in enumerate(self.pages):
            tokens = self.page(number) if f"^{name}" in self._text[page.start : page.stop].lower() else []
            for start, token in enumerate(tokens):
                if name in token.meta.get("block", ()):
                    block = tokens[start : obsidian.closing(tokens, start) + 1]
                    if token.type == "list_item_open":
                        block = [Token("bullet_list_open", "ul", 1), *block, Token("bullet_list_close", "ul", -1)]
                    return block + _footnotes(tokens, block)
        return []


def _footnotes(tokens: list[Token], block: list[Token]) -> list[Token]:
    if not any(child.type == "footnote_ref" for token in block for child in token.children or ()):
        return []
    return tokens[next((at for at, token in enumerate(tokens) if token.type == "footnote_block_open"), len(tokens)) :]
