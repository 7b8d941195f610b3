"""A `source` that names code, and what a commit records of that code: hashes, and never its text."""

import hashlib
import posixpath
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcontext.citations.symbols import spans_of
from gcontext.git.code import CodeRepository
from gcontext.git.tracked import TrackedFiles
from gcontext.markdown.encoding import decode
from gcontext.memo import Memo

TRAILER = "Cites"
_SOURCE = re.compile(
    r"(?P<path>.+?)(?:(?::L?|#L)(?P<first>\d{1,9})(?:[-–]L?(?P<last>\d{1,9})|:\d+)?|(?:#|::)(?P<symbol>[^/]+))?"
)
_RECORD = re.compile(r"repository=([0-9a-f,]+) commit=([0-9a-f]{40,64}) lines=(\d{1,9}) first=(\w+) hash=(\w+)")
_symbols: Memo[list[str]] = Memo(500)


class Cited(NamedTuple):
    """A file, some of its lines, or a symbol in it."""

    path: str
    first: int | None = None
    last: int | None = None
    symbol: str | None = None

    @classmethod
    def parse(cls, source: str) -> "Cited":
        found = _SOURCE.fullmatch(source)
        if found is None:
            return cls(source)
        first, last = (int(number) if number else None for number in (found["first"], found["last"] or found["first"]))
        return cls(found["path"], first, last, found["symbol"])

    def __str__(self) -> str:
        lines = "" if self.first is None else f":{self.first}" + (f"-{self.last}" if self.last != self.first else "")
        return self.path + lines + (f"#{self.symbol}" if self.symbol else "")


@dataclass(frozen=True)
class Citation:
    """`first_line` is a short hash of the first cited line, by which the rest are found wherever they have moved."""

    cited: Cited
    repositories: tuple[str, ...]
    commit: str
    length: int
    first_line: str
    digest: str

    @classmethod
    def of(cls, trailers: Mapping[str, str | None]) -> "Citation | None":
        record, source = _RECORD.fullmatch(trailers.get(TRAILER) or ""), trailers.get("Source")
        if record is None or not source:
            return None
        return cls(Cited.parse(source), tuple(record[1].split(",")), record[2], int(record[3]), record[4], record[5])

    def trailers(self) -> dict[str, str | None]:
        record = f"repository={','.join(self.repositories)} commit={self.commit} lines={self.length}"
        return {"Source": str(self.cited), TRAILER: f"{record} first={self.first_line} hash={self.digest}"}


def tracked_files(checkout: Path | None) -> TrackedFiles | None:
    code = CodeRepository.around(checkout) if checkout else None
    return TrackedFiles(code) if code else None


def cite(checkout: Path | None, source: str) -> Citation | str | None:
    """None for a source that is no file of the checkout, and the reason for a file whose code can't be recorded."""
    cited = Cited.parse(source.strip("` "))
    files = tracked_files(checkout)
    if files is None:
        return None
    path = posixpath.normpath(cited.path.replace("\\", "/")).removeprefix(f"{files.code.root.as_posix()}/")
    if path not in files.paths:
        return None
    cited, text, commit = cited._replace(path=path), text_of(files, path), files.head()
    if text is None or commit is None:
        return f"{path} is not a file that can be read" if commit else "its repository has no commit yet"
    lines = cited_lines(cited, text)
    if not lines and cited != Cited(path):
        return f"{path} has no {f'symbol {cited.symbol}' if cited.symbol else 'code on those lines'}"
    repositories = tuple(map(short_hash, files.identities[:2]))
    return Citation(cited, repositories, commit, len(lines), short_hash("".join(lines[:1]).strip()), digest_of(lines))


def text_of(files: TrackedFiles, path: str) -> str | None:
    data = files.read(path)
    return None if data is None else decode(data).text.replace("\r\n", "\n").replace("\r", "\n")


def cited_lines(cited: Cited, text: str) -> list[str]:
    def of_symbol() -> list[str]:
        lines = text.split("\n")
        spans = spans_of(cited.path, text, cited.symbol or "")
        return significant([line for start, end in spans for line in lines[start:end]])

    if cited.symbol:
        return _symbols.get(cited, of_symbol, version=short_hash(text, 32))
    return significant(text.split("\n")[max((cited.first or 1) - 1, 0) : cited.last])


def significant(lines: Sequence[str]) -> list[str]:
    return [line.rstrip() for line in lines if line.strip()]


def digest_of(lines: Sequence[str]) -> str:
    """The same for lines that were indented as a whole."""
    return short_hash(textwrap.dedent("\n".join(lines)), 16)


def short_hash(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
