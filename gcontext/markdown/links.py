"""The one link parser: wikilinks and embeds as Obsidian writes them, and Markdown's inline links."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

_LINK = re.compile(
    r"""(?P<embed>!)?(?:
        \[\[ (?P<wiki>[^\[\]|\n]{1,1000}?) (?:\\?\|(?P<alias>(?:[^\[\]\n]|\[[^\[\]\n]{0,100}\]){0,1000}+))? \]\]
      | \[(?P<label>(?:[^\[\]]|\[[^\[\]]{0,100}\](?!\()){0,1000}+)\]\((?!\[\[)\ *
        (?: <(?P<angled>[^<>\n]{0,1000})> | (?P<bare>(?:[^()\s]|\([^()\s]{0,200}\)){0,1000}+) )
        (?: [^()]{0,1000}+ | \ +"[^"\n]{0,1000}+"\ * ) \)
    )""",
    re.VERBOSE,
)

_OTHER = re.compile(
    r"""^(?:\ {0,3}>){0,9}\ {0,3}\[(?!\^)[^\[\]\n]{1,1000}\]:[ \t]*+(?:\r?\n[ \t]++)?
        (?: <(?P<angled>[^<>\n]{1,1000})> | (?P<defined>\S*[./]\w\S*) )
        (?=[ \t]*+(?:[\r\n"'(]|\Z))
    | (?<=[)\]])\]\( (?P<outer>[^()\s<>]{1,1000}+) [^()]{0,1000}\)
    | <(?i:a|img|video|audio|source)\s(?:[^<>]{0,1000}?\s)?(?i:href|src)=["'] (?P<html>[^"'<>\n]{1,1000}+)""",
    re.VERBOSE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([()<>\[\]_*])")


class Link(NamedTuple):
    """`address` is as written, and starts at the offset `address_start`. `label` is what a reader sees.

    It `is_quoted` if it has an apostrophe that is doubled because it is in YAML's single quotes.
    """

    start: int
    end: int
    address: str
    address_start: int
    label: str
    is_wiki: bool
    is_embed: bool
    is_quoted: bool = False

    @property
    def target(self) -> str:
        """The file that it names. Empty for a link within its own note."""
        return self._plain(self.written_target)

    @property
    def written_target(self) -> str:
        """Without the anchor, or a query such as `?raw=true`."""
        written = self.address.partition("#")[0]
        return written if self.is_wiki else re.sub(r"(?<=\w)\?\w+=.*", "", written)

    @property
    def anchor(self) -> str:
        """A heading, or `^` and a block's id."""
        return self._plain(self.address.partition("#")[2])

    def _plain(self, part: str) -> str:
        part = part.replace("''", "'") if self.is_quoted else part
        return part.strip() if self.is_wiki else unquote(_ESCAPE.sub(r"\1", part))


def links_in(text: str) -> Iterator[Link]:
    """Every link, whether or not it is inside code."""
    return map(_link, _LINK.finditer(text))


def other_links_in(text: str) -> Iterator[Link]:
    """Addresses in reference definitions, in links around a picture and in HTML. They have no label."""
    for match in _OTHER.finditer(text):
        kind = match.lastgroup or 0
        yield Link(*match.span(), match[kind], match.start(kind), "", False, False)


def link_at(text: str, start: int, end: int) -> Link | None:
    match = _LINK.match(text, start, end)
    return _link(match) if match else None


def without_links(text: str) -> str:
    """Each link as its label."""
    return _LINK.sub(lambda match: _link(match).label, text)


def without_addresses(text: str) -> str:
    """Equal for a line and for that line once a move has mended its links."""
    spans = {link.address_start: link.address for link in (*other_links_in(text), *links_in(text))}
    parts, position = [], 0
    for start in sorted(spans):
        parts.append(text[position:start])
        position = max(position, start + len(spans[start]))
    return "".join([*parts, text[position:]])


def _link(match: re.Match[str]) -> Link:
    kind = next(name for name in ("wiki", "angled", "bare") if match[name] is not None)
    label = match["alias"] or match["wiki"] or match["label"]
    return Link(*match.span(), match[kind], match.start(kind), label, kind == "wiki", bool(match["embed"]))
