"""An event in words, on one line, for those who read it outside its context."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from gcontext.git.message import one_line


def event_text(event: Mapping[str, Any]) -> str:
    """Its kind and payload. A payload's only key, such as `text`, says nothing and is left out."""
    payload = event.get("payload")
    if isinstance(payload, dict) and len(payload) == 1 and isinstance(only := next(iter(payload.values())), str):
        payload = only if payload.keys() <= {"text", "message", "summary"} else payload
    return one_line(f"({event.get('kind')}) {'; '.join(_parts(payload))}")


def _parts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"{key}: {', '.join(_parts(inner))}" for key, inner in value.items())
    elif isinstance(value, list):
        yield from (part for inner in value for part in _parts(inner))
    else:
        yield value if isinstance(value, str) else json.dumps(value)
