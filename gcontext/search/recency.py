"""Telling whether two lines speak of the same thing, so that the later one can be shown first."""

from functools import lru_cache

from gcontext.search.languages import is_function_word, stem
from gcontext.search.words import words

_COMPARED_CHARS = 600


def likeness(one: str, other: str) -> float:
    """The share of their words that two lines have in common, from 0 to 1."""
    ours, theirs = _said(one[:_COMPARED_CHARS]), _said(other[:_COMPARED_CHARS])
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(maxsize=2_000)
def _said(line: str) -> frozenset[str]:
    return frozenset(stem(word, 0) for word in words(line, parts=False) if not is_function_word(word, 0))
