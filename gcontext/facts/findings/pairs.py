"""Rivals and duplicates among the facts that one caller can read."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from gcontext.facts.findings.finding import Lead, Quote, Remedy, call, finding_id
from gcontext.facts.findings.overlaps import Overlaps
from gcontext.facts.findings.verdicts import PairVerdict, judge
from gcontext.facts.routing import GENERAL_NOTE, is_inbox
from gcontext.history.authorship import Authorship, Origin
from gcontext.markdown.facts import Fact
from gcontext.markdown.links import links_in
from gcontext.markdown.outline import outline
from gcontext.search.statement import Statement, statement
from gcontext.search.words import words
from gcontext.vault import paths
from gcontext.vault.change import EditFacts
from gcontext.vault.fact_lines import facts_by_line, line_of, without_marker
from gcontext.vault.lessons import key_of
from gcontext.vault.view import View

LEAST_STRENGTH = 0.5
ONE_COMMIT, ONE_LIST = 0.65, 0.56
_RECORD = re.compile(r"\d{4}-\d\d-\d\d|\bv?\d+\.\d+|change ?log|release notes", re.IGNORECASE)
_ONE_EACH = re.compile(r"(?:^|/)(?:projects|people|customers|clients|services|teams|vendors)/([^/]+)", re.IGNORECASE)
_NO_SUBJECT = re.compile(
    r"[^:.]{1,30}:[*_]* |[A-Z][a-z]+(?:s|ed) (?:on|in|at|by|to|for|from|with|the|an?) |(?:It|This|He|She|They)\b"
)
_LABEL = re.compile(r"(?:Example|Note|Tip|Correct|Incorrect|(?:Not r|R)ecommended)s?:")
_INSTRUCTION = re.compile(r"(?:To|If|When|An?|Select|Click|Tap|Press|Open|Create|Enter|Choose|Learn|See|How) ")
_TELLING = ("remember", "propose", "feedback", "approve")
_LEAST_WORDS = 3


@dataclass(frozen=True)
class _Side:
    path: str
    fact: Fact
    said: Statement
    origin: Origin | None

    @property
    def order(self) -> tuple[object, ...]:
        return (
            self.origin.order if self.origin else (0, 0),
            self.said.tells_change,
            is_inbox(self.path),
            self.path,
            self.fact,
        )

    @property
    def key(self) -> str:
        return key_of(self.path, self.fact.text)

    @property
    def quote(self) -> Quote:
        return Quote(self.path, self.fact.text)


@dataclass(frozen=True)
class _Pair:
    earlier: _Side
    later: _Side
    verdict: PairVerdict
    is_one_commit: bool

    @cached_property
    def lead(self) -> Lead:
        kind = self.verdict.kind
        going, staying = self.earlier, self.later
        # Of duplicates, the one that stays is a person's prose, or has sub-points, or is filed, or says more.
        if kind == "duplicate" and _worth(going) >= _worth(staying):
            going, staying = staying, going
        remedy = _remedy(kind, going, staying, self.is_one_commit)
        name = finding_id(kind, going.key, staying.key)
        return Lead(name, kind, self.verdict.strength, going.quote, staying.quote, lambda _: remedy)


class Pairs:
    def __init__(self, overlaps: Overlaps, authorship: Authorship) -> None:
        self._overlaps, self._authorship = overlaps, authorship
        self._pairs: dict[tuple[int, int], _Pair] = {}

    def leads(self, view: View) -> list[Lead]:
        pairs = self._pairs
        for rows, meets in self._overlaps.changed_pairs():
            pairs.pop(rows, None)
            if meets and (pair := self._judge(view, rows)):
                pairs[rows] = pair
        # Three of a pattern, written at once, are a series or a template's wording.
        partners = Counter(row for rows, pair in pairs.items() if pair.is_one_commit for row in rows)
        return [
            pair.lead
            for rows, pair in pairs.items()
            if not pair.is_one_commit or max(partners[row] for row in rows) <= (1 if pair.lead.kind == "rival" else 2)
        ]

    def _judge(self, view: View, rows: tuple[int, int]) -> _Pair | None:
        places = [(self._overlaps.paths[row], self._overlaps.lines[row]) for row in rows]
        language = max(self._overlaps.notes[path].language for path, _ in places)
        # The lines alone rule out nearly all, and parsing their notes costs more.
        lines = [without_marker(line_of(view, *place)) for place in places]
        glance = judge(*(statement(line, language) for line in lines), loosely=True)
        if glance is None or glance.strength < LEAST_STRENGTH:
            return None
        origins = [self._authorship.lines(view, path, [line]).get(line) for path, line in places]
        is_one_commit = len({origin and origin.commit for origin in origins}) == 1
        is_told = any(origin and origin.trailers.get("Op") in _TELLING for origin in origins)
        if not (is_told or all(map(_is_a_sentence, lines))):
            return None
        sides = [
            _Side(path, fact, statement(fact.text, language), origin)
            for (path, line), origin in zip(places, origins, strict=True)
            if (fact := facts_by_line(view, path).get(line)) and _stands(path, fact)
        ]
        if len({(side.path, side.fact) for side in sides}) < 2 or _are_apart(
            *((side.path, side.fact) for side in sides)
        ):
            return None
        earlier, later = sorted(sides, key=lambda side: side.order)
        verdict = judge(earlier.said, later.said, loosely=is_told and not is_one_commit)
        if verdict and is_one_commit:
            verdict = verdict._replace(strength=verdict.strength * _doubt(view, verdict, earlier, later))
        return _Pair(earlier, later, verdict, is_one_commit) if verdict and verdict.strength >= LEAST_STRENGTH else None


def _doubt(view: View, verdict: PairVerdict, one: _Side, other: _Side) -> float:
    """One author who wrote both at once probably meant both, above all in one list."""
    if verdict.kind == "duplicate" and not (one.fact.is_bullet and other.fact.is_bullet):
        return 0
    if one.path != other.path:
        return ONE_COMMIT
    note = outline(view.notes.text(*view.note(paths.NotePath(one.path))))
    if note.section_of(one.fact.start) is not note.section_of(other.fact.start) or one.fact.depth or other.fact.depth:
        return 0  # each is said of its own heading or parent
    return ONE_LIST if verdict.kind == "rival" or one.key == other.key else 0


def _is_a_sentence(line: str) -> bool:
    """Documents are full of lines that read alike and state nothing: labels, examples, steps and captions."""
    is_marked = line.startswith(("`", "*", "_", "[", "{", "(")) or _LABEL.match(line) or "**" in line
    return not is_marked and not line[:1].islower() and not _INSTRUCTION.match(line)


def _stands(path: str, fact: Fact) -> bool:
    """Whether it claims something to be so now: a diary's entry, a release note and a list of links don't."""
    unlinked = fact.text
    for link in reversed(list(links_in(fact.text))):
        unlinked = unlinked[: link.start] + unlinked[link.end :]
    is_record = _RECORD.search(f"{path} {fact.section}")
    return not is_record and len(words(unlinked, parts=False)) >= _LEAST_WORDS and not fact.text.endswith(":")


def _are_apart(one: tuple[str, Fact], other: tuple[str, Fact]) -> bool:
    """Whether each is about its own note's subject, as `Runs on port 80` is in the notes of two services."""
    if one[0] == other[0] or any(paths.name_of(path) == GENERAL_NOTE or is_inbox(path) for path, _ in (one, other)):
        homes = [found[1] for path, _ in (one, other) if (found := _ONE_EACH.search(paths.folder_of(path)))]
        return len(set(homes)) > 1
    subjects = [set(words(paths.stem_of(found[1]))) for path, _ in (one, other) if (found := _ONE_EACH.search(path))]
    said = set(words(one[1].text)) & set(words(other[1].text))
    if len(subjects) == 2 and subjects[0] != subjects[1]:
        return not any(subject & said for subject in subjects)
    has_no_subject = all(_NO_SUBJECT.match(fact.text) and not fact.text[0].isdigit() for _, fact in (one, other))
    return has_no_subject and not any(statement(fact.text).has_verb for _, fact in (one, other))


def _worth(side: _Side) -> tuple[bool, bool, bool, int]:
    fact = side.fact
    return not fact.is_bullet, fact.item_end > fact.end, not is_inbox(side.path), len(side.said.terms)


def _remedy(kind: str, going: _Side, staying: _Side, is_one_commit: bool) -> Remedy:
    path, text = going.path, going.fact.text
    is_copy = going.key == staying.key
    # `replaces` takes out every bullet with these words, so one has to be put back.
    back = (staying.fact.text,) if is_copy and path == staying.path and staying.fact.is_bullet else ()
    if going.fact.is_bullet:
        action = call("propose_context_update", path=path, **({"facts": back} if back else {}), replaces=[text])
    else:
        action = call("edit_note", path=path, edits=[{"old": text, "new": ""}])
    if kind == "rival":
        other = "the other" if is_one_commit or not staying.origin else f"the later one, of {staying.origin.date},"
        return Remedy(f"{action} if {other} is right. If both are true, dismiss this.")
    is_mechanical = is_copy and going.fact.is_bullet and going.fact.item_end == going.fact.end
    return Remedy(f"{action} keeps one of them.", (EditFacts(path, back, replaces=(text,)),) if is_mechanical else ())
