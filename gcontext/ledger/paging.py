"""Cutting events and evidence into replies of a size that an agent can take."""

import base64
import codecs
from collections.abc import Iterable
from typing import Any

from gcontext import replies
from gcontext.errors import InvalidArgument
from gcontext.ledger.model import Event, json_line
from gcontext.limits import REPLY_BYTES
from gcontext.replies import ROOM

EVENT = "event:"
"""With a seq after it, the evidence id that stands for that event's payload."""
_PREVIEW_BYTES = 8_000


def fitting(events: Iterable[Event], limit: int | None, max_chars: int | None = None) -> tuple[list[Event], bool]:
    """The first events that fit, and whether any are left. One too large for any reply comes alone."""
    strict = max_chars is not None and max_chars < REPLY_BYTES
    room = ROOM
    chars = ROOM if max_chars is None else max_chars - len('{"events":[],"max_seq":0,"truncated":false}')
    taken: list[Event] = []
    for event in events:
        room -= replies.text_size(event.line) + 1
        chars -= len(event.line) + 1
        if len(taken) == limit or (min(room, chars) < 0 and (taken or strict)):
            return taken, True
        taken.append(event)
    return taken, False


def with_preview(reply: dict[str, Any]) -> dict[str, Any]:
    """An event that no reply has room for shows the start of its payload's JSON, and says where the whole is."""
    if len(reply["events"]) != 1 or replies.text_size(json_line(reply)) <= REPLY_BYTES:
        return reply
    [event] = reply["events"]
    cut = {
        "payload": replies.head(json_line(event["payload"]), _PREVIEW_BYTES, replies.json_size),
        "payload_cut": f"Read all of its JSON with ctx_get_evidence and evidence_id={EVENT}{event['seq']}",
    }
    return reply | {"events": [event | cut]}


def byte_range(data: bytes, offset: int, length: int | None) -> dict[str, Any]:
    """Text where the range is whole UTF-8, else base64. Either way it stands for exactly the bytes it covers."""
    if offset > len(data):
        raise InvalidArgument(f"offset {offset:,} is past the end, at {len(data):,} bytes", "Pass a smaller offset.")
    if length == 0:
        raise InvalidArgument("length is 0", "Ask for at least one byte, or leave it out.")
    wanted = len(data) - offset if length is None else min(length, len(data) - offset)
    size = min(wanted, ROOM)
    # Where the size is our choice and not the caller's, the range ends at a character's end.
    while (text := _text(data[offset : offset + size], exact=size == wanted)) and replies.json_size(text) > ROOM + 2:
        size = size * 3 // 4
    if text is None:
        size = min(wanted, ROOM * 3 // 4)
        content = {"content_base64": base64.b64encode(data[offset : offset + size]).decode()}
    else:
        size, content = len(text.encode()), {"content": text}
    end = offset + size
    return {**content, "offset": offset, "next_offset": end if end < len(data) else None, "size": len(data)}


def _text(data: bytes, *, exact: bool) -> str | None:
    try:
        return None if b"\0" in data else codecs.getincrementaldecoder("utf-8")().decode(data, final=exact)
    except UnicodeDecodeError:
        return None
