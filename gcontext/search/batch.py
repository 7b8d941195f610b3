"""Analysed notes turned into postings, in memory. A batch is searched as it is, or written out as a segment."""

import zlib
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcontext.search.analysis import Note

Array = NDArray[Any]


class Postings(NamedTuple):
    """The notes that hold a term, its weighted count in each, and every position at which it stands. All ascend.

    Positions run through all the notes, so one number gives the note, the line and the distance to other words.
    """

    notes: Array
    counts: Array
    positions: Array


@dataclass(frozen=True)
class Table:
    """What is known of each note and line. `starts` and `first_lines` have one more item, which ends the last note."""

    paths: list[str]
    titles: list[str]
    blobs: Array
    languages: Array
    days: Array
    header_lines: Array
    starts: Array
    first_lines: Array
    line_starts: Array
    line_numbers: Array
    line_weights: Array
    line_marks: Array
    vocabulary: Array
    """Sorted checksums of the terms, for ruling out many words at once."""

    def blob(self, note: int) -> str:
        return bytes(self.blobs[note]).hex()

    def may_hold(self, checksums: Array) -> Array:
        if not len(self.vocabulary):
            return np.zeros(len(checksums), bool)
        found: Array = self.vocabulary.take(self.vocabulary.searchsorted(checksums), mode="clip") == checksums
        return found


def term_bytes(term: str) -> bytes:
    return term.encode(errors="replace")


def checksums(terms: Iterable[str]) -> Array:
    return np.array([zlib.crc32(term_bytes(term)) for term in terms], np.uint32)


class Batch:
    """Add notes first. It is inverted when first read."""

    def __init__(self, notes: Iterable[Note] = ()) -> None:
        self._ids: dict[str, int] = defaultdict(count().__next__)
        self._stream = array("I")
        self._notes: list[tuple[str, str, str, int, int, int]] = []
        self._starts, self._first_lines = array("I", [0]), array("I", [0])
        self._line_starts, self._line_numbers, self._line_weights = array("I"), array("I"), array("B")
        self._line_marks = array("B")
        for note in notes:
            self.add(note)

    def __len__(self) -> int:
        return len(self._notes)

    @property
    def size(self) -> int:
        return len(self._stream)

    def add(self, note: Note) -> None:
        base = len(self._stream)
        self._notes.append((note.path, note.title, note.blob, note.language, note.day, note.header_lines))
        self._stream.extend(map(self._ids.__getitem__, note.terms))
        self._line_starts.extend([base + start for start in note.starts])
        self._line_numbers.extend(note.numbers)
        self._line_weights.extend(note.weights)
        self._line_marks.extend(note.marks)
        self._starts.append(len(self._stream))
        self._first_lines.append(len(self._line_starts))

    @cached_property
    def table(self) -> Table:
        paths, titles, blobs, languages, days, header_lines = (
            [note[column] for note in self._notes] for column in range(6)
        )
        return Table(
            list(map(str, paths)),
            list(map(str, titles)),
            np.frombuffer(bytes.fromhex("".join(map(str, blobs))), np.uint8).reshape(-1, 20),
            np.array(languages, np.uint8),
            np.array(days, np.int32),
            np.array(header_lines, np.uint32),
            starts=np.array(self._starts),
            first_lines=np.array(self._first_lines),
            line_starts=np.array(self._line_starts),
            line_numbers=np.array(self._line_numbers),
            line_weights=np.array(self._line_weights),
            line_marks=np.array(self._line_marks),
            vocabulary=np.sort(checksums(self._ids)),
        )

    def postings(self, term: str) -> Postings | None:
        number = self._ids.get(term)
        if number is None:
            return None
        (notes, counts, positions), note_ends, position_ends = self._inverted
        held = slice(note_ends[number], note_ends[number + 1])
        return Postings(notes[held], counts[held], positions[position_ends[number] : position_ends[number + 1]])

    def starting_with(self, beginning: str) -> list[str]:
        terms = self._sorted_terms
        return terms[bisect_left(terms, beginning) : bisect_left(terms, f"{beginning}\U0010ffff")]

    def items(self) -> Iterator[tuple[bytes, Postings]]:
        """Every term with its postings, in byte order."""
        for encoded, term in sorted((term_bytes(term), term) for term in self._ids):
            if postings := self.postings(term):
                yield encoded, postings

    @cached_property
    def _sorted_terms(self) -> list[str]:
        return sorted(self._ids)

    @cached_property
    def _inverted(self) -> tuple[Postings, list[int], list[int]]:
        table, stream = self.table, np.array(self._stream)
        # A stable sort of 16-bit keys is a radix sort, several times quicker.
        positions = np.argsort(stream.astype(np.uint16) if len(self._ids) < 1 << 16 else stream, kind="stable")
        terms = stream[positions]
        notes = np.repeat(np.arange(len(self), dtype=np.uint32), np.diff(table.starts))[positions]
        weights = np.repeat(table.line_weights, np.diff(table.line_starts, append=len(stream)))[positions]
        firsts = np.flatnonzero(np.append(True, (terms[1:] != terms[:-1]) | (notes[1:] != notes[:-1])))
        every_term = np.arange(len(self._ids) + 1, dtype=np.uint32)
        return (
            Postings(notes[firsts], np.add.reduceat(weights, firsts, dtype=np.uint32), positions.astype(np.uint32)),
            terms[firsts].searchsorted(every_term).tolist(),
            terms.searchsorted(every_term).tolist(),
        )
