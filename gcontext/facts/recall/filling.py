"""Spending a budget of characters on whole excerpts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gcontext import limits, replies
from gcontext.facts.recall import rendering
from gcontext.facts.recall.ordering import arrange
from gcontext.facts.recall.result import Excerpt, RecalledEvent, Recollection

_BEST = 3
"""These go in whatever their length, and are named if they can't."""
_OVERHEAD = 30


def fill(empty: Recollection, excerpts: Sequence[Excerpt], events: Sequence[RecalledEvent], room: int) -> Recollection:
    """`empty` with as much as fits once it is rendered. `excerpts` and `events` are best first."""
    budget = _Budget(room - len(rendering.remarks(replace(empty, is_weak=False))) - empty.is_weak * len(rendering.WEAK))
    ranked: list[Excerpt | RecalledEvent] = [*excerpts, *events]
    ranked.sort(key=lambda item: -item.score)
    by_worth = sorted(ranked[_BEST:], key=lambda item: math.log(len(item.text) + _OVERHEAD) - item.score)
    for place, item in enumerate([*ranked[:_BEST], *by_worth]):
        if isinstance(item, RecalledEvent):
            budget.take(item, [rendering.context_heading(item)], rendering.event_line(item))
        elif not budget.take_excerpt(item) and place < _BEST and budget.is_large(item):
            budget.take(_Named(item), [], rendering.pointer(item, empty.as_of))
    taken = list(budget.taken)
    while True:  # runs of one author can break up as excerpts are put in order, so the cost was an estimate
        kept = set(taken)
        filled = replace(
            empty,
            notes=arrange([item for item in excerpts if item in kept]),
            events=[item for item in events if item in kept],
            too_big=[item.excerpt for item in taken if isinstance(item, _Named)],
        )
        if not taken:
            return replace(filled, is_crowded_out=bool(ranked))
        text = rendering.render(filled)
        over = max(len(text) - room, (replies.text_size(text) - limits.REPLY_BYTES + 3) // 4)
        if over <= 0:
            return filled
        while taken and over > 0:
            over -= budget.taken[taken.pop()]


class _Named:
    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt


class _Budget:
    def __init__(self, room: int) -> None:
        self.taken: dict[Excerpt | RecalledEvent | _Named, int] = {}
        self._whole = self._room = room
        self._paid: set[object] = set()

    def is_large(self, item: Excerpt) -> bool:
        return len(item.text) > self._whole / 3

    def take_excerpt(self, item: Excerpt) -> bool:
        """Its later rivals go in first, so that a tight budget never leaves only the old fact."""
        for rival in sorted(item.later, key=lambda rival: rival.origin.order if rival.origin else (0, 0), reverse=True):
            self._take_one(rival)
        return self._take_one(item)

    def take(self, item: Excerpt | RecalledEvent | _Named, shared: list[str], own: str, scope: str = "") -> bool:
        """`shared` are lines that are paid for once within `scope`."""
        if item not in self.taken:
            unpaid = {(scope, line) for line in shared if line} - self._paid
            cost = len(own) + 1 + sum(len(line) + 1 for _, line in unpaid)
            if cost > self._room:
                return False
            self._room -= cost
            self._paid |= unpaid
            self.taken[item] = cost
        return True

    def _take_one(self, item: Excerpt) -> bool:
        if len(item.text) > self._room and item not in self.taken:
            return False
        shared = [rendering.note_heading(item), rendering.section_heading(item), rendering.byline(item)]
        leads = [lead.text for lead in item.with_leads[:-1] if lead not in self.taken]
        return self.take(item, [*shared, *leads], rendering.quoted(item), item.path)
