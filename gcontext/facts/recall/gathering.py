"""Turning ranked lines into the whole units that they belong to, as one caller is served them."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import date
from itertools import accumulate
from typing import TYPE_CHECKING

from gcontext import limits
from gcontext.facts.recall.result import Excerpt
from gcontext.markdown.units import Unit, units
from gcontext.memo import Memo
from gcontext.search.searchable import searchable_text
from gcontext.vault.view import View

if TYPE_CHECKING:
    from gcontext.search.answers import RankedLine


class _SplitNote:
    def __init__(self, text: str) -> None:
        self.lines, self.units = units(text)
        self.starts = [unit.start for unit in self.units]
        self.offsets = [0, *accumulate(map(len, self.lines))]

    def unit_at(self, number: int) -> Unit | None:
        """For a table's header, which is no unit, the first row."""
        at = bisect_right(self.starts, number - 1) - 1
        if at >= 0 and number <= self.units[at].end:
            return self.units[at]
        following = self.units[at + 1] if at + 1 < len(self.units) else None
        return following if following and following.lead and following.lead.start < number else None


class Gatherer:
    def __init__(self) -> None:
        self._parsed: Memo[_SplitNote] = Memo(
            24 * limits.MIB, lambda note: 2 * note.offsets[-1] + 300 * len(note.lines)
        )

    def excerpts(self, view: View, ranked: Iterable["RankedLine"], room: int) -> list[Excerpt]:
        """The best, until they are more than enough to choose from for `room` characters."""
        notes: dict[str, tuple[_SplitNote, str] | None] = {}
        made: dict[tuple[str, int], Excerpt] = {}
        found: dict[Excerpt, None] = {}

        def excerpt(line: "RankedLine", note: _SplitNote, title: str, unit: Unit) -> Excerpt:
            if (line.path, unit.start) not in made:
                made[line.path, unit.start] = Excerpt(
                    line.path,
                    title,
                    date.fromordinal(line.day).isoformat() if line.day else None,
                    unit.start + 1,
                    note.offsets[unit.start],
                    note.offsets[unit.end] - note.offsets[unit.start],
                    "\n".join([text.rstrip("\r\n") for text in note.lines[unit.start : unit.end]]).rstrip(),
                    unit.kind,
                    unit.section,
                    excerpt(line, note, title, unit.lead) if unit.lead else None,
                    line.score,
                )
            return made[line.path, unit.start]

        left = 1.6 * room + 1_000
        for line in ranked:
            if line.path not in notes:
                notes[line.path] = self._note(view, line)
            note = notes[line.path]
            if not (note and (unit := note[0].unit_at(line.number))):
                continue
            item = excerpt(line, *note, unit)
            item.words |= line.words
            if item not in found:
                found[item] = None
                item.score, item.stands_alone = line.score, line.stands_alone and not item.lead
                left -= min(len(item.text), room / 4) + 20
                if left < 0:
                    break
        return list(found)

    def _note(self, view: View, line: "RankedLine") -> tuple[_SplitNote, str] | None:
        found = searchable_text(view, line.path, line.blob)
        if found is None:
            return None
        entry, text = found
        title = view.title(line.path, entry) if "[REDACTED_SECRET_" in text else line.title
        return self._parsed.get(entry.id, lambda: _SplitNote(text), version=text), title
