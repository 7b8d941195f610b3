"""The note that a topic picks, or the name of the one that it starts."""

from collections.abc import Iterable

from gcontext.errors import InvalidArgument, clip
from gcontext.search.kindred import KIN_WORDS, SAME, joined_up, phrase_words
from gcontext.search.languages import is_function_word, stem
from gcontext.search.statement import chunk_terms, plain
from gcontext.search.words import words
from gcontext.vault import paths
from gcontext.vault.view import View

_VAGUE = frozenset(
    stem(word, 0)
    for word in "notes process policy setup info details rules conventions schedule strategy preferences service "  # noqa: SIM905
    "project team system workflow guidelines settings config".split()
)


def note_name(topic: str) -> str:
    """A file name that every system can check out and a wikilink can name."""
    name = paths.file_stem(paths.stem_of(topic.replace("/", " ")))
    if not words(name):
        raise InvalidArgument(f"the topic '{clip(topic)}' has no word in it", "Pass a word or two, such as deploys.")
    return f"{name}.md"


def topic_of(fact: str) -> str:
    """A guess at what a fact is about: its first two words that say something."""
    return " ".join([word for word in words(plain(fact), parts=False) if chunk_terms(word, 0)][:2]) or "misc"


def subject_of(name: str) -> tuple[str, ...]:
    """The same for `Deploys`, `deployment process` and `deploy_notes`."""
    said = words(joined_up(name.replace("_", " ")), parts=False)
    terms = [stem(word, 0) for word in said if len(word) == 1 or not is_function_word(word, 0)] or said
    return tuple(SAME.get(term, term) for term in [term for term in terms if term not in _VAGUE] or terms)


def spellings(topic: str) -> str:
    """The words to look for in notes' names."""
    said = words(f"{topic} {joined_up(topic)}")
    said += [part for word in said for part in phrase_words(word)]
    return " ".join(
        [*said, "".join(words(topic)), *(other for word in said for other in KIN_WORDS.get(stem(word, 0), ()))]
    )


def notes_on(view: View, topic: str, named: Iterable[tuple[str, str]]) -> list[str]:
    """Of the notes `named`, with their titles, those that are about the topic. All fit it equally well."""
    wanted = subject_of(topic)
    fits: dict[int, list[str]] = {}
    for path, title in named:
        fit = max(_fit(topic, wanted, name) for name in (paths.stem_of(path), title))
        if fit and view.find(path):
            fits.setdefault(fit, []).append(path)
    best = max(fits, default=0)
    # `Ines` is Ines Okafor only while there is no other Ines.
    return [] if not fits or (best == 2 and len(fits[best]) > 1) else fits[best]


def _fit(topic: str, wanted: tuple[str, ...], name: str) -> int:
    has = subject_of(name)
    if words(name) == words(topic):
        return 4
    if set(has) == set(wanted) or "".join(has) == "".join(wanted):
        return 3
    if len(has) == len(wanted) + 1 and wanted in (has[:-1], has[1:]):
        return 2
    is_narrower = has and has in (wanted[: len(has)], wanted[-len(has) :])
    return 1 if is_narrower and not any(term[0].isdigit() for term in wanted if term not in has) else 0
