"""How `links`, `status` and `verify` word a broken link."""

from collections.abc import Mapping
from typing import Any


def broken_link_line(link: Mapping[str, Any]) -> str:
    moved = f" has moved to {link['moved_to']}: gcontext links --mend" if link["moved_to"] else ""
    return f"{link['path']}:{link['line']}: {link['text']}{moved}"
