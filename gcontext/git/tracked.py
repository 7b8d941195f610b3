"""The tracked files of a code checkout, as they are on disk now. Nothing else there is ever read."""

import os
from functools import cached_property

from gcontext.git.code import CodeRepository
from gcontext.git.command import run_git
from gcontext.limits import MIB
from gcontext.memo import Memo

FILE_BYTES = 2 * MIB
_listings: Memo[frozenset[str]] = Memo(8)
_identities: Memo[tuple[str, ...]] = Memo(8)


class TrackedFiles:
    """For one call. What git said is kept between calls until the checkout's index or settings change."""

    def __init__(self, code: CodeRepository) -> None:
        self.code = code

    @cached_property
    def paths(self) -> frozenset[str]:
        version = _stamp(self.code.git_dir / "index")
        return _listings.get(self.code.root, lambda: frozenset(self._names("ls-files", "-z")), version=version)

    @cached_property
    def identities(self) -> tuple[str, ...]:
        """What its clones have in common: its first commit and its addresses."""
        code = self.code
        return _identities.get(
            code.root,
            lambda: tuple(filter(None, (code.first_commit(), *code.addresses()))),
            version=(_stamp(code.common_dir / "config"), _stamp(code.git_dir / "index")),
        )

    def head(self) -> str | None:
        return next(iter(self._names("rev-parse", "--quiet", "--verify", "HEAD")), "").strip() or None

    def read(self, path: str) -> bytes | None:
        """None for a file that is untracked, missing or very large, or that a symbolic link leads to."""
        file = self.code.root / path
        try:
            if path not in self.paths or file.resolve() != file or not file.is_file():
                return None
            return file.read_bytes() if file.stat().st_size <= FILE_BYTES else None
        except (OSError, RuntimeError):
            return None

    def changed_since(self, commit: str) -> list[str] | None:
        """The files that were added or changed, committed or not. None if this clone lacks the commit."""
        if not self.code.holds([commit]):
            return None
        return self._names("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", commit, "--")

    def containing(self, text: str) -> list[str]:
        return self._names("grep", "-l", "-z", "-I", "-F", "--no-color", "-e", text, "--")

    def _names(self, *arguments: str) -> list[str]:
        output = run_git(self.code.root, *arguments, timeout=30, check=False).stdout
        return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _stamp(file: os.PathLike[str]) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
