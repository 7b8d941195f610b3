"""Merging our entry into a client's own settings file, keeping every other entry and comment."""

import json
import stat
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from gcontext.access.signing import PREFIX
from gcontext.clients import jsonc
from gcontext.clients.snippets import CODEX_GRACE, Client, Setup
from gcontext.errors import Forbidden, InvalidArgument
from gcontext.files import write_atomically
from gcontext.git.command import run_git
from gcontext.markdown.encoding import decode
from gcontext.markdown.lines import line_ending

_MOVED_BY = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude.json"),
    "codex": ("CODEX_HOME", "config.toml"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini/settings.json"),
}
# Codex refuses to start if an entry mixes these.
_STDIO_KEYS = {"command", "args", "env", "env_vars", "cwd"}
_HTTP_KEYS = {"url", "bearer_token_env_var", "http_headers", "env_http_headers"}


def settings_file(client: Client, scope: str | None, here: Path, home: Path, environ: Mapping[str, str]) -> Path:
    """With no `scope`: this folder's own file if it has one, else the user's."""
    if client.user_file is None:
        raise InvalidArgument(f"{client.title} has no settings file to write", "Run it again without --write.")
    if client.project_file and (scope == "project" or (scope is None and (here / client.project_file).exists())):
        return here / client.project_file
    if scope == "project":
        raise InvalidArgument(f"{client.title} has no settings for a single project", "Use --scope user.")
    return _user_file(client, client.user_file, home, environ)


def _user_file(client: Client, usual: str, home: Path, environ: Mapping[str, str]) -> Path:
    variable, within = _MOVED_BY.get(client.id, ("", ""))
    if moved := environ.get(variable):
        return Path(moved, within).expanduser().absolute()
    config = environ.get("XDG_CONFIG_HOME") or str(home / ".config")
    if sys.platform == "darwin":
        config = str(home / "Library/Application Support")
    if is_windows():
        config = environ.get("APPDATA") or str(home / "AppData/Roaming")
        usual = usual.replace("~/.config", "{config}")
        if client.id == "claude-desktop":  # the MSIX build has an AppData of its own
            packages = Path(environ.get("LOCALAPPDATA") or home / "AppData/Local", "Packages")
            config = next((str(app / "LocalCache/Roaming") for app in sorted(packages.glob("Claude_*"))), config)
    return home / usual.removeprefix("~/").replace("{config}", config)


def is_windows() -> bool:
    return sys.platform == "win32"


def claude_hooks_file(servers_file: Path, environ: Mapping[str, str]) -> Path:
    """The hooks hold this machine's paths, so in a project they go in the file that isn't shared."""
    if servers_file.name == ".mcp.json":
        return servers_file.parent / ".claude/settings.local.json"
    return servers_file.parent / ("settings.json" if environ.get("CLAUDE_CONFIG_DIR") else ".claude/settings.json")


def could_be_committed(file: Path) -> bool:
    """Whether git tracks `file`, or would after a `git add`."""
    file = file.resolve()
    folder = next(parent for parent in file.parents if parent.is_dir())
    # 0 is ignored (which a tracked file never is), 1 is not ignored, and 128 is outside any work tree.
    checked = run_git(folder, "check-ignore", "-q", str(file), check=False, variables={"GIT_LITERAL_PATHSPECS": "0"})
    return checked.returncode == 1


def write_setup(file: Path, setup: Setup) -> None:
    holds_token = PREFIX in json.dumps(setup.entry)
    if holds_token and could_be_committed(file):
        raise Forbidden(f"{file} is in a git repository, so a token must not go in it", "Connect over stdio instead.")
    keys = setup.client.servers_key, setup.name
    set_value = _set_for_codex if file.suffix == ".toml" else jsonc.set_value
    edit_file(file, lambda text: set_value(text, keys, setup.entry), private=holds_token)


def edit_file(file: Path, edit: Callable[[str], str], *, private: bool = False) -> None:
    """Rewrite a settings file in its own encoding, through any link to it. `edit` raises ValueError to refuse."""
    target = file.resolve()
    present = decode(target.read_bytes() if target.exists() else b"")
    try:
        text = edit(present.text)
    except ValueError as error:
        raise InvalidArgument(
            f"{file} can't be read: {error}", "Correct it and try again. It was not changed."
        ) from None
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = 0o600 if private else stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o644
    write_atomically(target, present.encode(text, str(file)), mode=mode)


def _set_for_codex(text: str, keys: tuple[str, str], value: dict[str, Any]) -> str:
    document = tomlkit.parse(text)
    servers = document.setdefault(keys[0], tomlkit.table(is_super_table=True))
    if not isinstance(servers, dict):
        raise ValueError(f"`{keys[0]}` is not a table")
    present = servers.get(keys[1])
    if isinstance(present, dict):  # changed in place, since the comments that follow a table belong to it
        others = {*_STDIO_KEYS, "bearer_token_env_var"} if "url" in value else _HTTP_KEYS
        for stale in others & (present.keys() - value.keys()):
            del present[stale]
        present.update({key: item for key, item in value.items() if present.get(key) != item})
    else:
        servers[keys[1]] = value
    # A grace of the person's own stays. Then Codex waits only for a server that it would not start without.
    if document.setdefault(CODEX_GRACE, 0) != 0:
        servers[keys[1]].setdefault("required", True)
    return tomlkit.dumps(document).replace("\r\n", "\n").replace("\n", line_ending(text))
