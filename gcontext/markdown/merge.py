"""The one three-way merge. It knows sections and bullets, so two additions to one list never conflict.

Approval, undo, sync and the git merge driver all use it. Lines that `ours` has keep their exact bytes.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal, NamedTuple

from gcontext.errors import InvalidArgument
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import fact_key
from gcontext.markdown.generated import around_block
from gcontext.markdown.lines import has_final_ending, is_blank, join_lines, line_ending, shared_ends
from gcontext.markdown.outline import Outline, Section, outline
from gcontext.names import fold

_HEADER_KEY = re.compile(r"([^\s#-][^:]*):(?:\s|$)")


@dataclass
class Merged:
    """Where `conflicts` names a place, the content keeps our side of it. It never holds conflict markers.

    `contested` lists bullets that both sides replaced, each in its own way. Both replacements are kept.
    """

    data: bytes | None
    conflicts: list[str] = field(default_factory=list)
    contested: list[str] = field(default_factory=list)


class _Unit(NamedTuple):
    """A bullet's own lines, or any other single line. Units are the same when their `id`s are."""

    kind: Literal["bullet", "blank", "prose"]
    id: str
    lines: tuple[str, ...]
    fact: str = ""


@dataclass
class _Part:
    """A section: its heading lines, its units, and the blank lines that end it."""

    level: int = 0
    heading: tuple[str, ...] = ()
    units: list[_Unit] = field(default_factory=list)
    gap: tuple[str, ...] = ()


_Key = tuple[tuple[str, ...], int]
_Parts = dict[_Key, _Part]


