"""Whether cited code still stands. It is checked in the reader's checkout, since each branch has its own truth."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gcontext.citations.citation import (
    Citation,
    Cited,
    cited_lines,
    digest_of,
    short_hash,
    significant,
    text_of,
    tracked_files,
)
from gcontext.citations.symbols import name_parts
from gcontext.git.tracked import TrackedFiles

_MOST_FILES = 200


class Doubt(NamedTuple):
    """`state` changes whenever the code that made a fact stale changes again."""

    is_stale: bool
    why: str
    state: str = ""

    def __str__(self) -> str:
        return f"[{'stale' if self.is_stale else 'unchecked'}: {self.why}]"


class CitationChecker:
    """For one call, in which a file is read once."""

    def __init__(self, checkout: Path | None) -> None:
        self._checkout = checkout
        self.doubt = cache(self._doubt)
        self._text = cache(lambda path: text_of(self._files, path) if self._files else None)
        self._changed = cache(lambda commit: self._files.changed_since(commit) if self._files else None)

    @cached_property
    def _files(self) -> TrackedFiles | None:
        return tracked_files(self._checkout)

    def _doubt(self, citation: Citation) -> Doubt | None:
        """None for code that is as it was, wherever it is now."""
        files, cited = self._files, citation.cited
        if files is None:
            return Doubt(False, f"no checkout here to compare {cited} with")
        if set(citation.repositories).isdisjoint(map(short_hash, files.identities)):
            return Doubt(False, f"{cited} is in another repository")
        text = self._text(cited.path)
        if text is not None and _holds(citation, cited.path, text):
            return None
        now = cited_lines(cited._replace(first=None, last=None), text or "")
        is_edited = bool(now and cited.symbol)
        if not is_edited and any(
            _holds(citation, path, self._text(path) or "") for path in self._others(files, citation)
        ):
            return None
        return Doubt(True, f"{cited} {'has changed' if now else 'is gone'}", digest_of(now))

    def _others(self, files: TrackedFiles, citation: Citation) -> Iterator[str]:
        """Where it may have moved: a copy in a file that hasn't changed was there all along."""
        cited = citation.cited
        old, changed = PurePosixPath(cited.path), self._changed(citation.commit)
        if cited.first and citation.length == 1 and self._text(cited.path) is not None:
            return  # one line is too little to tell a move from a line like it
        if changed is None:
            changed = files.containing(name_parts(cited.symbol)[-1]) if cited.symbol else list(files.paths)
        alike = [
            path
            for path in map(PurePosixPath, changed)
            if path != old and (path.suffix == old.suffix or path.stem == old.stem)
        ]
        alike.sort(key=lambda path: (path.stem != old.stem, path.parent != old.parent, path))
        yield from map(str, alike[:_MOST_FILES])


def _holds(citation: Citation, path: str, text: str) -> bool:
    cited, length = citation.cited, citation.length
    if cited.first is None:
        return digest_of(cited_lines(Cited(path, symbol=cited.symbol), text)) == citation.digest
    lines = significant(text.split("\n"))
    starts = (at for at, line in enumerate(lines) if short_hash(line.strip()) == citation.first_line)
    return any(digest_of(lines[at : at + length]) == citation.digest for at in starts)
