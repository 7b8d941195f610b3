"""What a note says, as bullets and lines of prose, and how that differs between two versions."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import filterfalse, islice

from gcontext.markdown.facts import Fact
from gcontext.markdown.generated import hand_written
from gcontext.markdown.lines import shared_ends
from gcontext.markdown.outline import outline
from gcontext.redaction.redactor import Redactor

_FEW_LINES = 500
_PLACEHOLDER = re.compile(r"\[REDACTED_SECRET_\d+\]")
_SIMPLE_LINE = re.compile(r"- +[^\s>#*+`~<-]|#{1,6} |[ \t]*[\r\n]*\Z")


def statements(text: str, known: Collection[str]) -> list[Fact]:
    """Redacted, in order."""
    return outline(_redacted(hand_written(text), known)).facts


def difference(old: str, new: str, known: Collection[str]) -> tuple[list[str], list[str]]:
    """The statements that `new` adds and those that it removes. One that only moved is in neither."""
    if simple := simple_difference(old, new, known):
        return simple
    was, now = ([statement.text for statement in statements(side, known)] for side in (old, new))
    return without(now, was), without(was, now)


def simple_difference(old: str, new: str, known: Collection[str]) -> tuple[list[str], list[str]] | None:
    """Nearly every change is a few whole bullets. Parsing each version of a long note would take minutes."""
    sides = old.split("\n"), new.split("\n")
    head, tail = shared_ends(*sides)
    before, after = (side[head : len(side) - tail] for side in sides)
    lines = [*before, *after, *sides[0][len(sides[0]) - tail :][:1]]
    if len(lines) > _FEW_LINES or not all(_SIMPLE_LINE.match(line) and "\r" not in line[:-1] for line in lines):
        return None
    was, now = ([_redacted(line[2:].strip(), known) for line in side if _is_bullet(line)] for side in (before, after))
    return without(now, was), without(was, now)


def first_bullets_to_differ(old: str, new: str, known: Collection[str], count: int) -> tuple[list[str], list[str]]:
    """The start of `difference`, for notes so large that parsing them would cost far more than a reply can show.

    Prose is left out: one of its lines may be a part of a secret that only the lines around it give away.
    """
    was, now = old.split("\n"), new.split("\n")
    added, removed = (
        [
            _redacted(line[2:].strip(), known)
            for line in islice(filter(_is_bullet, filterfalse(others.__contains__, side)), count)
        ]
        for side, others in ((now, set(was)), (was, set(now)))
    )
    return added, removed


def _is_bullet(line: str) -> bool:
    return line.startswith("- ")


def without(texts: list[str], others: list[str]) -> list[str]:
    """`texts` less one occurrence for each in `others`."""
    return list((Counter(texts) - Counter(others)).elements()) if texts and others else texts


def _redacted(text: str, known: Collection[str]) -> str:
    # A placeholder's number depends on what else was redacted with it, which must not look like an edit.
    redact = Redactor(known)
    redacted = redact(text, keep_lines=True)
    return _PLACEHOLDER.sub("[REDACTED_SECRET_1]", redacted) if redact.count else text
