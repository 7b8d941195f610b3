"""The links by which a note points at other files. Text inside code is never a link."""

import re

from gcontext.markdown.generated import around_block
from gcontext.markdown.header import is_single_quoted
from gcontext.markdown.links import Link, links_in, other_links_in
from gcontext.markdown.outline import outline

_MAY_LINK = re.compile(r"\[\[|\][(:]|(?i:href|src)=")
_MAY_HAVE_CODE_BLOCKS = re.compile(r"```|~~~|^[ >]*(?:\t| {4})", re.MULTILINE)
# A span can wrap, but not past the end of its paragraph, bullet or table row.
_CODE_SPAN = re.compile(
    r"(?<![`\\])(`++)(?:[^\n]|\n(?![ \t>]*+(?:[\r\n|#]|[-*+] |\d+[.)] ))){1,2000}?(?<!`)\1(?!`)",
)
_HTML_CODE = re.compile(r"<code>[^<]{0,2000}</code>")
_MORE_WORDS = re.compile(r"""[ \t]+[^\s"'()][^()]*\)""")
_ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//|www\.")


def local_links(text: str) -> list[Link]:
    """In order, front matter included. Those in a map's generated block are made anew whenever a note moves."""
    if not _MAY_LINK.search(text):
        return []
    prose = without_code(text)
    found = {link.address_start: link for link in (*other_links_in(prose), *links_in(prose))}
    return [
        link._replace(
            address=text[start : start + len(link.address)],
            is_quoted="''" in link.address and is_single_quoted(text, start),
        )
        for start, link in sorted(found.items())
        if link.address.strip()
        and (link.is_wiki or not _ELSEWHERE.match(link.address))
        and (link.is_wiki or not _MORE_WORDS.fullmatch(prose, start + len(link.address), link.end))
        and (link.is_embed or prose[link.start - 1 : link.start] != "\\")
    ]


def without_code(text: str) -> str:
    """Of the same length, so that offsets carry over."""
    before, generated, after = around_block(text)
    text = before + "\n" * len(generated) + after
    if _MAY_HAVE_CODE_BLOCKS.search(text):
        note = outline(text)
        lines = list(note.lines)
        for number in (number for block in note.code for number in block):
            lines[number] = "\n" * len(lines[number])
        text = "".join(lines)
    for pattern in (_CODE_SPAN, _HTML_CODE):
        text = pattern.sub(lambda span: "_" * len(span[0]), text)
    return text