def merge_notes(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> Merged:
    """Merge three versions of a note. None is a note that doesn't exist on that side."""
    if theirs in (base, ours):
        return Merged(ours)
    if ours == base:
        return Merged(theirs)
    if ours is None or theirs is None:
        return Merged(ours, ["one side deleted the note and the other changed it"])
    decoded = [decode(side or b"") for side in (base, ours, theirs)]
    if any(side.damaged for side in decoded):
        return Merged(ours, ["the note's encoding can't be read"])
    merged = Merged(ours)
    text = _merge_text(decoded[0].text, decoded[1].text, decoded[2].text, merged)
    try:
        merged.data = decoded[1].encode(text)
    except InvalidArgument as error:
        merged.conflicts.append(error.cause)
    return merged


def merge_cleanly(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    merged = merge_notes(base, ours, theirs)
    return None if merged.conflicts else merged.data


def emptied(data: bytes) -> bytes:
    """A note's front matter and title, without its content."""
    note = decode(data)
    if note.damaged:
        return b""
    parsed = outline(note.text)
    title = next((parsed.lines[part.start : part.body] for part in parsed.sections[:2] if part.level == 1), [])
    return note.encode("".join(parsed.lines[: parsed.sections[0].start] + title))


def _merge_text(base: str, ours: str, theirs: str, report: Merged) -> str:
    if our_block := around_block(ours)[1]:  # generated, so there is nothing in it to merge
        base, theirs = (_with_block(side, our_block) for side in (base, theirs))
    ending = line_ending(ours or theirs)
    notes = outline(base), outline(ours), outline(theirs)
    base_parts, our_parts, their_parts = (_parts(note) for note in notes)
    our_parts, their_parts = _follow_renames(base_parts, our_parts), _follow_renames(base_parts, their_parts)
    _convert_endings(their_parts, ending)
    _drop_moved_retractions(base_parts, our_parts, their_parts)

    lines = _merge_headers([note.lines[: note.sections[0].start] for note in notes], ending, report)
    previous: _Key | None = None
    neighbours = set(zip(our_parts, list(our_parts)[1:], strict=False))
    for key in _section_order(base_parts, our_parts, their_parts):
        part = _merge_part(key, base_parts.get(key), our_parts.get(key), their_parts.get(key), report)
        if part is None:
            continue
        needs_gap = (previous, key) not in neighbours or not part.heading[0].lstrip().startswith("#")
        if part.heading and lines and not is_blank(lines[-1]) and needs_gap:
            lines.append(ending)
        lines += [*part.heading, *(line for unit in part.units for line in unit.lines), *part.gap]
        previous = key
    while lines and is_blank(lines[-1]) and not (notes[1].lines and is_blank(notes[1].lines[-1])):
        lines.pop()
    return join_lines(lines, ending, final_ending=has_final_ending(ours))


def _with_block(text: str, block: str) -> str:
    before, present, after = around_block(text)
    return before + block + after if present else text


def _with_ending(lines: tuple[str, ...], ending: str) -> tuple[str, ...]:
    return tuple(line.rstrip("\r\n") + ending for line in lines)


def _convert_endings(parts: _Parts, ending: str) -> None:
    for part in parts.values():
        part.heading, part.gap = _with_ending(part.heading, ending), _with_ending(part.gap, ending)
        part.units = [unit._replace(lines=_with_ending(unit.lines, ending)) for unit in part.units]


def _identity(lines: tuple[str, ...]) -> str:
    return "\n".join(line.rstrip("\r\n") for line in lines)


def _parts(note: Outline) -> _Parts:
    """Sections keyed by their path of headings, and by their place among sections with the same path."""
    titles = {section.title for section in note.sections if section.level == 1}
    seen: Counter[tuple[str, ...]] = Counter()
    parts = {}
    for section in note.sections:
        # A lone top heading is the note's title. Changing it doesn't make every section a different one.
        under_title = len(titles) == 1 and section.path and section.path[0] in titles
        path = tuple(fold(title) for title in (("#", *section.path[1:]) if under_title else section.path))
        path = path[1:] if under_title and len(path) > 1 else path
        parts[path, seen[path]] = _part(note, section)
        seen[path] += 1
    return parts


def _part(note: Outline, section: Section) -> _Part:
    bullets = {bullet.start: bullet for bullet in section.bullets}
    end = section.end
    while end > section.body and is_blank(note.lines[end - 1]):
        end -= 1
    units = []
    line = section.body
    while line < end:
        bullet = bullets.get(line)
        lines = tuple(note.lines[line : bullet.end if bullet else line + 1])
        if bullet:
            units.append(_Unit("bullet", _identity(lines), lines, bullet.text))
        else:
            units.append(_Unit("blank", "", lines) if is_blank(lines[0]) else _Unit("prose", _identity(lines), lines))
        line += len(lines)
    heading = tuple(note.lines[section.start : section.body])
    return _Part(section.level, heading, units, tuple(note.lines[end : section.end]))


def _follow_renames(base: _Parts, side: _Parts) -> _Parts:
    """Give a renamed section its old key: it is new, and holds most of what a vanished section held."""
    old_keys: dict[_Key, _Key] = {}
    new = {key: {unit.id for unit in part.units} for key, part in side.items() if key not in base}
    for gone in (key for key in base if key not in side):
        content = {unit.id for unit in base[gone].units if unit.id}
        for key, held in new.items():
            if len(content & held) * 2 > len(content):
                old_keys[key] = gone
                del new[key]
                break
    return {old_keys.get(key, key): part for key, part in side.items()}


def _drop_moved_retractions(base: _Parts, ours: _Parts, theirs: _Parts) -> None:
    """A bullet that one side removed must not survive because the other side moved it."""

    def bullets(parts: _Parts) -> set[str]:
        return {unit.id for part in parts.values() for unit in part.units if unit.kind == "bullet"}

    in_base = bullets(base)
    for side, removed in ((ours, in_base - bullets(theirs)), (theirs, in_base - bullets(ours))):
        for key, part in side.items() if removed else ():
            was_here = {unit.id for unit in base[key].units} if key in base else set()
            part.units = [unit for unit in part.units if unit.id not in removed or unit.id in was_here]


def _section_order(base: _Parts, ours: _Parts, theirs: _Parts) -> list[_Key]:
    """Our order, unless only they changed it."""
    shared = base.keys() & ours.keys() & theirs.keys()
    was, mine, other = ([key for key in side if key in shared] for side in (base, ours, theirs))
    return _interleaved(theirs, ours) if was == mine != other else _interleaved(ours, theirs)


def _interleaved(ours: _Parts, theirs: _Parts) -> list[_Key]:
    """Our order, with each section that only they have after the one that it follows on their side."""
    order = list(ours)
    after = {key: at + 1 for at, key in enumerate(order)}
    arriving: dict[int, list[_Key]] = {}
    at = 0
    for key, part in theirs.items():
        if key in ours:
            at = after[key]
            continue
        while at < len(order) and order[at] not in theirs and ours[order[at]].level >= part.level:
            at += 1
        arriving.setdefault(at, []).append(key)
    return [key for at in range(len(order) + 1) for key in (*arriving.get(at, ()), *order[at : at + 1])]


def _merge_part(
    key: _Key, base: _Part | None, ours: _Part | None, theirs: _Part | None, report: Merged
) -> _Part | None:
    if base is None and (ours is None or theirs is None):
        return ours or theirs
    if base == theirs and ours is not None:
        return ours
    base = base or _Part()
    present = ours or theirs or base
    place = f"the section '{_identity(present.heading[:1]).strip('# ')}'" if present.heading else "the opening text"
    units = _merge_units(base.units, ours.units if ours else [], theirs.units if theirs else [], place, report)
    if (ours is None or theirs is None) and not any(unit.id for unit in units):
        return None
    while units and units[-1].kind == "blank":
        units.pop()
    if present.heading and units and present.units and present.units[0].kind == "blank" != units[0].kind:
        units.insert(0, present.units[0])
    renamed_by_them = (
        ours and theirs and _identity(ours.heading) == _identity(base.heading) != _identity(theirs.heading)
    )
    return _Part(present.level, theirs.heading if theirs and renamed_by_them else present.heading, units, present.gap)


def _merge_units(base: list[_Unit], ours: list[_Unit], theirs: list[_Unit], place: str, report: Merged) -> list[_Unit]:
    in_base = {unit.id for unit in base}
    in_ours, in_theirs = ({unit.id for unit in side} for side in (ours, theirs))
    # The same fact added by both sides is kept once, and one that a side removed stays out wherever it was moved.
    our_new_facts = {_fact_identity(unit) for unit in ours if unit.kind == "bullet" and unit.id not in in_base}
    theirs = [
        unit
        for unit in theirs
        if unit.kind != "bullet" or unit.id in in_base or _fact_identity(unit) not in our_new_facts
    ]
    merged = _diff3(base, ours, theirs, lambda *hunk: _resolve(*hunk, place=place, report=report))
    removed = in_base - (in_ours & in_theirs)
    merged = [unit for unit in merged if unit.kind != "bullet" or unit.id not in removed]
    # Reordering on both sides can drop or repeat a bullet; each is kept as often as a side has it.
    room = Counter(unit.id for unit in ours) | Counter(unit.id for unit in theirs)
    result = []
    for unit in [*merged, *(unit for unit in _missing(ours + theirs, merged) if unit.id not in removed)]:
        room[unit.id] -= 1
        if unit.kind != "bullet" or room[unit.id] >= 0:
            result.append(unit)
    return result


def _fact_identity(unit: _Unit) -> tuple[int, str]:
    return _indent(unit), fact_key(unit.fact)


def _indent(unit: _Unit) -> int:
    return len(unit.id) - len(unit.id.lstrip())


def _missing(wanted: list[_Unit], present: list[_Unit]) -> list[_Unit]:
    have = {unit.id for unit in present}
    return list({unit.id: unit for unit in wanted if unit.kind == "bullet" and unit.id not in have}.values())


def _diff3(
    base: list[_Unit],
    ours: list[_Unit],
    theirs: list[_Unit],
    resolve: Callable[[list[_Unit], list[_Unit], list[_Unit]], list[_Unit]],
) -> list[_Unit]:
    """Keep the units that all three have in common, and settle each stretch between them."""
    in_ours, in_theirs = _alignment(base, ours), _alignment(base, theirs)
    anchors = [(at, in_ours[at], in_theirs[at]) for at in range(len(base)) if at in in_ours and at in in_theirs]
    merged: list[_Unit] = []
    start = 0, 0, 0
    for anchor in [*anchors, (len(base), len(ours), len(theirs))]:
        was, mine, other = (side[a:b] for side, a, b in zip((base, ours, theirs), start, anchor, strict=True))
        if _ids(other) in (_ids(was), _ids(mine)):
            merged += mine
        else:
            merged += other if _ids(mine) == _ids(was) else resolve(was, mine, other)
        merged += ours[anchor[1] : anchor[1] + 1]
        start = anchor[0] + 1, anchor[1] + 1, anchor[2] + 1
    return merged


def _ids(units: list[_Unit], kind: str | None = None) -> list[str]:
    return [unit.id for unit in units if kind in (None, unit.kind)]


def _alignment(base: list[_Unit], side: list[_Unit]) -> dict[int, int]:
    """Where each unit of `base` is in `side`. The common start and end are matched first, which is nearly all."""
    old, new = _ids(base), _ids(side)
    head, tail = shared_ends(old, new)
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    blocks = [(head + a, head + b, size) for a, b, size in matcher.get_matching_blocks()]
    blocks += [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    return {a + step: b + step for a, b, size in blocks for step in range(size)}


def _resolve(base: list[_Unit], ours: list[_Unit], theirs: list[_Unit], *, place: str, report: Merged) -> list[_Unit]:
    """Both sides changed the same stretch. Bullets merge as sets; prose does only if one side left it alone."""
    base_prose, our_prose, their_prose = (_ids(side, "prose") for side in (base, ours, theirs))
    in_base, in_ours, in_theirs = (set(_ids(side)) for side in (base, ours, theirs))
    if base_prose and (merged := _beside(base, ours, theirs) or _beside(base, theirs, ours)):
        return merged
    if base_prose and our_prose != their_prose and base_prose not in (our_prose, their_prose):
        if merged := _line_by_line(base, ours, theirs):
            return merged
        report.conflicts.append(f"both sides changed the same text in {place}")
        return ours
    if set(_ids(ours, "bullet")) - in_base and set(_ids(theirs, "bullet")) - in_base:
        gone = in_base - in_ours - in_theirs
        report.contested += [unit.fact for unit in base if unit.kind == "bullet" and unit.id in gone]
    take_their_prose = their_prose not in (base_prose, our_prose)
    drop_our_prose = take_their_prose and our_prose == base_prose

    def stays(unit: _Unit) -> bool:
        return not drop_our_prose if unit.kind == "prose" else unit.id in in_theirs or unit.id not in in_base

    def arrives(unit: _Unit) -> bool:
        return unit.id not in in_base | in_ours if unit.kind == "bullet" else take_their_prose

    kept = [unit for unit in ours if unit.kind == "blank" or stays(unit)]
    added = [unit for unit in theirs if arrives(unit)]
    if kept and kept[0].kind == "bullet":  # sub-points that open the stretch belong to the bullet before it
        depth = _indent(kept[0])
        opening = list(
            takewhile(lambda unit: unit.kind == "bullet" and arrives(unit) and _indent(unit) > depth, theirs)
        )
        kept, added = opening + kept, added[len(opening) :]
    if not added:
        return kept
    gap = []
    while len(kept) > 1 and kept[-1].kind == "blank":
        gap.append(kept.pop())
    meeting = [*kept[-1:], added[0]]
    is_a_table = all(unit.id.lstrip().startswith("|") for unit in meeting)
    if kept and kept[-1].id and added[0].id and "prose" in (kept[-1].kind, added[0].kind) and not is_a_table:
        kept.append(_Unit("blank", "", ("",)))
    return kept + added + ([] if added[-1].kind == "blank" else gap)


def _beside(base: list[_Unit], adding: list[_Unit], rewording: list[_Unit]) -> list[_Unit] | None:
    """For prose that one side reworded, while the other only added before or after it."""
    was, now, new = _ids(base), _ids(adding), set(_ids(rewording, "prose"))
    at = now.index(was[0]) if was[0] in now else 0
    before, after = adding[:at], adding[at + len(was) :]
    is_reworded = new - set(was) and set(_ids(base, "prose")) - new
    is_repeated = set(_ids(before + after)) & set(_ids(rewording)) - {""}
    return before + rewording + after if now[at : at + len(was)] == was and is_reworded and not is_repeated else None


def _line_by_line(base: list[_Unit], ours: list[_Unit], theirs: list[_Unit]) -> list[_Unit] | None:
    """For neighbouring lines, such as a table's rows, each of which only one side changed in its place."""
    if not len(base) == len(ours) == len(theirs):
        return None
    rows = list(zip(base, ours, theirs, strict=True))
    if any(len({was.id, mine.id, other.id}) == 3 for was, mine, other in rows):
        return None
    return [other if mine.id == was.id != other.id else mine for was, mine, other in rows]


def _merge_headers(headers: list[list[str]], ending: str, report: Merged) -> list[str]:
    """Front matter merges key by key, so no key is ever doubled."""
    base, ours, theirs = (_header_fields(header) for header in headers)
    if _identity(tuple(headers[2])) == _identity(tuple(headers[0])):
        return list(headers[1])
    lines: list[str] = []
    for key in {**ours, **theirs}:
        was, mine, other = (_identity(side.get(key, ())) for side in (base, ours, theirs))
        if mine == was != other:
            lines += _with_ending(theirs.get(key, ()), ending)
        else:
            lines += ours.get(key, ())
            if other not in (was, mine):
                report.conflicts.append(f"both sides changed `{key[0]}` in the front matter")
    fences = headers[1] or list(_with_ending(tuple(headers[2]), ending))
    return [fences[0], *lines, fences[-1]] if lines else []


def _header_fields(header: list[str]) -> dict[tuple[str, int], tuple[str, ...]]:
    fields: dict[tuple[str, int], tuple[str, ...]] = {}
    seen: Counter[str] = Counter()
    key = "", 0
    for line in header[1:-1]:
        if match := _HEADER_KEY.match(line):
            key = match[1], seen[match[1]]
            seen[match[1]] += 1
        fields[key] = (*fields.get(key, ()), line)
    return fields
