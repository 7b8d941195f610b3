"""Lessons: dated bullets, newest last, that the next agent sees in the map."""

import re

from gcontext import clock
from gcontext.errors import clip
from gcontext.markdown.facts import fact_key
from gcontext.markdown.outline import outline
from gcontext.names import fold
from gcontext.vault import paths
from gcontext.vault.view import View

SECTION = "## Lessons"  # with its level, since the note's title may be Lessons too
_DATE = re.compile(r"\d{4}-\d\d-\d\d: ")
_MISTAKE = " (Mistake: "
_SHOWN = 8


def lesson_entry(lesson: str, mistake: str) -> str:
    return f"{clock.iso()[:10]}: {lesson}" + (f"{_MISTAKE}{mistake})" if mistake else "")


def lesson_key(entry: str) -> str:
    """A lesson learned again on another day, or from another mistake, is the same lesson."""
    date = _DATE.match(entry)
    return fact_key(entry[date.end() :].partition(_MISTAKE)[0] if date else entry)


def newest_lessons(view: View, room: int) -> str:
    found = view.find(paths.LESSONS)
    if found is None or view.notes.is_oversized(found[1]):
        return ""
    entries = [bullet.text for bullet in outline(view.notes.text(*found)).bullets if bullet.depth == 0]
    lines = []
    for entry in sorted(entries, key=lambda text: text[:10] if _DATE.match(text) else "")[::-1][:_SHOWN]:
        line = f"- {clip(entry, 400)}\n"
        room -= len(line)
        if room < 0:
            break
        lines.append(line)
    return "".join(lines)


def key_of(path: str, text: str) -> str:
    """What makes two bullets of a note the same fact."""
    is_lessons = fold(paths.name_of(path)).startswith(fold(paths.LESSONS[:-3]))
    return lesson_key(text) if is_lessons else fact_key(text)
