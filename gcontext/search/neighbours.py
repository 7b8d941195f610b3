"""The facts closest to a given one. Closeness is for showing and ordering: a true neighbour is as close as a rival."""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gcontext.markdown.facts import Fact
from gcontext.search.analysis import NAME_LINE
from gcontext.search.batch import Array, Postings
from gcontext.search.closeness import KIN_WEIGHT, TITLE_WEIGHT, closeness_of, damped
from gcontext.search.corpus import joined
from gcontext.search.finder import Finder
from gcontext.search.kindred import KIN_WORDS, joined_up, phrase_words
from gcontext.search.languages import stem
from gcontext.search.semantic import Semantic
from gcontext.search.statement import plain, statement, without_extras
from gcontext.search.words import words
from gcontext.vault import paths
from gcontext.vault.fact_lines import facts_by_line, holds_facts, line_of, without_marker
from gcontext.vault.lessons import key_of
from gcontext.vault.view import View

LEAST_CLOSENESS, LEAST_SHARE_OF_BEST = 0.15, 0.4
PROSE_WEIGHT, HOME_BONUS = 0.8, 1.2
MEANING_SHARE, UNRELATED_COSINE = 0.5, 0.18
_COMPARED, _GISTS, _PASSAGES, _PASSAGE_LINES = 10, 20, 3, 10
_CANDIDATES, _MOST_HOLDERS, _MOST_POSITIONS = 20, 20, 8_000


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


class Neighbours:
    """Every statistic comes from the notes that the view shows."""

    def __init__(self, finder: Finder, view: View, semantic: Semantic | None = None) -> None:
        self._finder, self._view, self._semantic = finder, view, semantic
        tables = finder.corpus.tables
        self._starts = [0, *accumulate(int(table.starts[-1]) for table in tables)]
        self._firsts = [0, *accumulate(len(table.paths) for table in tables)]
        line_counts = joined((np.diff(table.first_lines) for table in tables), np.intp)
        self._line_count = int(line_counts[finder.shown.visible].sum())

    def closest(
        self,
        text: str,
        count: int,
        wanted: Callable[[str, Fact], bool] = lambda *_: True,
        home: str = "",
        far: float = LEAST_CLOSENESS,
    ) -> list[Neighbour]:
        """Best first, and none that is far, or far behind the best. `home` is the note that the fact is for."""
        scores = self._by_words(text, min(4 * count, _CANDIDATES))
        if self._semantic:
            scores = self._with_meaning(self._semantic, text, scores)
        scores = {place: score * (HOME_BONUS if place[0] == home else 1) for place, score in scores.items()}
        found: list[Neighbour] = []
        for (path, number), closeness in sorted(scores.items(), key=lambda item: (-item[1], item[0][0], -item[0][1])):
            least = max(far, LEAST_SHARE_OF_BEST * found[0].closeness if found else 0)
            if len(found) == count or closeness < least:
                break
            fact = facts_by_line(self._view, path).get(number)
            if fact and wanted(path, fact) and (path, fact) not in (seen[:2] for seen in found):
                found.append(Neighbour(path, fact, closeness))
        return found

    def _by_words(self, text: str, compared: int) -> dict[tuple[str, int], float]:
        """By path and line number."""
        own = set(statement(text).terms)
        asked = [word for word in dict.fromkeys(words(joined_up(plain(text)[:400]))) if stem(word, 0) in own]
        kin = [other for word in asked for other in KIN_WORDS.get(stem(word, 0), ())]
        shares = dict.fromkeys(kin, KIN_WEIGHT) | dict.fromkeys(asked, 1.0)
        shares = {part: share for word, share in shares.items() for part in phrase_words(word)} | shares
        postings = {word: self._finder.word(word) for word in shares}
        rarity = {word: self._rarity(found) for word, found in postings.items() if len(found.notes) or word in asked}
        weighted = [
            (postings[word], shares[word] * damped(stem(word, 0), weight) ** 2) for word, weight in rarity.items()
        ]
        typical = 0.75 * self._rarity(None)
        by_language: dict[int, dict[str, float]] = {}
        scores = {}
        for path, title, language, number in self._candidates(weighted, compared):
            line = line_of(self._view, path, number)
            if language not in by_language:
                by_language[language] = {stem(word, language): weight for word, weight in rarity.items()}
            said = (
                statement(part, language) for part in (text, without_marker(line), f"{title} {paths.stem_of(path)}")
            )
            closeness = closeness_of(*said, rarity=by_language[language], typical=typical)
            scores[path, number] = closeness * (PROSE_WEIGHT if without_marker(line) == line.strip() else 1)
        return scores

    def _with_meaning(
        self, semantic: Semantic, text: str, scores: dict[tuple[str, int], float]
    ) -> dict[tuple[str, int], float]:
        """The model compares the best lines by words, and those of the passages that are closest in meaning."""
        corpus, said = self._finder.corpus, plain(text)
        meaning = semantic.meaning(corpus, said)
        if meaning is None:
            return scores
        places = dict.fromkeys(sorted(scores, key=lambda place: -scores[place])[:_COMPARED])
        gists = meaning.gists * self._finder.shown.visible
        notes = np.argsort(-gists, kind="stable")[:_GISTS]
        notes = notes[gists[notes] > 0]
        cosines, firsts = meaning.closeness(notes)
        for slot in np.argsort(-np.nan_to_num(cosines), kind="stable")[:_PASSAGES].tolist():
            table, row, _ = corpus.locate(int(notes[slot]))
            path, first = table.paths[row], int(firsts[slot])
            facts = facts_by_line(self._view, path) if holds_facts(path) else {}
            lines = (fact.line for number in range(first, first + _PASSAGE_LINES) if (fact := facts.get(number)))
            places |= dict.fromkeys((path, line) for line in lines)
        texts = [plain(without_marker(line_of(self._view, *place))) for place in places]
        return {
            place: (1 - MEANING_SHARE) * scores.get(place, 0)
            + MEANING_SHARE * max(0, cosine - UNRELATED_COSINE) / (1 - UNRELATED_COSINE)
            for place, cosine in zip(places, semantic.cosines(said, texts), strict=True)
        }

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

    def _candidates(self, weighted: list[tuple[Postings, float]], count: int) -> list[_Candidate]:
        """The lines with most of the rarer words. A word of a note's name counts for each of its lines."""
        corpus, room = self._finder.corpus, _MOST_POSITIONS
        keys: list[Array] = []
        weights, lengths = [], []
        named = np.zeros(len(corpus.live))
        for postings, weight in sorted(weighted, key=lambda pair: -pair[1]):
            uses = self._uses(postings)
            if not uses or (keys and uses > room):
                continue
            room -= uses
            for part, lines, rows, numbers in self._lines_with(postings):
                table, notes = corpus.tables[part], rows + self._firsts[part]
                named[notes[numbers == NAME_LINE]] += weight * TITLE_WEIGHT / 2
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
        for key in unique[np.argsort(-scores, kind="stable")[: 5 * count]].tolist():
            table, row, _ = corpus.locate(key >> 32)
            if holds_facts(table.paths[row]):
                found.append(
                    _Candidate(table.paths[row], table.titles[row], int(table.languages[row]), key & 0xFFFFFFFF)
                )
            if len(found) == count:
                break
        return found
