"""A note as the index sees it: its terms in order, line by line, and what its name and front matter say."""

import re
from dataclasses import dataclass, field
from itertools import chain

from gcontext.markdown.header import Header, header_end, read_header
from gcontext.markdown.summary import summarise
from gcontext.search.dates import HAS_YEAR, dates_in, first_day_in
from gcontext.search.languages import language_of, stem
from gcontext.search.words import folded, words

NAME_LINE = 0
"""The line number given to a note's file name, title and aliases, which may be on no line of it."""

NAME_WEIGHT, LABEL_WEIGHT, HEADING_WEIGHT = 3, 2, 2
LEVEL, ASKS, ENDS_ASKING, BULLET, LABEL_SHIFT = 7, 8, 16, 32, 6
"""The bits of a line's mark: a heading's level; whether it has a question, ends with one, and is a bullet; and how
many words its label has. A label is a speaker, a key or a row's first cell, as in `Owner: Priya`."""
_LABEL = re.compile(r"[-*+ \t>]*+(?:([^:|]{1,40}+):[*_]*+(?: |$)|\|([^|]{1,40}+)\|)")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_HEADING = re.compile(r" {0,3}(#{1,6}) ")
_INLINE_TAG = re.compile(r"(?<!\S)#(?!\d+\b)([\w/-]{1,100})")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,20}m")  # in pasted terminal output
_DATE_KEYS = ("date", "created", "published")
_PUNCTUATION = '.,:;!?*()[]"`'
_SAMPLE_CHARS = 1_500


@dataclass
class Note:
    """`starts` are offsets into `terms`, one for each line that has any. `day` is the note's own date, or 0."""

    path: str
    blob: str
    title: str
    language: int
    day: int
    header_lines: int
    terms: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)


def tag_term(tag: str) -> str:
    return "#" + folded(tag.strip().lstrip("#").strip("/"))[:200]


def lines_of(text: str) -> list[str]:
    return _LINE_BREAK.split(text) if "\r" in text else text.split("\n")


def header_lines(text: str) -> int:
    return len(lines_of(text[: header_end(text)])) - 1


class _Terms(dict[str, tuple[str, ...]]):
    """The terms of each space-separated chunk. Most chunks repeat, so this is where analysis gets its speed."""

    def __init__(self, language: int) -> None:
        self._language = language

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        if (bare := chunk.strip(_PUNCTUATION)) != chunk:
            terms = self[bare]
        else:
            terms = tuple([stem(word, self._language) if len(word) > 2 else word for word in words(chunk)])
        if len(terms) <= 8 and len(chunk) <= 80:
            self[chunk] = terms
        return terms


class Analyser:
    """Not for sharing between threads. Each cached chunk takes about 200 bytes."""

    def __init__(self, cached_chunks: int = 120_000) -> None:
        self._cached_chunks = cached_chunks
        self._terms: dict[int, _Terms] = {}

    def __call__(self, path: str, blob: str, text: str) -> Note:
        header = read_header(text)
        name = path.rpartition("/")[2][:-3]
        sample = text[header.end : header.end + _SAMPLE_CHARS]
        title = summarise(text if header.title else "\n" + sample).title  # a header is slow to read again
        language = language_of(folded(sample).split())
        note = Note(path, blob, title or name, language, _day(header, name, title), header_lines(text))
        if sum(map(len, self._terms.values())) > self._cached_chunks:
            self._terms.clear()
        terms_of = self._terms.setdefault(language, _Terms(language)).__getitem__
        terms, has_dates = note.terms, HAS_YEAR.search(f"{name} {text}")

        def add(line: str, number: int, weight: int, mark: int = 0) -> None:
            start = len(terms)
            terms.extend(chain.from_iterable(map(terms_of, line.split())))
            if has_dates and HAS_YEAR.search(line):
                terms.extend(term for when in dates_in(line) for term in when.terms())
            if len(terms) > start:
                note.starts.append(start)
                note.numbers.append(number)
                note.weights.append(weight)
                note.marks.append(mark)

        for label in {folded(label): label for label in (name, title, *header.aliases[:50])}.values():
            add(label, NAME_LINE, NAME_WEIGHT)
        add(path.rpartition("/")[0], NAME_LINE, 1)
        add(" ".join(header.tags), NAME_LINE, LABEL_WEIGHT)
        tags, fenced = list(header.tags), False
        for number, line in enumerate(lines_of(_COLOUR_CODE.sub("", text)), 1):
            if not line:
                continue
            level = 0
            if line.startswith(("```", "~~~")):
                fenced = not fenced
            elif "#" in line and not fenced:
                tags += _INLINE_TAG.findall(line)
                level = len(heading[1]) if (heading := _HEADING.match(line)) else 0
            add(line, number, HEADING_WEIGHT if level else 1, level or (0 if fenced else _mark(line)))
        if not terms:  # ranking counts on every note having a line
            add("untitled", NAME_LINE, 1)
        terms += _tag_terms(tags)
        return note


def _mark(line: str) -> int:
    mark = BULLET if line.startswith(("- ", "* ", "+ ")) else 0
    if "?" in line:
        mark |= ASKS | ENDS_ASKING * line.rstrip().endswith("?")
    if (":" in line or "|" in line) and (label := _LABEL.match(line)):
        length = len((label[1] or label[2]).split())
        mark |= length << LABEL_SHIFT if length <= 3 and not HAS_YEAR.search(label[0]) else 0
    return mark


def _tag_terms(tags: list[str]) -> list[str]:
    """A nested tag, such as clay/porcelain, also counts as its parents."""
    nested = (tag.split("/")[:8] for tag in tags)
    return list(dict.fromkeys(tag_term("/".join(parts[: end + 1])) for parts in nested for end in range(len(parts))))


def _day(header: Header, name: str, title: str) -> int:
    values = dict(header.values)
    stated = (value for key in _DATE_KEYS for value in values.get(key, ())[:1])
    return next(filter(None, map(first_day_in, (name, title, *stated))), 0)
