"""Text to words. Notes and queries are cut up the same way, and nothing in either is syntax."""

import re
import unicodedata
from operator import add

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces. Korean has, but glues particles to its words.
_UNSPACED = f"\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3{_HAN}"
# `\w` leaves out the vowel signs of Indic scripts.
_LETTERS = rf"(?:[^\W{_UNSPACED}]++|[\u0900-\u0963\u0966-\u0dff]++)"
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTERS}+(?:\.\d+)*(?:\+\+|#(?!\w))?|[{_EMOJI}])")
_IS_HAN, _NOT_HAN = re.compile(f"[{_HAN}]"), re.compile(f"[^{_HAN}]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CLITIC = re.compile(r"(?<=\w)['’](?:s|ll|ve|re|d|m)\b", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u200c\u200d\ufe0f]")
_UNITS = {"%": "percent", "$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "°": "degree"}
_MAY_BE_AMOUNT = re.compile(r"\d[,'’_]\d|[%$€£¥°]|[^\D0-9]")
_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}([,'’_])\d{3}(?:\1\d{3})*(?![\d,]\d|\d)")
_UNIT = re.compile(r"([$€£¥])(\d[\w.]{0,20})|(?:(?<=\d)|(?<!\S))([%€£¥°]|\$(?<=\d\$))(?![0-9A-Fa-f]{2})")
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")
_HASH = re.compile(r"[0-9a-f]{7,}")
_WORD_CHARS = 64
_MOST_PARTS = 8


def _plain_letters() -> dict[int, str]:
    """Latin and Greek letters without their accents, and one form for letters that people type either way."""
    alef, yeh, kaf = "\u0627", "\u064a", "\u0643"
    letters = {"ı": "i", "ł": "l", "đ": "d", "ø": "o", "œ": "oe", "æ": "ae", "ё": "е", "\u0307": ""}
    letters |= {"\u0622": alef, "\u0623": alef, "\u0625": alef, "\u06cc": yeh, "\u06a9": kaf}
    table = {ord(letter): plain for letter, plain in letters.items()}
    for code in (*range(0xC0, 0x250), *range(0x370, 0x400), *range(0x1E00, 0x2000)):
        decomposed = unicodedata.normalize("NFD", chr(code))
        if len(decomposed) > 1:
            table[code] = decomposed[0]
    return table


_PLAIN = _plain_letters()


def folded(word: str) -> str:
    return word.lower() if word.isascii() else word.casefold().translate(_PLAIN)


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def words(text: str, *, parts: bool = True) -> list[str]:
    """Folded words in order. With `parts`, an identifier such as ERR_CONN_RESET or getUser is followed by its parts."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    if text.isalpha() and text[1:].islower() and (text.isascii() or not _IS_UNSPACED.search(text)):
        return [folded(text[:_WORD_CHARS])]
    found: list[str] = []
    text = _plain_amounts(text) if _MAY_BE_AMOUNT.search(text) else text
    for run, word in _TOKEN.findall(_CLITIC.sub("", text) if "'" in text or "’" in text else text):
        if run:
            found += _pairs(run)
        elif word := word.strip("_")[:_WORD_CHARS]:
            found.append(folded(word))
            if parts and not (word.isalpha() and word[1:].islower()):
                found += map(folded, _parts(word))
    return found


def _plain_amounts(text: str) -> str:
    """`$1,200` as `1200 dollar`, in Latin digits."""
    text = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    text = _THOUSANDS.sub(lambda number: number[0].replace(number[1], ""), text)
    return _UNIT.sub(lambda found: f" {found[2] or ''} {_UNITS[found[1] or found[3]]} ", text)


def _parts(word: str) -> list[str]:
    if _HASH.fullmatch(word):
        return []
    parts = _PART.findall(word) if word.isascii() else [part for part in word.split("_") if part]
    if len(parts) == 1:  # Notepad++ is a kind of notepad, but C++ is not C
        return parts if parts[0] != word and len(parts[0]) > 1 else []
    return parts if len(parts) <= _MOST_PARTS else [part for part in word.split("_") if part and part != word]


def _pairs(run: str) -> list[str]:
    """Overlapping pairs of characters. A Han character is often a word by itself, so it counts alone too."""
    if len(run) == 1:
        return [run]
    pairs = list(map(add, run, run[1:]))
    if "\uac00" <= run[0] <= "\ud7a3":  # so is the first syllable of a Korean word, before its particle
        return [run[0], *pairs]
    if not _IS_HAN.search(run):
        return pairs
    found = [""] * (2 * len(run) - 1)
    found[::2], found[1::2] = _NOT_HAN.sub(" ", run), pairs
    return [term for term in found if term != " "]
