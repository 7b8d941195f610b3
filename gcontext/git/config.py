"""This node's git settings as git itself reads them. libgit2 misses those from the environment, and some includes."""

import os
from pathlib import Path

from gcontext.files import Fresh
from gcontext.git.command import run_git

_FALSE = ("false", "no", "off", "0", "")


class GitConfig:
    """Read again whenever a file that they came from changes."""

    def __init__(self, folder: Path, git_dir: Path, common_dir: Path) -> None:
        self._folder = folder
        self.user_folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
        personal = Path(os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig"))
        self._files = {common_dir / "config", git_dir / "config.worktree", personal, self.user_folder / "config"}
        self._values = Fresh(list(self._files), self._load)

    def all(self) -> dict[str, str]:
        """By key, whose section and name are in lower case. Don't change the result."""
        return self._values.get()

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.all().get(key)
        return default if value is None else value.lower() not in _FALSE

    def _load(self) -> dict[str, str]:
        listed = run_git(self._folder, "config", "--list", "--show-origin", "-z").stdout
        fields = listed.decode(errors="surrogateescape").split("\0")[:-1]
        files = {self._folder / origin.removeprefix("file:") for origin in fields[::2] if origin.startswith("file:")}
        if not files <= self._files:
            self._files |= files
            self._values = Fresh(list(self._files), self._load)
        settings = (field.partition("\n") for field in fields[1::2])
        return {key: value if has_value else "true" for key, has_value, value in settings}
