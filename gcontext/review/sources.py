"""A fact's `source`, as it is recorded in the commit."""

from gcontext.access.caller import Caller
from gcontext.errors import Forbidden
from gcontext.git.repository import Repository
from gcontext.ledger.archive import Archive
from gcontext.ledger.layout import BRANCHES, CONTEXT_ID
from gcontext.ledger.links import parse_link


def source_trailers(repository: Repository, caller: Caller, source: str | None) -> dict[str, str | None]:
    """A link to a ledger event must be true, and is recorded with the event's hash. Any other source is free text."""
    if (link := parse_link(source)) is None:
        return {"Source": source}
    if caller.is_guest:
        raise Forbidden("a share link can't cite the ledger", "Leave `source` out, or describe it in words.")

    context_id, seq = link
    if CONTEXT_ID.fullmatch(context_id):
        repository.require_current(BRANCHES + context_id)  # another node may have just written the event
    return {"Source": f"{context_id}#{seq}", "Source-Hash": Archive(repository).event(context_id, seq).sha256}
