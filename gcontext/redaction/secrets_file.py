"""secrets.env, read as people write it and afresh whenever it changes."""

import io
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcontext.files import Fresh
from gcontext.markdown.encoding import decode

SECRETS_FILE = "secrets.env"
SHORTEST_REDACTED = 8
_PRIVATE = 0o600
_ASSIGNED = re.compile(r"^[^#=\n]*=(.*)", re.MULTILINE)
_SWALLOWED_LINE = re.compile(r"\n(?:export )?[A-Z_][A-Z0-9_]*=[^=\n]")  # by a quote that was left open
_HEADER = b"# One NAME=value a line. git ignores this file, and its values are never shown to an agent.\n"


class _Parsed(NamedTuple):
    values: dict[str, str]
    bad_lines: tuple[int, ...]
    known: tuple[str, ...]


class SecretsFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / SECRETS_FILE
        self._parsed = Fresh([self.path], self._load)

    def values(self) -> dict[str, str]:
        """Names and their non-empty values."""
        return self._parsed.get().values

    def known(self) -> tuple[str, ...]:
        """The values that are redacted wherever they appear. Shorter ones would match ordinary words."""
        return self._parsed.get().known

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
                written.append(value)
        # A value is a secret even if its line is broken, or a later line with the same name overrides it.
        known = dict.fromkeys(value for value in written if len(value) >= SHORTEST_REDACTED)
        return _Parsed(values, tuple(bad_lines), tuple(known))
