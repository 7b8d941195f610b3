"""What to say first about a project or a person, where there is room for little."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from gcontext.access.policy import CONNECTIONS, is_within
from gcontext.markdown.facts import Fact
from gcontext.names import fold
from gcontext.vault import lessons, paths
from gcontext.vault.mentions import without_hidden
from gcontext.vault.paths import NotePath
from gcontext.vault.projects import lesson_notes
from gcontext.vault.view import View

IMPORTS = "imported"
_MOST_NOTES, _FACTS_A_NOTE, _LONGEST_FACT = 100, 200, 600
_NOT_FACTS = {"template", "templates", "_templates", CONNECTIONS}


def pinned_lessons(view: View, project: str | None) -> Iterator[tuple[NotePath, Fact]]:
    """The project's and then the team's, newest first."""
    for path in (*(lesson_notes(project) if project else ()), NotePath(paths.LESSONS)):
        yield from _shown(view, ((path, fact) for fact in lessons.lessons_in(view, path)[::-1] if _is_pinned(fact)))


def main_facts(view: View, project: str | None) -> Iterator[tuple[NotePath, Fact]]:
    """Pinned bullets, then one of each note in turn, from its end, where the newest are. Imported ones come last.

    Without a project, they are of the notes that belong to none.
    """
    if view.find_folder(project or "") is None:
        return
    others = [] if project else [fold(tied.folder) for tied in view.settings.projects.values()]
    notes = (path for path, _ in view.walk(project) if _has_facts(path, others))
    nearest = sorted(islice(notes, 20 * _MOST_NOTES), key=lambda path: (_is_imported(path), path.count("/"), path))
    each = [[(path, fact) for fact in _bullets(view, path)] for path in nearest[:_MOST_NOTES]]
    in_turn = [pair for row in zip_longest(*each) for pair in row if pair]
    yield from _shown(view, iter(sorted(in_turn, key=lambda pair: (not _is_pinned(pair[1]), _is_imported(pair[0])))))


def _bullets(view: View, path: str) -> list[Fact]:
    """One that introduces sub-points says nothing by itself."""
    whole = (fact for fact in lessons.lessons_in(view, path)[::-1] if not fact.text.endswith(":"))
    short = [fact for fact in whole if fact.text and (len(fact.text) <= _LONGEST_FACT or _is_pinned(fact))]
    return sorted(short, key=lambda fact: not _is_pinned(fact))[:_FACTS_A_NOTE]


def _shown(view: View, facts: Iterator[tuple[NotePath, Fact]]) -> Iterator[tuple[NotePath, Fact]]:
    return ((path, fact) for path, fact in facts if without_hidden(view, fact.text, paths.folder_of(path)))


def _has_facts(path: str, others: list[str]) -> bool:
    folded = fold(path)
    is_elsewhere = any(is_within(folded, other) for other in others) or _NOT_FACTS.intersection(folded.split("/"))
    return not (is_elsewhere or folded == fold(paths.SOUL) or lessons.holds_lessons(path))


def _is_imported(path: str) -> bool:
    return IMPORTS in path.split("/")


def _is_pinned(fact: Fact) -> bool:
    return lessons.is_pinned(fact.text) or fold(fact.section).startswith("pinned")
