"""Measuring and cutting what goes into one reply. Clients cut by bytes, and silently, so we cut first and say so."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from gcontext.limits import REPLY_BYTES

ROOM = REPLY_BYTES - 200
"""What a reply's content may take. The rest is for its envelope, or the line that says how to go on."""
_CUT = f"\n[Cut at {REPLY_BYTES:,} bytes. Ask for less at a time, or read the note with read_context_file.]"
_SHORTEST_TEXT = 200


def text_size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def json_size(value: object) -> int:
    return text_size(json.dumps(value, ensure_ascii=False))


def head(text: str, room: int, size: Callable[[str], int] = text_size) -> str:
    """The longest start of `text` that fits in `room` bytes."""
    most = text[: max(room, 0)]
    if size(most) <= room:
        return most
    return most[: bisect_right(range(1, len(most)), room, key=lambda count: size(most[:count]))]


def tail(text: str, room: int, size: Callable[[str], int] = text_size) -> str:
    return head(text[::-1], room, size)[::-1]


def fit_text(text: str) -> str:
    """The last resort, for a reply that has no pages. It keeps whole lines."""
    if text_size(text) <= REPLY_BYTES:
        return text
    kept = head(text, ROOM)
    return (kept.rpartition("\n")[0] or kept) + _CUT


def fit_result(result: dict[str, Any]) -> dict[str, Any]:
    """The same for a result, which keeps its fields. Its longest texts are shortened, and then its longest lists."""
    chars = items = REPLY_BYTES
    shown = result
    while json_size(shown) > REPLY_BYTES and items:
        chars, items = (chars // 2, items) if chars > 2 * _SHORTEST_TEXT else (chars, min(items, 1_000) * 2 // 3)
        shown = _shortened(result, chars, items) | {"truncated": True}
    return shown


def _shortened(value: Any, chars: int, items: int, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _shortened(inner, chars, items, key) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_shortened(inner, chars, items, name) for inner in value[:items]]
    # A path is how the caller gets to the whole text.
    return value[:chars] + "…" if isinstance(value, str) and len(value) > chars and name != "path" else value
