"""Front matter. It is only ever read: values come back as the text that was written."""

import re
from dataclasses import dataclass

from frontmatter.default_handlers import YAMLHandler
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from gcontext import limits, yamltext

_HANDLER = YAMLHandler()
# The handler's own split drops the offsets that a splice needs, so it only detects a header.
_BLOCK = re.compile(r"-{3,}[ \t]*(?:\r\n|\r|\n)(.*?)(?<=[\r\n])(?:-{3,}|\.{3})[ \t]*(?:\r\n|\r|\n|\Z)", re.DOTALL)
_FENCED = re.compile(r"\s*(?:```|~~~)\w*\s*\n---[ \t]*\r?\n[\w-]+:")


@dataclass(frozen=True)
class Header:
    """`end` is the offset of the body. `problem` says why the fields could not be read."""

    end: int = 0
    title: str = ""
    tldr: str = ""
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    sovereign: bool = False
    values: tuple[tuple[str, tuple[str, ...]], ...] = ()
    problem: str | None = None


def _block(text: str) -> re.Match[str] | None:
    return _BLOCK.match(text) if _HANDLER.detect(text[:80].replace("\r", "\n")) else None


def header_end(text: str) -> int:
    block = _block(text)
    return block.end() if block else 0


def is_single_quoted(text: str, offset: int) -> bool:
    """Whether that place is in a string of the front matter in which an apostrophe has to be doubled."""
    block = _block(text)
    if block is None or not offset < block.end() <= limits.FRONT_MATTER_BYTES:
        return False
    return any(offset - block.start(1) in span for span in yamltext.single_quoted(block[1]))


def read_header(text: str) -> Header:
    block = _block(text)
    if block is None:
        problem = "line 1: the front matter is wrapped in a code fence, so it is not read; remove the fence"
        return Header(problem=problem if _FENCED.match(text) else None)
    source = block[1]
    try:
        values = _values(source)
    except yamltext.YamlProblem as error:
        # When it can't be read, a header that speaks of being sovereign is taken at its word.
        problem = f"line {error.line + 1}: {error.problem}"
        return Header(block.end(), sovereign="sovereign" in source.lower(), problem=problem)

    def first(*keys: str) -> str:
        return next((" ".join(values[key][0].split()) for key in keys if values.get(key)), "")

    tags = (tag.lstrip("#") for value in values.get("tags", values.get("tag", ())) for tag in _split_tags(value))
    return Header(
        end=block.end(),
        title=first("title"),
        tldr=first("tldr", "tl;dr", "summary", "description"),
        tags=tuple(dict.fromkeys(tag for tag in tags if tag)),
        aliases=values.get("aliases", values.get("alias", ())),
        sovereign=first("sovereign").lower() not in ("", "false", "no", "off", "0"),
        values=tuple(values.items()),
    )


def _split_tags(value: str) -> list[str]:
    return [tag.strip() for tag in re.split(r",|\s+(?=#)", value)]


def _values(source: str) -> dict[str, tuple[str, ...]]:
    if len(source.encode(errors="replace")) > limits.FRONT_MATTER_BYTES:
        raise yamltext.YamlProblem(0, "the front matter is larger than 64 KiB")
    root = yamltext.compose(source)
    if root is not None and not isinstance(root, MappingNode):
        slip = yamltext.slip_in(source, near=1)
        raise slip or yamltext.YamlProblem(1, "the front matter is not a list of `key: value` lines")
    values = {}
    room = limits.FRONT_MATTER_BYTES
    for key, node, line in yamltext.pairs(root, "the front matter"):
        # YAML takes a no-break space for a letter, so a key that is indented with one is silently another key.
        if key[:1].isspace() and (slip := yamltext.slip_in(source, near=line)):
            raise slip
        values[key.lower()] = scalars = _scalars(node)
        room -= sum(map(len, scalars))
        if room < 0:
            raise yamltext.YamlProblem(line, "aliases expand the front matter past 64 KiB")
    return values


def _scalars(node: Node) -> tuple[str, ...]:
    items = node.value if isinstance(node, SequenceNode) else [node]
    return tuple(item.value for item in items if isinstance(item, ScalarNode) and not yamltext.is_empty(item))
