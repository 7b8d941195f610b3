"""What a fact says, as far as its words show: its terms, which of them are values, and whether it tells of a change."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from gcontext.markdown.links import without_links
from gcontext.search.kindred import KINDS, joined_up
from gcontext.search.languages import is_function_word, stem
from gcontext.search.words import words

NUMBER, NAME = "number", "name"
_MOST_CHARS = 1_000
_NOT_SAID = re.compile(r"^\d{4}-\d\d-\d\d: |\[REDACTED_SECRET_\d+\]| \(Mistake: .*| #pinned\b")
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|as of|going forward|these days|switch(?:ed|ing)|mov(?:ed|ing)|migrated"
    r"|replac(?:ed|es)|changed|renamed|dropped|stopped|retired|raised|lowered|bumped|increased|reduced|extended"
    r"|shortened|upgraded|slipped|postponed|pushed (?:back|to)|t(?:ook|aken|akes|aking) over|handed)\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|nobody)\b|n['’]t\b", re.IGNORECASE)
_LIGHT = frozenset(
    (  # noqa: SIM905
        "now longer anymore instead forward going switched switching moved moving migrated replaced replaces changed "
        "dropped stopped raised lowered bumped increased reduced extended shortened upgraded slipped postponed over "
        "use uses used using all every each per only also just still always never must new get gets got go goes "
        "out up more most very too both other via don doesn isn aren won cannot t take takes took "
        "taken happen happens decided agreed because since while until again please"
    ).split()
)
_NUMBERS = frozenset("two three four five six seven eight nine ten twelve twenty thirty once twice one".split())  # noqa: SIM905
_VERBS = frozenset(("is", "are", "was", "were", "has", "have", "will", "must", "should", "can", "may"))
_COMMANDS = frozenset(
    "Ask Tell Call Email Ping Contact Use Prefer Avoid Keep Write Run Send Put Set Add Try Follow Check".split()  # noqa: SIM905
)
_PREPOSITIONS = {
    word: group[0]
    for group in (("in", "at", "on", "from", "to"), ("by",), ("for", "after"), ("with", "through", "via"))
    for word in group
}
_CODE = re.compile(r"[`#@]|\w[/_.]\w")
_OPENERS = "\"'“‘([*_"


@dataclass(frozen=True, slots=True)
class Statement:
    """`terms` are stems in order, once each. `values` gives the kinds of those that are a number, name or the like.

    `subject` is a guess: the terms before a verb such as `is`, or else the name or the term that it starts with.
    `names` are those of several words. `prepositions` are the kinds that lead to a value: `hosted by Acme`.
    """

    terms: tuple[str, ...]
    values: dict[str, frozenset[str]]
    subject: tuple[str, ...]
    has_verb: bool
    is_passive: bool
    tells_change: bool
    names: frozenset[tuple[str, ...]]
    prepositions: frozenset[str]
    denies: bool


@lru_cache(maxsize=4_000)
def statement(text: str, language: int = 0) -> Statement:
    written = plain(text)
    said = joined_up(written)
    terms: dict[str, None] = {}
    values: dict[str, frozenset[str]] = {}
    chunks, subject = said.split(), None
    names: list[tuple[str, ...]] = [()]
    prepositions = set()
    for place, chunk in enumerate(chunks):
        if subject is None and terms and chunk in _VERBS:
            subject = tuple(terms)
        # Any first word has a capital. It is taken for a name if the next has one too, but not in `Ask Ines`.
        is_name = all(part.lstrip(_OPENERS)[:1].isupper() for part in (chunks[:2] if place == 0 else [chunk]))
        is_name &= place > 0 or chunk not in _COMMANDS
        found = chunk_terms(chunk, language, is_name=is_name and place > 0)
        names[-1:] = [names[-1] + found] if is_name else [names[-1], ()]
        for term in found:
            terms[term] = None
            if term[0].isdigit() or term in _NUMBERS:
                values[term] = frozenset([NUMBER])
            elif term in KINDS:
                values[term] = KINDS[term]
            elif is_name or _CODE.search(chunk) or any(map(str.isdigit, term)):
                values[term] = frozenset([NAME])
        if place and found and found[0] in values and chunks[place - 1] in _PREPOSITIONS:
            prepositions.add(_PREPOSITIONS[chunks[place - 1]])
    first = tuple(takewhile(values.__contains__, terms)) or tuple(terms)[:1]
    if subject is None and chunks[:1] in (["We"], ["I"]):
        first = ()
    return Statement(
        tuple(terms),
        values,
        subject or first,
        subject is not None,
        " by " in said,
        any(not (change.start() and change[0].istitle()) for change in _CHANGE.finditer(written)),
        frozenset(name for name in names if len(name) > 1),
        frozenset(prepositions),
        bool(_DENIAL.search(said)),
    )


def without_extras(text: str) -> str:
    """A fact without placeholders for secrets, and without a lesson's date, mistake and pin."""
    return _NOT_SAID.sub(" ", text)


def plain(text: str) -> str:
    """The start of what a fact says, with each link as its label."""
    text = without_extras(text[:_MOST_CHARS])
    return without_links(text) if "[" in text else text


def chunk_terms(chunk: str, language: int, *, is_name: bool = False) -> tuple[str, ...]:
    """The stems of the words in a run of non-spaces that say something by themselves."""
    found = words(chunk)
    is_label = chunk.rstrip(".,").isupper() and chunk not in ("A", "I")  # IT, US, plan B
    return tuple(
        stem(word, language)
        for word in found
        if is_label
        or not ((word in _LIGHT and not is_name) or is_function_word(word, language) or is_function_word(word, 0))
    )
