"""The pairs of lines that share enough words to be worth comparing, found without comparing every pair.

Two lines meet if they have a key in common that few lines have: a term, their first two or three terms, or all their
terms. A write changes few keys, so only those are looked at again, and the result is the same as from scratch.
"""

import re
import zlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from gcontext.markdown.encoding import decode
from gcontext.markdown.header import header_end
from gcontext.search.analysis import lines_of
from gcontext.search.batch import Array
from gcontext.search.kindred import EVERYDAY, HEADS, KINDS, SINGLE
from gcontext.search.languages import language_of
from gcontext.search.statement import chunk_terms, plain
from gcontext.search.words import folded

FEW = 24
_LONGEST_LINE, _MASK_WORDS, _SPARE_ROWS, _CACHED_CHUNKS = 400, 4, 20_000, 200_000
_BULLETS = ("- ", "* ", "+ ")
_NO_STATEMENT = re.compile(r"[#|>!<%`~]|\d+[.)] |[-*+] \[.\] ")
_MIX = np.uint32(0x9E3779B1)


class Scanned(NamedTuple):
    """A note's rows are `first` up to `end`. `keys` are theirs, in no order."""

    first: int
    end: int
    keys: Array
    language: int


class _Hashes(dict[str, tuple[int, ...]]):
    def __init__(self, language: int) -> None:
        self._language = language

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        said = [term for term in chunk_terms(chunk, self._language) if not (term[0].isdigit() or term in EVERYDAY)]
        # A tool's kind counts twice, since two facts that each name one need have little else in common.
        kinds = (f"{kind}:" for term in said for kind in KINDS.get(term, ()) if kind in SINGLE)
        terms = (*(HEADS.get(term, term) for term in said), *kinds)
        hashes = self[chunk] = tuple(zlib.crc32(term.encode(errors="replace")) for term in terms)
        return hashes


