"""Telling the files that `git switch` left behind the branch from those that a person changed.

git reads the branch, writes the files, and only then points HEAD at it. A commit that lands meanwhile finds no
checkout to update. Its files are then older than HEAD's own file, which no later edit is. Hooks use this too.
"""

import os
from contextlib import suppress
from pathlib import Path

SWITCH_SECONDS = 30
"""How long before its end a switch may have begun."""


def switched_at(git_dir: Path) -> int:
    return os.stat(f"{git_dir}/HEAD").st_mtime_ns


def is_untouched_since(root: Path, path: str, moment: int) -> bool:
    """For a file that isn't there, its folder tells."""
    for place in (Path(path), *Path(path).parents):
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.lstat(root / place).st_mtime_ns <= moment
    return False
