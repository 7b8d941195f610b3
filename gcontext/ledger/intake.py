"""Checking and redacting what an agent sends, before any lock is taken."""

import base64
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from gcontext import limits
from gcontext.errors import InvalidArgument, TooLarge
from gcontext.ledger.model import json_line
from gcontext.redaction.known import Known, allowed_by
from gcontext.redaction.redactor import Redactor
from gcontext.redaction.scanner import find_secrets, find_secrets_in_bytes

PAYLOAD_BYTES = 256 * limits.KIB
PAYLOAD_LEVELS = 64
EVIDENCE_BYTES = 16 * limits.MIB
DEDUP_KEY_CHARS = 1_000
TITLE_CHARS = 2_000
LIST_ITEMS = 100

_PAIRED_CHARS = 4_000
_ENDS_A_QUOTE = re.compile(r'["\\\r\n]')


def check_text(what: str, text: str, limit: int = limits.NAME_CHARS) -> str:
    limits.check_length(what, text, limit)
    if not text.strip():
        raise InvalidArgument(f"{what} is empty", "Give it a value, such as a short word.")
    _utf8(what, text)
    return text


def check_list(what: str, items: Sequence[str] | None) -> tuple[str, ...]:
    items = [items] if isinstance(items, str) else items or ()
    if len(items) > LIST_ITEMS:
        raise TooLarge(f"{what} has {len(items):,} items; the limit is {LIST_ITEMS}", "Send fewer.")
    return tuple(dict.fromkeys(check_text(f"an item of {what}", item) for item in items))


def check_count(what: str, number: int) -> None:
    if not 0 <= number < 2**62:
        raise InvalidArgument(f"{what} is negative or absurdly large", "Pass a whole number, 0 or more.")


def _utf8(what: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidArgument(f"{what} holds half of a Unicode character", "Send valid Unicode text.") from None


def payload_size(payload: object) -> int:
    """In bytes. Refuses what is too large, or could not come back equal."""
    try:
        size = len(_utf8("the payload", json_line(payload)))
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, TypeError):
        raise InvalidArgument(
            "the payload is not JSON: it holds NaN, Infinity, an integer of over 4,300 digits or another kind of value",
            "Send such a value as a string.",
        ) from None
    if size > PAYLOAD_BYTES:
        raise TooLarge(
            f"the payload has {size:,} bytes; the limit is {PAYLOAD_BYTES // limits.KIB} KiB",
            "Store the bulk with ctx_register_evidence and cite it in evidence_ids.",
        )
    return size


def texts_in(payload: object) -> list[str]:
    """Every text in it that could show a secret. Refuses deep nesting."""
    texts: list[str] = []
    _gather(payload, "", PAYLOAD_LEVELS, texts)
    return texts


def _too_deep() -> TooLarge:
    return TooLarge(f"the payload is nested more than {PAYLOAD_LEVELS} levels deep", "Flatten it.")


def _gather(value: object, label: str, levels: int, texts: list[str]) -> None:
    if isinstance(value, str):
        texts.append(value)
        if label:
            texts.append(_as_assignment(label, value))
    elif not isinstance(value, dict | list | tuple):
        texts.append(str(value))
    elif not levels:
        raise _too_deep()
    elif isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise InvalidArgument("the payload has a key that is not a string", "JSON keys are strings.")
            texts.append(key)
            _gather(item, _label(value, key), levels - 1, texts)
    else:
        texts += (item for item in value if isinstance(item, str))  # side by side, as the lines of one text
        for item in value:
            _gather(item, label, levels - 1, texts)


def _label(mapping: dict[str, Any], key: str) -> str:
    """What a value is called: its key, or the name beside it in `{"name": "DB_PASSWORD", "value": ...}`."""
    name = mapping.get("name", mapping.get("key")) if key == "value" else None
    return (name if isinstance(name, str) else key)[-64:]


def _as_assignment(label: str, value: str) -> str:
    """The pair as the rules for text would meet it. Each character of the value keeps its position."""
    return f'{label}": "{_ENDS_A_QUOTE.sub("_", value[:_PAIRED_CHARS])}"'


class Scrubber(Redactor):
    """A redactor that also knows JSON, where a key can show that its value is a secret."""

    def label(self, what: str, text: str | None, limit: int = limits.NAME_CHARS) -> str | None:
        return self(check_text(what, text, limit)) if text and text.strip() else None

    def afresh(self) -> "Scrubber":
        """One that numbers secrets from 1 again."""
        return Scrubber(self._known)

    def finds_any(self, texts: list[str]) -> bool:
        """One scan of everything, so that an event without secrets is not taken apart."""
        return bool(find_secrets("\n".join(texts), self._known))

    def json(self, value: Any, label: str = "") -> Any:
        if isinstance(value, str):
            return self(self._without_paired(label, value) if label else value)
        if isinstance(value, list | tuple):
            if value and all(isinstance(item, str) and "\n" not in item for item in value):
                value = self("\n".join(value), keep_lines=True).split("\n")  # a private key spans many lines
            return [self.json(item, label) for item in value]
        if not isinstance(value, dict):
            text = json.dumps(value)
            return self(text) if text in self._known else value
        cleaned: dict[str, Any] = {}
        for key, item in value.items():
            name = self(key)
            while name != key and (name in value or name in cleaned):
                name += "_"
            cleaned[name] = self.json(item, _label(value, key))
        return cleaned

    def _without_paired(self, label: str, value: str) -> str:
        assignment = _as_assignment(label, value)
        shift = len(label) + len('": "')
        # Only a secret that fills the value, or follows a scheme such as `Basic`, is given away by the label.
        for start, end, _ in find_secrets(assignment, Known(allowed=allowed_by(self._known))):
            start, end = start - shift, end - shift
            if start >= 0 and end == min(len(value), _PAIRED_CHARS) and re.fullmatch(r"(\w+ +)?", value[:start]):
                number = self._numbers.setdefault(value[start:], len(self._numbers) + 1)
                return f"{value[:start]}[REDACTED_SECRET_{number}]"
        return value


def evidence_bytes(content: str | bytes, scrub: Scrubber, known: Collection[str]) -> bytes:
    """Text is redacted. Bytes can't be changed without breaking them, so those that hold a secret are refused."""
    data = _utf8("the content", content) if isinstance(content, str) else content
    if len(data) > EVIDENCE_BYTES:
        raise TooLarge(
            f"the evidence has {len(data):,} bytes; the limit is {EVIDENCE_BYTES // limits.MIB} MiB",
            "Register it in parts, or only the part that matters.",
        )
    if isinstance(content, str):
        data = scrub(content).encode()
    if (isinstance(content, bytes) or b"\0" in data) and (found := find_secrets_in_bytes(data, known)):
        raise InvalidArgument(
            f"the binary content holds a secret ({found[0].kind}), and was not stored",
            "Remove the secret, or send text as `content`, which is redacted.",
        )
    return data


def from_base64(text: str) -> bytes:
    """Line breaks, missing padding and the URL-safe alphabet are all accepted."""
    packed = "".join(text.split())
    try:
        return base64.b64decode(packed + "=" * (-len(packed) % 4), b"-_", validate=True)
    except ValueError:
        raise InvalidArgument("content_base64 is not base64", "Encode the bytes, or send text as `content`.") from None