class Overlaps:
    """A row is a line of a note. Rows are only ever added, so a pair of rows always means the same two texts."""

    def __init__(self, notes: Iterable[tuple[str, bytes]]) -> None:
        self.notes: dict[str, Scanned] = {}
        self.paths: list[str] = []
        self.lines = array("I")
        self._hashes: dict[int, _Hashes] = {}
        keys, rows, masks, sizes, bullets = self._scan(notes)
        spare = _SPARE_ROWS + len(sizes) // 4
        self._masks = np.pad(masks, ((0, 0), (0, spare)))
        self._sizes, self._bullets = np.pad(sizes, (0, spare)), np.pad(bullets, (0, spare))
        self._live = np.ones(len(self._sizes), bool)
        self._gone = 0
        self._base, self._recent = _sorted(keys, rows), (keys[:0], rows[:0])
        self._met = self._meet(*self._base)
        self._unsettled = _packed(*self._met[1:])
        self._hashes.clear()

    def changed_pairs(self) -> list[tuple[tuple[int, int], bool]]:
        """The pairs that updates have had a bearing on since the last call, and whether each still meets."""
        pairs, self._unsettled = np.unique(self._unsettled), self._unsettled[:0]
        if not len(pairs):
            return []
        meets = np.isin(pairs, _packed(*self._met[1:])[np.isin(self._met[1], pairs >> np.uint64(32), kind="table")])
        return [(divmod(pair, 1 << 32), holds) for pair, holds in zip(pairs.tolist(), meets.tolist(), strict=True)]

    def update(self, notes: list[tuple[str, bytes]]) -> bool:
        """A note that has gone has no bytes. False once there is no room left: start again with a new one."""
        old = [self.notes.pop(path) for path, _ in notes if path in self.notes]
        first = len(self.lines)
        keys, rows, masks, sizes, bullets = self._scan(notes)
        if len(self.lines) > len(self._live):
            return False
        added = slice(first, len(self.lines))
        self._masks[:, added], self._sizes[added], self._bullets[added] = masks, sizes, bullets
        for note in old:
            self._live[note.first : note.end] = False
            self._gone += note.end - note.first
        staying = self._live[self._recent[1]]
        self._recent = _sorted(np.append(self._recent[0][staying], keys), np.append(self._recent[1][staying], rows))
        touched = np.unique(np.concatenate([keys, *(note.keys for note in old)]))
        held = [self._holding(touched, *part) for part in (self._base, self._recent)]
        met = self._meet(*_sorted(*map(np.concatenate, zip(*held, strict=True))))
        outdated = np.isin(self._met[0], touched)
        self._unsettled = np.concatenate([self._unsettled, _packed(*self._met[1:, outdated]), _packed(*met[1:])])
        self._met = np.concatenate([self._met[:, ~outdated], met], axis=1)
        return True

    def _holding(self, wanted: Array, keys: Array, rows: Array) -> tuple[Array, Array]:
        """The live rows with these keys. Of a common key, enough to show that it is common."""
        starts = keys.searchsorted(wanted)
        counts = np.minimum(keys.searchsorted(wanted, "right") - starts, FEW + 1 + self._gone)
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        places = places[self._live[rows[places]]]
        return keys[places], rows[places]

    def _meet(self, keys: Array, rows: Array) -> Array:
        """Columns of a key and two of its rows that have many terms in common, one of them a bullet."""
        counts = np.unique(keys, return_counts=True)[1]
        few = np.repeat((counts > 1) & (counts <= FEW), counts)
        keys, rows = keys[few], rows[few]
        masks, sizes, bullets = self._masks[:, rows], self._sizes[rows], self._bullets[rows]
        found = [np.zeros((3, 0), np.uint32)]
        for step in range(1, min(FEW, len(keys))):
            one, other = slice(None, -step), slice(step, None)
            meeting = (keys[one] == keys[other]) & (bullets[one] | bullets[other])
            if not (keys[one] == keys[other]).any():
                break
            shared = np.bitwise_count(masks[:, one] & masks[:, other]).sum(axis=0, dtype=np.int16)
            fewest = np.minimum(sizes[one], sizes[other])
            meeting &= (5 * shared >= 2 * fewest) & (4 * shared >= 3 * fewest - 7)  # long lines share more by chance
            meeting &= 5 * shared >= np.maximum(sizes[one], sizes[other])
            at = np.flatnonzero(meeting)
            found.append(np.stack([keys[at], rows[at], rows[at + step]]))
        return np.concatenate(found, axis=1)

    def _scan(self, notes: Iterable[tuple[str, bytes]]) -> tuple[Array, Array, Array, Array, Array]:
        """Adds the notes' rows. Returns keys and their rows, and each row's mask of terms, size and kind."""
        first, terms, sizes, bullets, scanned = len(self.lines), array("I"), array("h"), array("B"), []
        for path, data in notes:
            text = decode(data).text
            language = language_of(folded(text[:1_500]).split())
            if sum(map(len, self._hashes.values())) > _CACHED_CHUNKS:
                self._hashes.clear()
            hashes = self._hashes.setdefault(language, _Hashes(language)).__getitem__
            start, first_term = len(self.lines), len(terms)
            for number, line, is_bullet in _statements(text):
                if said := dict.fromkeys(chain.from_iterable(map(hashes, line.split()))):
                    terms.extend(said)
                    sizes.append(len(said))
                    bullets.append(is_bullet)
                    self.lines.append(number)
            self.paths += [path] * (len(self.lines) - start)
            scanned.append((path, start, len(self.lines), slice(first_term, len(terms)), language))
        hashed, counts = np.array(terms, np.uint32), np.array(sizes, np.int16)
        rows = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
        joint = _joint_keys(hashed, counts)
        for path, start, end, own, language in scanned:
            keys = np.append(hashed[own], joint[:, start - first : end - first])
            self.notes[path] = Scanned(start, end, keys, language)
        all_rows = np.append(rows, np.tile(np.arange(len(counts), dtype=np.uint32), len(joint))) + np.uint32(first)
        masks = np.zeros((_MASK_WORDS, len(counts)), np.uint64)
        np.bitwise_or.at(masks, ((hashed >> 6) % _MASK_WORDS, rows), np.uint64(1) << (hashed % 64).astype(np.uint64))
        return np.append(hashed, joint), all_rows, masks, counts, np.array(bullets, bool)


def _statements(text: str) -> Iterator[tuple[int, str, bool]]:
    """Bullets and short lines of prose. Steps, tasks, tables, quotations and code state nothing that lasts."""
    skipped, is_code = len(lines_of(text[: header_end(text)])) - 1, False
    for number, raw in enumerate(lines_of(text)[skipped:], skipped + 1):
        line = raw.strip()
        if _NO_STATEMENT.match(line):
            is_code ^= line.startswith(("```", "~~~"))
        elif not is_code and 8 < len(line) < _LONGEST_LINE:
            is_bullet = line.startswith(_BULLETS)
            line = line[2:] if is_bullet else line
            yield number, plain(line) if "[" in line or ":" in line else line, is_bullet


def _joint_keys(hashed: Array, counts: Array) -> Array:
    """For each row: its first two terms, its first three, and all of them in any order."""
    if not len(counts):
        return np.zeros((3, 0), np.uint32)
    starts = np.cumsum(counts) - counts
    first, second, third = (hashed[starts + np.minimum(step, counts - 1)] for step in range(3))
    two = first * _MIX + second
    return np.stack([two, two * _MIX + third, ~np.add.reduceat(hashed * _MIX, starts, dtype=np.uint32)])


def _packed(high: Array, low: Array) -> Array:
    packed: Array = (high.astype(np.uint64) << np.uint64(32)) | low
    return packed


def _sorted(keys: Array, rows: Array) -> tuple[Array, Array]:
    packed = np.sort(_packed(keys, rows))
    return (packed >> np.uint64(32)).astype(np.uint32), packed.astype(np.uint32)
