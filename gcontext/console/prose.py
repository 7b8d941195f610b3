"""A note as HTML. Its own HTML stays text, its links go only where they say, and its images come from the vault."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from gcontext import limits
from gcontext.console import catalogue
from gcontext.markdown.links import link_at
from gcontext.names import slug
from gcontext.vault import paths
from gcontext.vault.view import View

IMAGE_TYPES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_EXTERNAL = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TASK = re.compile(r"\[([ xX])\] ")
_CALLOUT = re.compile(r"\[!(\w{1,30})\][+-]? ?")
_BLOCK_ID = re.compile(r" \^[A-Za-z0-9-]{4,40}$")


def suffix_of(path: str) -> str:
    return path.rpartition(".")[2].lower()


def _wikilink(state: StateInline, silent: bool) -> bool:
    link = link_at(state.src, state.pos, state.posMax)
    if link is None or not link.is_wiki or silent:  # a link's label is scanned silently, and there brackets are text
        return False
    token = state.push("wikilink", "", 0)
    token.content = link.label
    token.meta = {"target": link.address.strip(), "embed": link.is_embed}
    state.pos = link.end
    return True


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("link", "wikilink", _wikilink)
    return parser


class Prose:
    """Renders the notes of one folder for one view."""

    def __init__(self, view: View, folder: str, url: Callable[[str], str]) -> None:
        self._view = view
        self._folder = folder
        self._url = url
        self._resolved: dict[tuple[str, bool], str | None] = {}

    def render(self, text: str, *, first_line: int = 1, title: str = "") -> Markup:
        """Bullets carry their line in the note. A first heading that repeats `title` is left out."""
        tokens = _parser().parse(text)
        if tokens and tokens[0].tag == "h1" and tokens[1].content == title:
            del tokens[:3]
        for position, token in enumerate(tokens):
            if token.nesting == 1 and token.level == 0:
                token.attrSet("dir", "auto")
            if token.type == "heading_open":
                token.attrSet("id", _anchor(tokens[position + 1].content))
            elif token.type == "list_item_open" and token.map:
                token.attrSet("data-line", token.map[0] + first_line)
            elif style := token.attrs.pop("style", None):  # a table cell's alignment, which the CSP would refuse
                token.attrSet("class", f"align-{str(style).partition(':')[2]}")
            elif token.children:
                if position > 1 and tokens[position - 2].type == "list_item_open":
                    _mark_task(token.children[0])
                elif position > 1 and tokens[position - 2].type == "blockquote_open":
                    _title_callout(token.children)
                if token.children[-1].type == "text":
                    token.children[-1].content = _BLOCK_ID.sub("", token.children[-1].content)
                token.children = list(self._inline(token.children))
        return _rendered(tokens)

    def render_value(self, text: str) -> Markup:
        """A value from the front matter, which may hold links too."""
        return _rendered(list(self._inline(_parser().parseInline(text)[0].children or [])))

    def _inline(self, tokens: list[Token]) -> Iterator[Token]:
        closer = ""
        for token in tokens:
            if token.type == "link_open":
                opener, closer = self._link(str(token.attrs["href"]))
                yield _html(opener)
            elif token.type == "link_close":
                yield _html(closer)
                closer = ""
            elif token.type == "image":
                yield _html(self._image(str(token.attrs["src"]), token.content, in_link=bool(closer)))
            elif token.type == "wikilink":
                target, embed = token.meta["target"], token.meta["embed"]
                show = self._image if embed and suffix_of(target) in IMAGE_TYPES else self._labelled
                yield _html(show(target, token.content, wiki=True, in_link=bool(closer)))
            else:
                yield token

    def _find(self, target: str, wiki: bool) -> str | None:
        if len(target) > limits.PATH_CHARS or "\0" in target or (not wiki and _SCHEME.match(target)):
            return None
        if (target, wiki) not in self._resolved:
            self._resolved[target, wiki] = catalogue.resolve(self._view, self._folder, target, by_name=wiki)
        return self._resolved[target, wiki]

    def _link(self, href: str, wiki: bool = False) -> tuple[str, str]:
        """The tags around a link's label."""
        if not wiki and _EXTERNAL.match(href):
            return Markup('<a href="{}" rel="noopener noreferrer nofollow" class="external">').format(href), "</a>"
        target, _, heading = (part if wiki else unquote(part) for part in href.partition("#"))
        address = self._address(self._find(target, wiki)) if target else ""
        if address is None:
            return '<span class="dead-link" title="There is no such note">', "</span>"
        return Markup('<a href="{}">').format(address + (f"#{_anchor(heading)}" if heading else "")), "</a>"

    def _address(self, path: str | None) -> str | None:
        entry = self._view.snapshot.entry(path) if path else None
        if path and entry and (entry.kind == "folder" or paths.is_note(path)):
            return self._url(f"/vault/{path}")
        return self._url(f"/files/{path}") if path and suffix_of(path) in (*IMAGE_TYPES, "pdf") else None

    def _labelled(self, href: str, label: str, *, wiki: bool, in_link: bool) -> str:
        opener, closer = ("", "") if in_link else self._link(href, wiki)
        return Markup(opener) + label + Markup(closer)

    def _image(self, source: str, label: str, *, wiki: bool = False, in_link: bool) -> str:
        path = self._find(source if wiki else unquote(source), wiki)
        if path and suffix_of(path) in IMAGE_TYPES:
            return Markup('<img src="{}" alt="{}" loading="lazy">').format(self._url(f"/files/{path}"), label)
        return self._labelled(source, f"[image: {label}]" if label else "[image]", wiki=wiki, in_link=in_link)


def _rendered(tokens: list[Token]) -> Markup:
    return Markup(_parser().renderer.render(tokens, _parser().options, {}))


def _html(markup: str) -> Token:
    return Token("html_inline", "", 0, content=str(markup))


def _anchor(heading: str) -> str:
    """Prefixed, so that no heading can take the id of a part of the page."""
    return f"h-{slug(heading)}"


def _title_callout(tokens: list[Token]) -> None:
    """A quote that opens with `[!tip] Title`, as Obsidian and GitHub write them, gets that line as its title."""
    if tokens[0].type == "text" and (callout := _CALLOUT.match(tokens[0].content)):
        end = next((index for index, token in enumerate(tokens) if token.type == "softbreak"), len(tokens))
        tokens[0].content = tokens[0].content[callout.end() :] or (callout[1].capitalize() if end == 1 else "")
        tokens[:end] = [_html('<b class="title">'), *tokens[:end], _html("</b>")]


def _mark_task(first: Token) -> None:
    if first.type == "text" and (task := _TASK.match(first.content)):
        first.content = ("☐ " if task[1] == " " else "☑ ") + first.content[task.end() :]
