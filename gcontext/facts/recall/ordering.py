"""The order of a reply: the best note first, and a later fact before one that it may have outdated.

Closeness only orders. Both facts are shown, with their dates, and the caller judges.
"""

from collections.abc import Mapping, Sequence

from gcontext.facts.recall.result import Excerpt, RecalledNote
from gcontext.search.recency import likeness
from gcontext.vault.paths import PERSONAL

_CONTESTED, _MOST_RIVALS = 12, 8
SHARED_QUESTION, LEAST_QUESTION = 0.55, 0.3
"""Rivals have much the same words of the question: this share of the earlier one's, and of the best excerpt's."""
ALIKE = 0.5


def link_rivals(excerpts: Sequence[Excerpt], weights: Mapping[str, float]) -> None:
    """Tell each of the best excerpts which later ones answer the question in the same terms."""

    def weight(words: frozenset[str]) -> float:
        return sum(weights[word] for word in sorted(words))

    least = LEAST_QUESTION * max((weight(item.words) for item in excerpts), default=0)
    for earlier in excerpts[:_CONTESTED]:
        enough = max(least, SHARED_QUESTION * weight(earlier.words))
        later = (item for item in excerpts if item.words and _is_later(item, earlier))
        later = (item for item in later if item.is_preferred >= earlier.is_preferred)
        rivals = (item for item in later if _are_rivals(item, earlier, weight(item.words & earlier.words) >= enough))
        earlier.later = [item for item, _ in zip(rivals, range(_MOST_RIVALS), strict=False)]


def _is_later(one: Excerpt, other: Excerpt) -> bool:
    """Notes that came in together, as in an import, are told apart by their own dates."""
    if one.path.startswith(PERSONAL) != other.path.startswith(PERSONAL):  # neither vault outdates the other
        return False
    if one.origin and other.origin and one.origin.commit != other.origin.commit:
        return one.origin.order > other.origin.order
    if one.origin and not other.origin:  # history is read newest first
        return True
    return bool(one.day and other.day and one.day > other.day and bool(one.origin) == bool(other.origin))


def _are_rivals(later: Excerpt, earlier: Excerpt, share_the_question: bool) -> bool:
    if later.stands_alone and share_the_question:
        return True
    return bool(later.words & earlier.words) and likeness(later.text, earlier.text) >= ALIKE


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
