"""YAML read as a tree of text nodes with line numbers.

Nothing is converted or expanded, so `NO` stays `NO`, `12:30` stays `12:30`, and aliases can't blow up.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache

import yaml
from yaml.nodes import MappingNode, Node, ScalarNode

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_DEPTH = 64
_SLIPS = (
    (re.compile(r"^ *\t\s*\S"), "it is indented with a tab; use spaces"),
    (
        re.compile(r"^ *(?:-|[\w -]+:)?[\xa0\u2000-\u200a\u202f\u3000]"),
        "it has a no-break or wide space; use plain ones",
    ),
    (re.compile(r"^(?:```|~~~)"), "it is wrapped in a code fence; remove the fence"),
)


class YamlProblem(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = line
        self.problem = problem


def compose(text: str) -> Node | None:
    try:
        if len(text) > 2_000:
            _check_depth(text)
        node: Node | None = yaml.compose(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if error.context and "flow" in error.context else error.problem_mark
        line = mark.line + 1 if mark else 1
        raise slip_in(text, near=line) or YamlProblem(line, f"invalid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise YamlProblem(1, "invalid YAML (a character or nesting that can't be read)") from error
    return node


@lru_cache(maxsize=1)
def single_quoted(text: str) -> list[range]:
    """The offsets of each string in single quotes, as far as the text can be read."""
    spans = []
    with suppress(yaml.YAMLError):
        for token in yaml.scan(text, Loader=yaml.SafeLoader):  # some versions of the C scanner count bytes
            if isinstance(token, yaml.ScalarToken) and token.style == "'":
                spans.append(range(token.start_mark.index, token.end_mark.index))
    return spans


def slip_in(text: str, *, near: int) -> YamlProblem | None:
    """A mistake that is hard to see, on the line `near` or beside it, for which the parser's own words don't help."""
    lines = text.split("\n")
    for number in (near, near - 1, near + 1):
        for pattern, cause in _SLIPS if 0 < number <= len(lines) else ():
            if pattern.match(lines[number - 1]):
                return YamlProblem(number, f"invalid YAML ({cause})")
    return None


def _check_depth(text: str) -> None:
    """The C composer recurses without a guard, so deep nesting would crash the process."""
    depth = 0
    for event in yaml.parse(text, Loader=_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise YamlProblem(1, f"nested more than {_MAX_DEPTH} levels deep")


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def is_empty(node: Node | None) -> bool:
    return node is None or node.tag == "tag:yaml.org,2002:null"


def pairs(node: Node | None, what: str) -> list[tuple[str, Node, int]]:
    """Key, value and line of each entry of a mapping. A repeated key is a problem, since one would silently win."""
    if node is None or is_empty(node):
        return []
    if not isinstance(node, MappingNode):
        raise YamlProblem(line_of(node), f"{what} must be a mapping of `key: value` lines")
    found: dict[str, tuple[str, Node, int]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise YamlProblem(line_of(key), "a key must be plain text")
        if key.value in found:
            raise YamlProblem(line_of(key), f"the key `{key.value}` is given twice")
        found[key.value] = (key.value, value, line_of(key))
    return list(found.values())


def fields(node: Node | None, what: str, known: tuple[str, ...]) -> dict[str, Node]:
    """A mapping's values by key, leaving out empty ones and refusing keys that aren't `known`."""
    entries = pairs(node, what)
    for key, _, line in entries:
        if key not in known:
            raise YamlProblem(line, f"unknown key `{key}` in {what}; the keys are {', '.join(known)}")
    return {key: value for key, value, _ in entries if not is_empty(value)}


def text(node: Node, what: str) -> str:
    if not isinstance(node, ScalarNode):
        raise YamlProblem(line_of(node), f"`{what}` must be text")
    return str(node.value).strip()


def texts(node: Node, what: str) -> tuple[str, ...]:
    """A list of text; one plain value counts as a list of one."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return tuple(text(item, what) for item in items if not is_empty(item))


def choice(node: Node, what: str, choices: tuple[str, ...]) -> str:
    value = text(node, what).lower()
    if value not in choices:
        raise YamlProblem(line_of(node), f"`{what}` must be one of {', '.join(choices)}")
    return value


def flag(node: Node, what: str) -> bool:
    value = text(node, what).lower()
    if value not in ("true", "yes", "on", "false", "no", "off"):
        raise YamlProblem(line_of(node), f"`{what}` must be true or false")
    return value in ("true", "yes", "on")


def number(node: Node, what: str, least: float, most: float) -> float:
    try:
        value = float(text(node, what))
    except ValueError:
        value = float("nan")
    if not least <= value <= most:
        raise YamlProblem(line_of(node), f"`{what}` must be a number from {least:,.10g} to {most:,.10g}")
    return value


def scalar(text: str) -> str:
    """As it is written, in quotes if need be."""
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() not in ("null", "true", "false", "yes", "no")
    return text if plain else json.dumps(text, ensure_ascii=False)


def with_entry(text: str, key: str, block: str) -> str:
    """`text`, a valid mapping, with `block` in place of its entry for `key`, or at its end. The rest stays as it is."""
    root = compose(text)
    entries = pairs(root, "the file")
    lines = text.splitlines(keepends=True)
    is_plain = isinstance(root, MappingNode) and not root.flow_style and not root.start_mark.column
    if not is_plain or any(line.startswith("...") for line in lines):
        # An unusual layout, such as one flow mapping, keeps its values but not its comments.
        others = [(ScalarNode("tag:yaml.org,2002:str", name), node) for name, node, _ in entries if name != key]
        rest: str = yaml.serialize(MappingNode("tag:yaml.org,2002:map", others, flow_style=False), allow_unicode=True)
        return rest + block
    start = next((line - 1 for name, _, line in entries if name == key), len(lines))
    end = min((line - 1 for _, _, line in entries if line - 1 > start), default=len(lines))
    while end > start and lines[end - 1].startswith(("#", "\n", "\r")):  # these introduce the next key
        end -= 1
    before = "".join(lines[:start])
    block = ("\n" if before and not before.endswith("\n") else "") + block
    return before + block.replace("\n", "\r\n" if "\r\n" in text else "\n") + "".join(lines[end:])
