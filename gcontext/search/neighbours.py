"""The facts closest to a given one. Closeness is for showing and ordering: a true neighbour is as close as a rival."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gcontext.markdown.facts import Fact
from gcontext.markdown.lines import split_lines
from gcontext.markdown.outline import outline
from gcontext.memo import Memo
from gcontext.search.analysis import NAME_LINE
from gcontext.search.batch import Array, Postings
from gcontext.search.corpus import joined
from gcontext.search.finder import Finder
from gcontext.search.kindred import KIN, KIN_WORDS
from gcontext.search.languages import stem
from gcontext.search.statement import NUMBER, Statement, plain, statement, without_extras
from gcontext.search.words import words
from gcontext.vault import paths
from gcontext.vault.lessons import key_of
from gcontext.vault.view import View

LEAST_CLOSENESS, LEAST_SHARE_OF_BEST = 0.16, 0.4
KIN_WEIGHT, TITLE_WEIGHT, NUMBER_WEIGHT, PROSE_WEIGHT = 0.55, 0.6, 0.4, 0.8
SAME_KIND_BONUS, SAME_SUBJECT_BONUS = 1.15, 1.2
_CANDIDATES, _MOST_HOLDERS, _MOST_POSITIONS = 20, 20, 8_000
_MARKER = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+")
_TEMPLATES = re.compile(r"(?:^|/)_?templates?/", re.IGNORECASE)
_lines: Memo[list[str]] = Memo(2_000_000, lambda lines: 60 * len(lines) + sum(map(len, lines)))
_facts: Memo[dict[int, Fact]] = Memo(20_000, lambda facts: len(facts) + 1)


class Neighbour(NamedTuple):
    """`closeness` is about 1 for the same words, and 0 for none in common."""

    path: str
    fact: Fact
    closeness: float


class _Candidate(NamedTuple):
    path: str
    title: str
    language: int
    number: int


def holds_facts(path: str) -> bool:
    return not (paths.is_maintained(path) or _TEMPLATES.search(path))


def facts_by_line(view: View, path: str) -> dict[int, Fact]:
    """A readable note's facts as they are served, under each of their lines, counted from 1."""
    found = view.find(path)
    if found is None or view.notes.is_oversized(found[1]):
        return {}
    text = view.notes.text(*found)
    return _facts.get(
        path,
        lambda: {line + 1: fact for fact in outline(text).facts for line in range(fact.start, fact.end)},
        version=text,
    )


def line_of(view: View, path: str, number: int) -> str:
    """Empty if the note has gone, or has no such line."""
    entry = view.snapshot.entry(path)
    if entry is None or entry.kind != "file" or not view.can_read(path) or view.notes.is_oversized(entry):
        return ""
    text = view.notes.text(path, entry)
    lines = _lines.get(path, lambda: split_lines(text), version=text)
    return lines[number - 1] if number <= len(lines) else ""


def without_marker(line: str) -> str:
    marker = _MARKER.match(line)
    return line[marker.end() if marker else 0 :].strip()


