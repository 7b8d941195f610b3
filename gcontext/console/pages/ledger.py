"""The ledger, for owners: its contexts, their timelines and their evidence."""

import json
from typing import Any

from starlette.responses import Response

from gcontext.access.caller import Role
from gcontext.console.downloads import download
from gcontext.console.paging import paged
from gcontext.console.site import Visit, whole_number
from gcontext.console.templating import counted, distinct_hues
from gcontext.ledger.archive import Archive
from gcontext.ledger.git_store import GitStore
from gcontext.ledger.retention import purge_idle
from gcontext.memo import Memo

CONTEXTS_A_PAGE, EVENTS_A_PAGE = 25, 40
_KINDS_FROM_THE_LAST = 500
_MOST_KINDS = 12
_PREVIEW_CHARS = 500
_EVIDENCE_PART_BYTES = 100_000
# Events never change, so a context's id and last seq are key enough.
_windows: Memo[dict[str, Any]] = Memo(64)


def _archive(visit: Visit) -> Archive:
    visit.caller.require_person("view the ledger", Role.OWNER)
    return visit.site.archive


def contexts(visit: Visit) -> Response:
    archive = _archive(visit)
    shown = paged(range(archive.count()), visit.number("page", 1), CONTEXTS_A_PAGE)
    listed = archive.contexts((shown.number - 1) * CONTEXTS_A_PAGE, CONTEXTS_A_PAGE)
    return visit.page("ledger/contexts.html", contexts=listed, shown=shown, days=visit.view.settings.retention_days)


def purge(visit: Visit) -> Response:
    visit.caller.require_person("purge the ledger", Role.OWNER)
    purged = purge_idle(GitStore(visit.vault.repository), author=visit.caller.author())
    visit.notify(f"Purged {counted(len(purged), 'context')}." if purged else "No context has been idle for that long.")
    return visit.site.redirect("/ledger")


def timeline(visit: Visit) -> Response:
    """The page polls this with `seen`, and gets 204 until there is an event or the context is closed."""
    archive, context_id = _archive(visit), visit.part("context")
    context = archive.summary(context_id)
    last = context["max_seq"]
    is_poll = "seen" in visit.fields
    if is_poll and visit.number("seen", 0) == last and context["state"] == "open":
        return Response(status_code=204)
    kinds = tuple(dict.fromkeys(filter(None, map(str.strip, visit.fields.getlist("kind")))))
    until = min(visit.number("until", last), last)
    window = _windows.get((archive, context_id, until, kinds), lambda: _window(archive, context_id, until, kinds))
    values = {"context": context, "kinds": kinds, "is_latest": "until" not in visit.fields, **window}
    return visit.fragment("ledger/timeline.html", **values) if is_poll else visit.page("ledger/context.html", **values)


def _window(archive: Archive, context_id: str, until: int, kinds: tuple[str, ...]) -> dict[str, Any]:
    found = archive.tail(context_id, EVENTS_A_PAGE + 1, kinds, until)
    events = [event | _preview(event.pop("payload")) for event in found[-EVENTS_A_PAGE:]]
    lanes: dict[str, list[tuple[float, dict[str, Any]]]] = {}
    for position, event in enumerate(events, 1):
        lanes.setdefault(event["producer_id"], []).append((round(100 * position / len(events), 2), event))
    recent = archive.tail(context_id, _KINDS_FROM_THE_LAST, (), until)
    known_kinds = list(dict.fromkeys(event["kind"] for event in reversed(recent)))[:_MOST_KINDS]
    return {
        "events": events,
        "lanes": dict(sorted(lanes.items())),
        "hues": distinct_hues(sorted(lanes)),
        "known_kinds": sorted({*known_kinds, *kinds}),
        "older": found[0]["seq"] if len(found) > EVENTS_A_PAGE else None,
    }


def _preview(payload: object) -> dict[str, Any]:
    text = payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)
    return {"text": text[:_PREVIEW_CHARS], "is_cut": len(text) > _PREVIEW_CHARS, "is_prose": isinstance(payload, str)}


def event(visit: Visit) -> Response:
    archive, context_id = _archive(visit), visit.part("context")
    found = archive.event(context_id, whole_number("the event", visit.part("seq"))).as_dict()
    payload = found["payload"]
    text = payload if isinstance(payload, str) else json.dumps(payload, indent=2, ensure_ascii=False)
    return visit.page("ledger/event.html", context=archive.summary(context_id), event=found, text=text)


def evidence(visit: Visit) -> Response:
    archive, context_id, evidence_id = _archive(visit), visit.part("context"), visit.part("evidence")
    data = archive.evidence(context_id, evidence_id)
    if visit.text("download"):
        return download(data, f"evidence-{evidence_id[:12]}")
    shown = paged(range(0, len(data), _EVIDENCE_PART_BYTES), visit.number("page", 1), 1)
    start = shown.items[0] if data else 0
    part = data[_character_start(data, start) : _character_start(data, start + _EVIDENCE_PART_BYTES)]
    try:
        text = None if b"\0" in part else part.decode()
    except UnicodeDecodeError:
        text = None
    values = {"context": archive.summary(context_id), "id": evidence_id, "size": len(data), "text": text}
    return visit.page("ledger/evidence.html", shown=shown, **values)


def _character_start(data: bytes, offset: int) -> int:
    """`offset`, moved past the rest of a UTF-8 character that it would cut."""
    return next((at for at in range(offset, min(offset + 4, len(data))) if data[at] & 0xC0 != 0x80), offset + 3)
