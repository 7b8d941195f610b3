"""What a reviewer is shown of a proposal."""

from contextlib import suppress
from typing import Any

from gcontext.capture.evidence import evidence_for
from gcontext.console.diffs import Row, diff_rows
from gcontext.console.site import Visit
from gcontext.errors import InvalidArgument, NotFound
from gcontext.ledger.links import parse_link
from gcontext.memo import Memo
from gcontext.review.proposal import Proposal
from gcontext.sync.state import pull_request_url

_WORDINGS = {
    "sovereign": ("Protected note", "Every change to this note waits for a person."),
    "low_confidence": ("Low confidence", "The agent was less sure than this vault asks for."),
    "member": ("Member's write", "Writes with the member role are always reviewed."),
    "review_only": ("Review-only", "This agent may propose, but not write."),
    "checkout_busy": ("Checkout was busy", "Someone was editing or merging this note at the time."),
    "captured": ("From a chat", "Facts distilled from chats are always reviewed."),
    "sync_conflict": ("Sync conflict", "Another clone changed the same lines, and its version was kept."),
    None: ("Made with git", "This branch was made outside gcontext."),
}
_FREE_TEXT = "why", "source", "agent", "member", "token", "token_name"
_cards: Memo[dict[str, Any]] = Memo(100_000, lambda card: len(card["rows"]) + 20)


def reason_of(proposal: Proposal) -> str | None:
    return "captured" if proposal.private else proposal.trailer("Held")


def wording(reason: str | None) -> tuple[str, str]:
    """A label, and a sentence that explains it."""
    return _WORDINGS.get(reason) or (str(reason).replace("_", " ").capitalize(), "")


def card(visit: Visit, proposal: Proposal, most_rows: int) -> dict[str, Any] | None:
    """None if the proposal was decided or changed just now. `proposal` must be one that this person may review."""
    vault = visit.vault
    try:
        shown = _cards.get((visit.cache_key, proposal.commit, proposal.id), lambda: _read(visit, proposal))
    except NotFound:
        return None
    if proposal.private and not shown["evidence"]:  # it is stored a moment after the proposal
        shown["evidence"] = evidence_for(vault, proposal)
    pull_requests = visit.site.pull_requests.get()
    if proposal.id not in pull_requests:
        pull_requests[proposal.id] = pull_request_url(vault.repository, proposal.id)
    rows: list[Row] = shown["rows"]
    return shown | {
        "rows": rows[:most_rows],
        "rows_left": max(0, len(rows) - most_rows),
        "pull_request": pull_requests[proposal.id],
    }


def _read(visit: Visit, proposal: Proposal) -> dict[str, Any]:
    quarantine, snapshot = visit.vault.quarantine, visit.view.snapshot
    rows = diff_rows(quarantine.diff(visit.caller, proposal.id))
    similar = quarantine.similar(visit.caller, proposal.id)
    if quarantine.get(visit.caller, proposal.id).commit != proposal.commit:
        raise NotFound("the proposal moved while it was read", "Reload.")
    paths = [proposal.today(change.path) for change in proposal.changes]
    label, explanation = wording(reason_of(proposal))
    redact, described = visit.vault.store.redactor(), proposal.describe()
    # A branch made with git has passed no check for secrets.
    described |= {name: redact(described[name]) for name in _FREE_TEXT if described[name]}
    return described | {
        "label": label,
        "explanation": explanation,
        "rows": rows[1:] if paths == [proposal.path] else rows,  # the card's heading names that file already
        "paths": paths,
        "is_new": snapshot.entry(snapshot.spell(proposal.path)) is None,
        "editable": [redact(fact.text) for path, fact in proposal.added if path == proposal.branch_path],
        "similar": similar,
        "evidence": [],
        "event": _event_path(proposal.trailer("Source")) if visit.is_owner else None,
    }


def _event_path(source: str | None) -> str | None:
    with suppress(InvalidArgument):
        if link := parse_link(source):
            return "/ledger/{}/events/{}".format(*link)
    return None
