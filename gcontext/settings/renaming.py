"""gcontext.yaml once a folder or note has moved. Comments and layout stay."""

import glob
from collections.abc import Iterator

from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from gcontext import yamltext
from gcontext.names import fold


def with_folder_moved(text: str, folder: str, to: str) -> str:
    """The keys of `folders` and the `sovereign` globs that are within `folder` get its new path."""
    lines, depth = text.splitlines(keepends=True), folder.count("/") + 1
    for node, is_glob in reversed(list(_paths(text))):
        was, now = (glob.escape(path) if is_glob else path for path in (folder, to))
        parts = str(node.value).strip().removeprefix("./").lstrip("/").split("/")
        start, end = node.start_mark, node.end_mark
        if fold("/".join(parts[:depth])) == fold(was) and start.line == end.line:
            line = lines[start.line]
            lines[start.line] = (
                line[: start.column] + yamltext.scalar("/".join([now, *parts[depth:]])) + line[end.column :]
            )
    return "".join(lines)


def _paths(text: str) -> Iterator[tuple[Node, bool]]:
    for key, value, _ in yamltext.pairs(yamltext.compose(text), "the file"):
        if key == "folders" and isinstance(value, MappingNode):
            yield from ((name, False) for name, _ in value.value)
        elif key == "sovereign":
            items = value.value if isinstance(value, SequenceNode) else [value]
            yield from ((item, True) for item in items if isinstance(item, ScalarNode))