class Neighbours:
    """Every statistic comes from the notes that the view shows."""

    def __init__(self, finder: Finder, view: View) -> None:
        self._finder, self._view = finder, view
        tables = finder.corpus.tables
        self._starts = [0, *accumulate(int(table.starts[-1]) for table in tables)]
        self._firsts = [0, *accumulate(len(table.paths) for table in tables)]
        line_counts = joined((np.diff(table.first_lines) for table in tables), np.intp)
        self._line_count = int(line_counts[finder.shown.visible].sum())

    def closest(self, text: str, count: int, wanted: Callable[[str, Fact], bool] = lambda *_: True) -> list[Neighbour]:
        """Best first, and none that is far, or far behind the best."""
        said = words(plain(text)[:400])
        own = set(statement(text).terms)
        asked = [word for word in dict.fromkeys(said) if stem(word, 0) in own]
        kin = dict.fromkeys(other for word in asked for other in KIN_WORDS.get(stem(word, 0), ()) if other not in asked)
        postings = {word: self._finder.word(word) for word in (*asked, *kin)}
        rarity = {word: self._rarity(found) for word, found in postings.items() if word not in kin or len(found.notes)}
        weighted = [
            (postings[word], (weight * (KIN_WEIGHT if word in kin else 1)) ** 2) for word, weight in rarity.items()
        ]
        typical = 0.75 * self._rarity(None)
        by_language: dict[int, dict[str, float]] = {}
        scored = []
        for candidate in self._candidates(weighted):
            line, language = line_of(self._view, candidate.path, candidate.number), candidate.language
            if language not in by_language:
                by_language[language] = {stem(word, language): weight for word, weight in rarity.items()}
            closeness = _closeness(
                statement(text, language),
                statement(without_marker(line), language),
                statement(f"{candidate.title} {paths.stem_of(candidate.path)}", language),
                by_language[language],
                typical,
            )
            scored.append((closeness * (1 if _MARKER.match(line) else PROSE_WEIGHT), candidate))
        found: list[Neighbour] = []
        for closeness, candidate in sorted(scored, key=lambda pair: (-pair[0], pair[1].path, -pair[1].number)):
            least = max(LEAST_CLOSENESS, LEAST_SHARE_OF_BEST * found[0].closeness if found else 0)
            if len(found) == count or closeness < least:
                break
            fact = facts_by_line(self._view, candidate.path).get(candidate.number)
            if fact and wanted(candidate.path, fact) and (candidate.path, fact) not in (seen[:2] for seen in found):
                found.append(Neighbour(candidate.path, fact, closeness))
        return found

    def holders(self, text: str) -> list[tuple[str, Fact]]:
        """Each note's first fact that says just this, bullets before prose."""
        finder, said, found = self._finder, without_extras(text), []
        phrase = '"' + " ".join(words(said, parts=False)[:40]) + '"'
        for note in finder.rank(finder.query(phrase, correct=False), finder.with_every_word(said), _MOST_HOLDERS):
            key, facts = key_of(note.path, text), facts_by_line(self._view, note.path).values()
            same = [
                fact for fact in facts if key_of(note.path, fact.text) == key and not paths.is_maintained(note.path)
            ]
            found += [(note.path, fact) for fact in sorted(same, key=lambda fact: not fact.is_bullet)[:1]]
        return sorted(found)

    def named(self, name: str) -> list[tuple[str, str]]:
        """The path and title of the notes that have one of these words in their path, title or aliases."""
        notes: set[int] = set()
        for word in words(name):
            for part, _, rows, numbers in self._lines_with(self._finder.word(word)):
                notes.update((rows[numbers == NAME_LINE] + self._firsts[part]).tolist())
        return sorted((table.paths[row], table.titles[row]) for table, row, _ in map(self._finder.corpus.locate, notes))

    def _uses(self, postings: Postings) -> int:
        return int(postings.counts[self._finder.shown.visible[postings.notes]].sum())

    def _rarity(self, postings: Postings | None) -> float:
        """By lines, since a young vault has all its facts in a few notes."""
        return math.log(1 + (self._line_count + 50) / (max(1, self._uses(postings) if postings else 1) + 1))

    def _lines_with(self, postings: Postings) -> Iterator[tuple[int, Array, Array, Array]]:
        """For each table: its place, and the visible lines with the term, their notes' rows and their numbers."""
        cuts = postings.positions.searchsorted(self._starts).tolist()
        for part, table in enumerate(self._finder.corpus.tables):
            if cuts[part] < cuts[part + 1]:
                positions = postings.positions[cuts[part] : cuts[part + 1]] - np.uint32(self._starts[part])
                lines = np.unique(table.line_starts.searchsorted(positions, "right") - 1)
                rows = table.first_lines.searchsorted(lines.astype(table.first_lines.dtype), "right") - 1
                shown = self._finder.shown.visible[rows + self._firsts[part]]
                yield part, lines[shown], rows[shown], table.line_numbers[lines[shown]]

    def _candidates(self, weighted: list[tuple[Postings, float]]) -> list[_Candidate]:
        """The lines with most of the rarer words. A word of a note's name counts for each of its lines."""
        corpus, room = self._finder.corpus, _MOST_POSITIONS
        keys, weights, lengths = [], [], []
        named = np.zeros(len(corpus.live))
        for postings, weight in sorted(weighted, key=lambda pair: -pair[1]):
            uses = self._uses(postings)
            if not uses or (keys and uses > room):
                continue
            room -= uses
            for part, lines, rows, numbers in self._lines_with(postings):
                table, notes = corpus.tables[part], rows + self._firsts[part]
                named[notes[numbers == NAME_LINE]] += weight * TITLE_WEIGHT**2
                body = (numbers > table.header_lines[rows]) & (table.line_weights[lines] == 1)
                ends = np.minimum(table.line_starts.take(lines + 1, mode="clip"), table.starts[rows + 1])
                ends = np.where(lines + 1 < len(table.line_starts), ends, table.starts[-1])
                keys.append((notes[body].astype(np.int64) << 32) | numbers[body])
                weights.append(np.full(int(body.sum()), weight))
                lengths.append((ends - table.line_starts[lines])[body])
        unique, firsts, slots = np.unique(joined(keys, np.int64), return_index=True, return_inverse=True)
        scores = np.bincount(slots, joined(weights, np.float64), len(unique)) + named[unique >> 32]
        scores = scores / np.sqrt(joined(lengths, np.float64)[firsts] + 8)
        found = []
        for key in unique[np.argsort(-scores, kind="stable")[: 5 * _CANDIDATES]].tolist():
            table, row, _ = corpus.locate(key >> 32)
            if holds_facts(table.paths[row]):
                found.append(
                    _Candidate(table.paths[row], table.titles[row], int(table.languages[row]), key & 0xFFFFFFFF)
                )
            if len(found) == _CANDIDATES:
                break
        return found


def _closeness(new: Statement, old: Statement, title: Statement, rarity: dict[str, float], typical: float) -> float:
    """A cosine of terms weighted by rarity, in which a kindred word or one of the note's title is part of a match."""

    def weight(term: str, said: Statement) -> float:
        return rarity.get(term, typical) * (NUMBER_WEIGHT if NUMBER in said.values.get(term, ()) else 1)

    ours, theirs = set(new.terms), set(old.terms)
    product, spare = 0.0, theirs - ours
    for term in new.terms:
        if term in theirs:
            product += weight(term, new) ** 2
        elif term in title.terms:
            product += TITLE_WEIGHT * weight(term, new) ** 2
        elif kin := min(KIN.get(term, frozenset()) & spare, default=None):
            spare.discard(kin)
            product += KIN_WEIGHT * min(weight(term, new), weight(kin, old)) ** 2
    if not product or not theirs:
        return 0
    lengths = (math.hypot(*(weight(term, said) for term in said.terms)) for said in (new, old))
    kinds = [
        {kind for term in set(a.values) - set(b.terms) for kind in a.values[term]} for a, b in ((new, old), (old, new))
    ]
    bonus = (SAME_KIND_BONUS if kinds[0] & kinds[1] else 1) * (SAME_SUBJECT_BONUS if old.terms[0] in ours else 1)
    return bonus * product / math.prod(lengths) / SAME_SUBJECT_BONUS
