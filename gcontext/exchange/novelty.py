"""Which lines of an imported note are new, and adding only those."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import fact_key
from gcontext.markdown.header import header_end
from gcontext.markdown.links import without_addresses
from gcontext.markdown.merge import merge_notes
from gcontext.markdown.outline import outline
from gcontext.names import fold

# Placeholders are numbered anew in each import, and mem0 dates a memory anew when only its category changes.
_PASSING = re.compile(r"(?<=\[REDACTED_SECRET_)\d+| \(mem0, [\d-]{10}\)$")


class NotePart(NamedTuple):
    """A bullet, a code block or a line of prose."""

    lines: range
    section: str
    key: str
    text: str


def items_in(text: str) -> list[NotePart]:
    note = outline(text)
    code = {line for block in note.code for line in block}
    parts = [(range(fact.start, fact.end), fact.text) for fact in note.facts if fact.start not in code]
    parts += [(block, "".join(note.lines[block.start : block.stop])) for block in note.code]
    return [
        NotePart(
            lines, fold(note.section_of(lines.start).title), fact_key(_PASSING.sub("", without_addresses(words))), words
        )
        for lines, words in sorted(parts, key=lambda part: part[0].start)
    ]


def new_items(text: str, earlier: Iterable[str], is_ruled_on: Callable[[str], bool]) -> list[NotePart]:
    """Those that none of the `earlier` versions had. One that only changed its section is not new."""
    placed: Counter[tuple[str, str]] = Counter()
    anywhere: Counter[str] = Counter()
    for items in map(items_in, earlier):
        placed |= Counter((item.section, item.key) for item in items)
        anywhere |= Counter(item.key for item in items)
    new = []
    items = items_in(text)
    for item in sorted(items, key=lambda item: not placed[item.section, item.key]):
        anywhere[item.key] -= 1
        new += [item] if anywhere[item.key] < 0 and not is_ruled_on(item.text) else []
    return new


def with_items(present: bytes | None, text: str, new: Collection[NotePart]) -> bytes:
    """The note that is `present`, with the `new` items of `text` where `text` has them. Nothing is taken out."""
    old = set(items_in(text)) - set(new)
    if present is None:
        return (_without(text, old) if old else text).encode()
    merged = merge_notes(_without(text, new).encode(), present, text.encode())
    note, wanted = decode(merged.data or b""), {item.key for item in new}
    if not merged.conflicts and wanted <= {item.key for item in items_in(note.text)}:
        return merged.data or b""
    note, added = decode(present), _without(text, old)
    return note.encode(f"{note.text.rstrip()}\n\n{added[header_end(added) :].lstrip()}")


def _without(text: str, items: Iterable[NotePart]) -> str:
    """A heading goes too if that leaves nothing under it."""
    note, going = outline(text), {line for item in items for line in item.lines}
    for section in note.sections[1:]:
        family = note.family(section)
        body = [line for part in family for line in range(part.body, part.end) if note.lines[line].strip()]
        if body and going.issuperset(body):
            going.update(range(section.start, family[-1].end))
    return "".join(line for number, line in enumerate(note.lines) if number not in going)
