"""A fact's `source`, as it is recorded in the commit."""

from gcontext.access.caller import Caller
from gcontext.citations.citation import Citation, cite
from gcontext.errors import Forbidden, clip
from gcontext.git.repository import Repository
from gcontext.ledger.archive import Archive
from gcontext.ledger.layout import BRANCHES, CONTEXT_ID
from gcontext.ledger.links import parse_link
from gcontext.ledger.wording import event_text

_TITLE_CHARS, _EVENT_CHARS = 100, 400


def recorded_source(
    repository: Repository, caller: Caller, source: str | None
) -> tuple[dict[str, str | None], str | None]:
    """The trailers, and a warning if the source names code that can't be found.

    A link to a ledger event must be true. It is recorded with a hash, as is code. Any other source is free text.
    The start of an event is kept as well, so that the fact makes sense after its context is purged.
    """
    if (link := parse_link(source)) is None:
        cited = cite(caller.checkout, source) if source else None
        if isinstance(cited, Citation):
            return cited.trailers(), None
        return {"Source": source}, cited and f"The source is kept as text, and won't be checked: {cited}."
    if caller.is_guest:
        raise Forbidden("a share link can't cite the ledger", "Leave `source` out, or describe it in words.")

    context_id, seq = link
    if CONTEXT_ID.fullmatch(context_id):
        repository.require_current(BRANCHES + context_id)  # another node may have just written the event
    archive = Archive(repository)
    event, title = archive.event(context_id, seq), archive.summary(context_id)["title"]
    said = event.as_dict()
    told = f'in "{clip(title or "untitled", _TITLE_CHARS)}", {said["time"][:10]} {clip(said["producer_id"], 40)}'
    text = f"{told}: {clip(event_text(said), _EVENT_CHARS)}"
    return {"Source": f"{context_id}#{seq}", "Source-Hash": event.sha256, "Source-Text": text}, None
