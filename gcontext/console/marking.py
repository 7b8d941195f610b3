"""Marking the words of a query in a text, cut and folded as the search does it."""

import unicodedata
from functools import lru_cache
from itertools import groupby

from markupsafe import Markup

from gcontext.names import is_word
from gcontext.search.languages import is_function_word, stem
from gcontext.search.words import is_unspaced, words

_ENGLISH, _MOST_TERMS, _MOST_CHARS = 0, 60, 20_000


class Marker:
    def __init__(self, query: str) -> None:
        terms = list(dict.fromkeys(words(query)))[:_MOST_TERMS]
        terms = [term for term in terms if not is_function_word(term, _ENGLISH)] or terms
        self._unspaced = {term for term in terms if is_unspaced(term)}
        spaced = set(terms) - self._unspaced
        self._stems = {stem(term, _ENGLISH) for term in spaced}
        # The note's language isn't known here, so a word's beginning stands for its other forms.
        self._beginnings = tuple(term[: max(4, len(term) - 2)] for term in spaced if len(term) > 2)
        self._inside = [term for term in spaced if len(term) > 2 and not term.isascii()]

    def __call__(self, text: str) -> Markup:
        """`text` escaped, with `<mark>` around what matches."""
        levels: list[int] = []
        for kind, chars in groupby(text[:_MOST_CHARS], _kind):
            run = "".join(chars)
            levels += self._in_unspaced(run) if kind == "unspaced" else [2 * bool(kind and self._has(run))] * len(run)
        least, position, pieces = max([1, *levels]), 0, []  # a lone character counts only where nothing else does
        for is_marked, group in groupby(levels, lambda level: level >= least):
            piece = text[position : (position := position + len(list(group)))]
            pieces.append(Markup("<mark>{}</mark>").format(piece) if is_marked else piece)
        return Markup().join([*pieces, text[position:]])

    def _has(self, word: str) -> bool:
        return any(
            form.startswith(self._beginnings)
            or stem(form, _ENGLISH) in self._stems
            or any(term in form for term in self._inside)
            for form in words(word)
        )

    def _in_unspaced(self, run: str) -> list[int]:
        plain = [unicodedata.normalize("NFKC", char) for char in run]
        levels = [int(char in self._unspaced) for char in plain]
        for at in range(len(run) - 1):
            if plain[at] + plain[at + 1] in self._unspaced:
                levels[at : at + 2] = 2, 2
        return levels


@lru_cache(maxsize=8_192)
def _kind(char: str) -> str:
    return "unspaced" if is_unspaced(unicodedata.normalize("NFKC", char)) else "word" if is_word(char, "_") else ""
