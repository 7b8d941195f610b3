"""secrets.env, read as people write it and afresh whenever it changes."""

import io
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcontext.files import Fresh
from gcontext.markdown.encoding import decode
from gcontext.redaction.known import Known

SECRETS_FILE = "secrets.env"
SHORTEST_REDACTED = 8
_PRIVATE = 0o600
_ASSIGNED = re.compile(r"^[^#=\n]*=(.*)", re.MULTILINE)
_SWALLOWED_LINE = re.compile(r"\n(?:export )?[A-Z_][A-Z0-9_]*=[^=\n]")  # by a quote that was left open
_SETTING_NAME = re.compile(
    r"(?:^|_)(?:ENV|ENVIRONMENT|STAGE|MODE|LEVEL|DEBUG|USER|USERNAME|HOST|HOSTNAME|DOMAIN|REGION|ZONE|TZ|TIMEZONE|LANG"
    r"|LANGUAGE|LOCALE|NAME|DB|DATABASE|SCHEMA|DRIVER|ENGINE|ADAPTER|CONNECTION|PROVIDER|BACKEND|MODEL|BRANCH|BUCKET"
    r"|PROJECT|ORG|TEAM|NAMESPACE|PROFILE|FORMAT|VERSION|TYPE|ROLE|DIR|URL|ENDPOINT)$|^PG(?:USER|HOST|DATABASE)$"
)
_SECRET_NAME = re.compile(r"PASS|PWD|SECRET|TOKEN|KEY|CRED|PRIVATE|HOOK")
_PLAIN_WORDS = re.compile(r"(?:https?://)?(?:(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,12}|\d{1,5})\d?[a-z]?(?:[-_.:/ ]|$)){1,8}")
_HEADER = b"# One NAME=value a line. git ignores this file, and its values are never shown to an agent.\n"


def is_setting(name: str, value: str) -> bool:
    """Such as `APP_ENV=production`. Both must say so: a name for no secret, and a value of plain words."""
    name = name.upper()
    is_plain = len(value) <= 100 and _PLAIN_WORDS.fullmatch(value)
    return bool(_SETTING_NAME.search(name) and not _SECRET_NAME.search(name) and is_plain)


class _Parsed(NamedTuple):
    values: dict[str, str]
    bad_lines: tuple[int, ...]
    known: tuple[str, ...]


class SecretsFile:
    def __init__(self, folder: Path, allowed: Callable[[], frozenset[str]] = frozenset) -> None:
        self._allowed = allowed
        self.path = folder / SECRETS_FILE
        self._parsed = Fresh([self.path], self._load)

    def values(self) -> dict[str, str]:
        """Names and their non-empty values."""
        return self._parsed.get().values

    def known(self) -> Known:
        """The values that are redacted wherever they appear. Shorter ones would match ordinary words."""
        return Known(self._parsed.get().known, self._allowed())

    def bad_lines(self) -> tuple[int, ...]:
        """The numbers of the lines that were skipped because they aren't `NAME=value`."""
        return self._parsed.get().bad_lines

    def create(self) -> None:
        """Start the file, if there is none, so that an editor inherits its private mode."""
        with (
            suppress(FileExistsError),
            open(self.path, "xb", opener=lambda name, flags: os.open(name, flags, _PRIVATE)) as file,
        ):
            file.write(_HEADER)

    def make_private(self) -> bool:
        """Take away other users' access. False if they keep it, as on a read-only mount."""
        with suppress(OSError):
            if self._is_open_to_others():
                self.path.chmod(_PRIVATE)
        return not self._is_open_to_others()

    def _is_open_to_others(self) -> bool:
        return os.name == "posix" and self.path.is_file() and bool(stat.S_IMODE(self.path.stat().st_mode) & 0o077)

    def _load(self) -> _Parsed:
        try:
            data = self.path.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return _Parsed({}, (), ())
        from dotenv.parser import parse_stream  # unlike dotenv_values, it says which lines it skipped

        values, bad_lines, written = {}, [], []
        for name, value, (text, line), failed in parse_stream(io.StringIO(decode(data).text, newline=None)):
            if failed or (name and value is None) or "\0" in text or _SWALLOWED_LINE.search(value or ""):
                written += [rest.strip().strip("\"'") for rest in _ASSIGNED.findall(text)]
                bad_lines.append(line + text.count("\n", 0, len(text) - len(text.lstrip())))
            elif name and value:
                values[name] = value
                written += [] if is_setting(name, value) else [value]
        # A value is a secret even if its line is broken, or a later line with the same name overrides it.
        known = dict.fromkeys(value for value in written if len(value) >= SHORTEST_REDACTED)
        return _Parsed(values, tuple(bad_lines), tuple(known))
