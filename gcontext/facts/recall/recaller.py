"""The lines that answer a question, dated and credited, within a budget.

`Recaller.find` asks one vault, `compose` fits what one or several have found into a budget, and `render` words it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gcontext import limits
from gcontext.access.caller import Caller
from gcontext.access.policy import is_within
from gcontext.citations.checking import CitationChecker
from gcontext.citations.citation import Citation
from gcontext.errors import InvalidArgument
from gcontext.facts.findings.sources import is_dismissed
from gcontext.facts.recall.filling import fill
from gcontext.facts.recall.gathering import Gatherer
from gcontext.facts.recall.incidents import Happened, Incidents
from gcontext.facts.recall.result import Excerpt, Recollection
from gcontext.facts.recall.rivalry import add_successor, is_settled, link_rivals
from gcontext.history.authorship import Authorship
from gcontext.history.past import Past
from gcontext.search.recency import Earlier
from gcontext.search.searcher import Searcher
from gcontext.vault import paths
from gcontext.vault.projects import project_folder
from gcontext.vault.store import Store
from gcontext.vault.view import View

DEFAULT_CHARS, LEAST_CHARS = 4_000, 200
WELL_COVERED, WELL_COVERED_IN_ENGLISH = 0.3, 0.4
"""Below this share of the question, a match is weak. In other languages, more of a question's words are idle."""
_WEAK_EXCERPTS, _WEAK_CHARS = 3, 600
_COVERAGE_ODDS, _UNVETTED = 4.0, 0.5
_DATED_LINES = 200
_FOLLOWED_UP, _FOLLOWED_ODDS = 2, 2.0
"""For the best facts, later ones are also sought by their own words, which the question may not have."""
_FACT_OPS = ("remember", "propose", "feedback")


class Found(NamedTuple):
    """What one vault has for a question, best first. `coverage` is the share of the question that it has.

    With less than `enough`, the reply says so and stays short.
    """

    excerpts: list[Excerpt]
    happened: Happened
    weights: dict[str, float]
    coverage: float
    enough: float
    is_complete: bool
    as_of: str | None

    def under(self, prefix: str) -> "Found":
        """For a vault that is laid over another, as at `~/`."""
        for item in {lead for excerpt in self.excerpts for lead in excerpt.with_leads}:
            item.path, item.vault = prefix + item.path, prefix
        return self


class Recaller:
    def __init__(self, store: Store, searcher: Searcher, authorship: Authorship, past: Past) -> None:
        self._store, self._searcher, self._authorship, self._past = store, searcher, authorship, past
        self._gatherer = Gatherer()
        self.incidents = Incidents(store)

    def recollect(
        self,
        caller: Caller,
        question: str,
        max_chars: int = DEFAULT_CHARS,
        folder: str | None = None,
        as_of: str | None = None,
    ) -> Recollection:
        return compose([self.find(caller, question, max_chars, folder, as_of)], max_chars)

    def find(self, caller: Caller, question: str, max_chars: int, folder: str | None, as_of: str | None) -> Found:
        """More dated excerpts than `max_chars` can hold. Those of the caller's project are preferred."""
        from gcontext.search.languages import is_english

        view = self._store.view(caller)
        if not LEAST_CHARS <= max_chars <= limits.REPLY_BYTES:
            raise InvalidArgument(
                f"`max_chars` must be from {LEAST_CHARS} to {limits.REPLY_BYTES:,}",
                f"Leave it out to get {DEFAULT_CHARS:,}.",
            )
        view = self._past.view(view, as_of, "as_of") if as_of else view
        within, project = view.folder(paths.folder_path(folder)) if folder else "", project_folder(view)
        ranked, is_complete = self._searcher.lines(
            view, question, 40 + max_chars // 30, folder=within, preferred=project, is_past=bool(as_of)
        )
        excerpts = self._gatherer.excerpts(view, ranked.lines, max_chars)
        checker = CitationChecker(view.caller.checkout)
        self._credit(view, excerpts, checker)
        leading = [item for item in excerpts[:_FOLLOWED_UP] if item.stands_alone and item.score > -_FOLLOWED_ODDS]
        for item in leading if ranked.coverage >= WELL_COVERED else ():
            if is_settled(item, excerpts):
                continue
            earlier = Earlier(item.path, item.line, item.text, item.origin)
            found = self._searcher.successors(view, earlier, ranked.weights, folder=within, is_past=bool(as_of))
            for line, is_likely in found:
                for later in self._gatherer.excerpts(view, [line], max_chars):
                    self._credit(view, [later], checker)
                    add_successor(excerpts, item, later, is_likely=is_likely)
        asked = self._searcher.checked(question)
        happened = Happened() if folder or as_of else self.incidents.find(view, asked, max_chars)
        commit = view.snapshot.commit if as_of else None
        enough = WELL_COVERED_IN_ENGLISH if is_english(asked) else WELL_COVERED
        is_complete = is_complete and happened.is_complete
        return Found(excerpts, happened, ranked.weights, ranked.coverage, enough, is_complete, commit)

    def _credit(self, view: View, excerpts: Sequence[Excerpt], checker: CitationChecker) -> None:
        """An excerpt is as new as its newest line."""
        spans = {
            item: range(item.line, item.line + min(item.text.count("\n") + 1, _DATED_LINES))
            for excerpt in excerpts
            for item in excerpt.with_leads
        }
        wanted: dict[str, list[int]] = {}
        for item, span in spans.items():
            wanted.setdefault(item.path, []).extend(span)
        origins, project = self._authorship.across(view, wanted), project_folder(view)
        for item, span in spans.items():
            known = filter(None, map(origins[item.path].get, span))
            item.origin = max(known, key=lambda origin: origin.order, default=None)
            item.is_preferred = bool(project and is_within(item.path, project))
            if item.origin and item.kind == "fact" and item.origin.trailers.get("Op") in _FACT_OPS:
                item.stands_alone = True
            if item.origin and item.origin.source:
                item.source, citation = item.origin.full_source, Citation.of(item.origin.trailers)
                doubt = citation and checker.doubt(citation)
                item.mark = str(doubt) if doubt and not is_dismissed(view, item.path, item.line, doubt) else ""


def compose(vaults: Sequence[Found], max_chars: int) -> Recollection:
    """What fits in `max_chars` once it is rendered. The first vault is the main one."""
    happened = vaults[0].happened
    coverage = max(happened.coverage, *(found.coverage for found in vaults))

    def handicap(covered: float) -> float:
        """Each index counts scores from its own best."""
        return _COVERAGE_ODDS * math.log((covered + 0.01) / (coverage + 0.01))

    is_weak, excerpts, weights = coverage < vaults[0].enough, [], dict[str, float]()
    for found in reversed(vaults):
        weights |= found.weights
        if is_weak or found.coverage >= WELL_COVERED:
            for item in found.excerpts:
                item.score += handicap(found.coverage)
            excerpts += found.excerpts
    excerpts.sort(key=lambda item: -item.score)
    if coverage < WELL_COVERED:
        excerpts = [item for item in excerpts if item.words][:_WEAK_EXCERPTS] or excerpts[:1]
    link_rivals(excerpts, weights)
    events = [
        replace(event, score=event.score + handicap(happened.coverage) - _UNVETTED)
        for event in happened.events
        if happened.coverage >= max(WELL_COVERED, coverage / 2)
    ]
    empty = Recollection(is_weak=is_weak, is_complete=all(found.is_complete for found in vaults), as_of=vaults[0].as_of)
    return fill(empty, excerpts, events, min(max_chars, _WEAK_CHARS) if is_weak else max_chars)
