"""Finding known secret values in text, in each form that a script might print by accident."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from urllib.parse import unquote

from gcontext.redaction.scanner import Secret

# No form takes more characters than this for one byte of a value.
_MOST_GROWTH = 12
_SHORTEST_LINE = 8
_SHORTEST_BASE64 = 4
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_WRAP = r"(?:\r?\n|\\n)?"
_BASE64_SIGNS = {"+": "(?:[+-]|%2[Bb])", "/": r"(?:[/_]|%2[Ff]|\\/)"}
_PASSWORDS = (
    re.compile(r"://[^\s/:@]*:([^\s/]+)@"),
    re.compile(r"://[^\s/:@]*:(\S+)@"),  # with a slash that should have been escaped
    re.compile(r"^[^\s/:@]+:(?!//)(\S+)@"),
    re.compile(r"^[^\s/:@]+:(?!//)(\S{8,})$"),
    re.compile(r"(?i)[?&]\w*(?:password|pwd)=([^&\s]+)"),
    re.compile(r"""(?i)(?:^|[\s;])(?:password|pwd) *= *(?:'((?:\\.|[^'\\])+)'|"([^"]+)"|\{([^}]+)\}|(\S+))"""),
    re.compile(r"(?i)(?:^|;) *(?:password|pwd|accountkey|sharedaccesskey) *= *([^;]+)"),
)


def passwords_in(value: str) -> set[str]:
    """The password of a DSN, both as written there and as the service receives it."""
    written = {match[match.lastindex or 0] for pattern in _PASSWORDS for match in pattern.finditer(value)}
    return written | set(map(unquote, written)) | {re.sub(r"\\(.)", r"\1", password) for password in written}


def pieces_of_passwords(value: str) -> set[str]:
    """A URL parser splits a password at a sign that wasn't escaped, and its error quotes a piece as host or port."""
    passwords = passwords_in(value) if "://" in value else ()
    pieces = {piece for password in passwords for piece in re.findall(r"[^@/?#:]{4,}", password) if piece != password}
    return pieces | set(map(str.lower, pieces))  # as a host's name


def parts_of(value: str) -> set[str]:
    """What gives a secret away without being all of it: a password, a key inside JSON, a line of a key."""
    with suppress(ValueError, RecursionError):
        if value.lstrip().startswith("{"):
            members = (item for item in json.loads(value).items() if re.search("(?i)key$|secret|token$|pass", item[0]))
            keys = {key for _, key in members if isinstance(key, str) and len(key) >= _SHORTEST_LINE}
            return keys.union(*map(parts_of, keys))
    lines = (line.strip() for line in re.split(r"\n|\\n", value))
    found = {line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")}
    return {part for part in found | passwords_in(value) | {value.strip()} if part.strip()} - {value}


class _Form:
    """A pattern that is compiled only once a text holds one of its `hints`, which most texts never do."""

    def __init__(self, hints: Iterable[str], source: Callable[[], str]) -> None:
        self._hints = tuple(hints)
        self._source = source

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._source())

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if any(hint in text for hint in self._hints):
            yield from (match.span() for match in self._pattern.finditer(text))


class OutputScrubber:
    def __init__(self, secrets: Iterable[tuple[str, str]]) -> None:
        """`secrets` are pairs of name and value. A name may come with several values."""
        names = {value: name for name, value in secrets}
        self._forms = [(name, form) for value, name in names.items() for form in _forms(value)]
        self.reach = _MOST_GROWTH * max((len(value.encode()) + 4 for value in names), default=0)
        """No secret, in any form, is longer than this many bytes."""

    def find(self, text: str) -> list[Secret]:
        """In order, each with the secret's name as its kind."""
        return sorted(Secret(*span, name) for name, form in self._forms for span in form.spans(text))

    def __call__(self, text: str, start: int = 0, end: int | None = None) -> str:
        """`text[start:end]` with no secret, not even the piece of one that reaches in from outside."""
        return masked(text, self.find(text), start, end)


def masked(text: str, secrets: Iterable[Secret], start: int = 0, end: int | None = None) -> str:
    end = len(text) if end is None else end
    numbers: dict[str, int] = {}
    parts: list[str] = []
    position = start
    for secret in sorted(secrets):
        if secret.end > position and secret.start < end:
            if secret.start >= position or not parts:
                number = numbers.setdefault(secret.kind, len(numbers) + 1)
                parts += [text[position : secret.start], f"[REDACTED_SECRET_{number}]"]
            position = secret.end
    return "".join([*parts, text[position:end]])


def _forms(value: str) -> Iterator[_Form]:
    data = value.encode()
    yield _Form([max(re.findall("[A-Za-z0-9]*", value), key=len)], partial(_escaped, value))
    if len(data) >= 4:
        yield _Form([data.hex(), data.hex().upper()], lambda: f"(?i:{data.hex()})")
    # Inside longer base64, such as a Basic header, a value starts at one of three offsets within a group.
    for offset in range(3):
        whole = base64.b64encode(bytes(offset) + data).decode()
        certain = whole[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
        if len(certain) >= _SHORTEST_BASE64:
            # A line break may fall in one half, but not in both.
            halves = (certain[:32][: len(certain) // 2], certain[len(certain) // 2 :][:32])
            hints = (max(re.split("[+/]", half), key=len) for half in halves)
            yield _Form(hints, partial(_base64, certain, bool(offset), whole.endswith("=")))
        else:
            alone = base64.b64encode(data).decode()
            yield _Form(["Basic ", alone], partial("(?<=Basic )[A-Za-z0-9+/]+=*|{}".format, re.escape(alone)))


def _base64(certain: str, shares_first: bool, shares_last: bool) -> str:
    """The characters on either side hold bits of both the value and its neighbours."""
    shared = "[A-Za-z0-9+/_-]?"
    middle = _WRAP.join(_BASE64_SIGNS.get(char, char) for char in certain)
    return (shared if shares_first else "") + middle + (shared + "(?:=|%3[Dd]){0,2}" if shares_last else "")


def _escaped(value: str) -> str:
    """Encoders disagree on which characters to escape, so each may come in any spelling."""
    return "".join(_spellings(piece) for piece in re.findall(r"[A-Za-z0-9]+|\\+|.", value, re.DOTALL))


def _spellings(piece: str) -> str:
    if piece.isascii() and piece.isalnum():
        return piece
    if piece[0] == "\\":
        return rf"(?:\\|%(?:25)?5[Cc]){{{len(piece)},{4 * len(piece)}}}"
    utf8, utf16 = piece.encode(), piece.encode("utf-16-be").hex(" ", 2).split()
    coded = (
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(rf"\\{{1,2}}x{byte:02x}" for byte in utf8),
        "".join(rf"\\{{1,2}}u{unit}" for unit in utf16),
        rf"\\x{ord(piece):02x}|&#(?:x{ord(piece):x}|{ord(piece)});",
    )
    plain = {" ": ["+"], "\n": ["\r\n"]}.get(piece, []) + list(dict.fromkeys((html.escape(piece), piece)))
    backslashed = r"\\{1,3}" + re.escape(_ESCAPES.get(piece, piece))
    return f"(?:(?i:{'|'.join(coded)})|{backslashed}|{'|'.join(map(re.escape, plain))})"
