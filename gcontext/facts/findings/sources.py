"""Facts whose cited code has changed in the caller's checkout."""

from collections.abc import Iterator
from functools import partial

from gcontext.citations.checking import CitationChecker, Doubt
from gcontext.citations.citation import TRAILER, Citation
from gcontext.facts.findings.finding import Lead, Quote, Remedy, call, finding_id
from gcontext.git.digest import Digest, State
from gcontext.git.objects import FileChange
from gcontext.git.plumbing import RawCommit
from gcontext.history.authorship import Authorship
from gcontext.history.line_changes import line_key
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import Fact, fact_key
from gcontext.markdown.lines import split_lines
from gcontext.vault import paths
from gcontext.vault.dismissals import DISMISSALS
from gcontext.vault.fact_lines import facts_by_line
from gcontext.vault.store import Store
from gcontext.vault.view import View

_CITING = f"Gcontext-{TRAILER}: "


class CitingLines:
    """The keys of the lines that came with a citation, so that no other line's origin need be looked up."""

    def __init__(self, store: Store) -> None:
        self._objects = store.repository.objects
        self._digest = Digest(store.repository, store.ref, "citations", [f"--grep={_CITING}"], self._take)

    def at(self, view: View) -> dict[str, int]:
        return self._digest.at(view.snapshot.commit) if view.snapshot.commit else {}

    def _take(self, state: State, commit: RawCommit) -> None:
        for path, olds, new in commit.changes if _CITING in commit.text else ():
            if paths.is_note(path) and not paths.is_maintained(path):
                added = self._lines(new) - self._lines(olds[0])
                state |= {str(line_key(line)): 1 for line in added if line.strip()}

    def _lines(self, blob: str | None) -> set[str]:
        return set(split_lines(decode(self._objects.blob(blob)).text)) if blob else set()


class Sources:
    """For one reader. Which facts cite code is kept, and the code is looked at on every call."""

    def __init__(self, citing: CitingLines, authorship: Authorship) -> None:
        self._citing, self._authorship = citing, authorship
        self._unread: set[str] = set()
        self._cited: dict[str, list[tuple[Fact, Citation]]] = {}

    def follow(self, changes: list[FileChange]) -> None:
        self._unread.update(change.path for change in changes)

    def leads(self, view: View) -> Iterator[Lead]:
        keys = self._citing.at(view) if view.caller.checkout else None
        if not keys:
            return
        for path in list(self._unread):
            self._cited.pop(path, None)
            if found := self._cited_in(view, path, keys):
                self._cited[path] = found
            self._unread.remove(path)
        checker = CitationChecker(view.caller.checkout)
        for path, facts in self._cited.items():
            for fact, citation in facts:
                if (doubt := checker.doubt(citation)) and doubt.is_stale:
                    remedy = partial(_check, path, fact, doubt)
                    yield Lead(_stale_id(fact.text, doubt), "stale_source", 1, Quote(path, fact.text), None, remedy)

    def _cited_in(self, view: View, path: str, keys: dict[str, int]) -> list[tuple[Fact, Citation]]:
        found = view.find(path)
        if found is None or found[0] != path or view.notes.is_oversized(found[1]):
            return []
        lines = split_lines(decode(view.notes.data(*found)).text)
        numbers = [number for number, line in enumerate(lines, 1) if str(line_key(line)) in keys]
        origins = self._authorship.lines(view, path, numbers) if numbers else {}
        cited = ((facts_by_line(view, path).get(at), Citation.of(origin.trailers)) for at, origin in origins.items())
        return [*dict.fromkeys((fact, citation) for fact, citation in cited if fact and citation)]


def is_dismissed(view: View, path: str, line: int, doubt: Doubt) -> bool:
    """Whether someone has found that the fact on this line holds for the code as it is now."""
    dismissed = DISMISSALS.all(view.snapshot)
    fact = facts_by_line(view, path).get(line) if dismissed else None
    return fact is not None and _stale_id(fact.text, doubt) in dismissed


def _stale_id(fact: str, doubt: Doubt) -> str:
    return finding_id("stale_source", fact_key(fact), doubt.why, doubt.state)


def _check(path: str, fact: Fact, doubt: Doubt, view: View) -> Remedy:
    if fact.is_bullet:
        action = call("propose_context_update", path=path, replaces=[fact.text])
    else:
        action = call("edit_note", path=path, edits=[{"old": fact.text, "new": ""}])
    return Remedy(f"{action} with what is true now and its `source`: {doubt.why}. If it still holds, dismiss this.")
