"""The order of a reply: the best note first, and a later fact before one that it may have outdated."""

from collections.abc import Mapping, Sequence

from gcontext.facts.recall.result import Excerpt, RecalledNote


def arrange(chosen: Sequence[Excerpt]) -> list[RecalledNote]:
    """`chosen` is best first."""
    left, notes = dict.fromkeys(chosen), []
    while left:
        first = _latest(next(iter(left)), left)
        shown: dict[Excerpt, None] = {}
        waiting = _reading_order([first, *(item for item in left if item.path == first.path and item is not first)])
        for item in waiting:
            while item in left and (next_up := _latest(item, left)).path == first.path:
                del left[next_up]
                shown |= dict.fromkeys(next_up.with_leads)
        notes.append(RecalledNote(first.path, first.title, first.day, list(shown)))
    return notes


def _latest(item: Excerpt, left: Mapping[Excerpt, None]) -> Excerpt:
    """`item`, or a rival that has to come before it."""
    seen = {item}
    while rival := next((other for other in item.later if other in left and other not in seen), None):
        seen.add(item := rival)
    return item


def _reading_order(excerpts: list[Excerpt]) -> list[Excerpt]:
    """The best section first. Facts that stand alone go by rank, and anything else reads best as it was written."""
    sections: dict[tuple[str, ...], list[Excerpt]] = {}
    for item in excerpts:
        sections.setdefault(item.section, []).append(item)
    return [
        item
        for items in sections.values()
        for item in (items if all(item.stands_alone for item in items) else sorted(items, key=lambda item: item.line))
    ]
