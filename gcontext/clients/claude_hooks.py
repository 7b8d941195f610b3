"""Adding gcontext's hooks to Claude Code's settings, beside the person's own."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from gcontext.access.caller import Role
from gcontext.clients import jsonc
from gcontext.clients.settings_files import edit_file, is_windows
from gcontext.files import shipped

_START, _END = "gcontext_map.py", "gcontext_capture.py"


def install(
    settings_file: Path,
    vault: Path,
    *,
    capture: bool = False,
    role: Role = Role.OWNER,
    options: Sequence[str] = (),
    replacing: Path | None = None,
) -> bool:
    """Whether the file changed. Without `capture`, an earlier opt-in stays. The map is the one that `role` sees.

    Each vault has hooks of its own. Those of `replacing`, or of a vault that is gone, are taken over.
    """
    before = settings_file.read_bytes() if settings_file.exists() else None
    edit_file(
        settings_file,
        lambda text: with_hooks(text, vault, capture=capture, role=role, options=options, replacing=replacing),
    )
    return settings_file.read_bytes() != before


def with_hooks(
    text: str,
    vault: Path,
    *,
    capture: bool,
    role: Role = Role.OWNER,
    options: Sequence[str] = (),
    replacing: Path | None = None,
) -> str:
    """Raises ValueError if `text` is not shaped like Claude Code's settings."""
    # A resumed conversation still has the map that it was given.
    folder, owners = [vault.resolve().as_posix()], {vault.resolve(), replacing}
    reader = [*folder, *([] if role is Role.OWNER else [role]), *options]
    text = _with_hook(text, "SessionStart", {"matcher": "startup|clear|compact"}, _START, reader, owners, add=True)
    return _with_hook(text, "SessionEnd", {}, _END, folder, owners, add=capture)


def _with_hook(
    text: str,
    event: str,
    group: dict[str, Any],
    script: str,
    arguments: list[str],
    owners: set[Path | None],
    *,
    add: bool,
) -> str:
    # -P keeps the script's folder off the import path.
    python, words = Path(sys.executable).as_posix(), ["-P", (shipped("hooks") / "claude-code" / script).as_posix()]
    # Even a removed installation must not fail the client. But Windows may use a PowerShell that has no `||`.
    run: dict[str, Any] = {"command": f"{shlex.join([python, *words, *arguments])} || exit 0"}
    if is_windows():
        run = {"command": python, "args": [*words, *arguments]}
    try:
        groups = jsonc.load(text).get("hooks", {}).get(event, [])
        hooks = [hook for item in groups for hook in item.get("hooks", []) if script in str(_run_by(hook))]
        if not isinstance(groups, list):
            raise TypeError
    except (AttributeError, TypeError):
        raise ValueError(f"`hooks.{event}` is not a list of hook groups") from None
    vaults = [(hook, _vault_of(hook, script)) for hook in hooks]
    ours = [hook for hook, folder in vaults if folder and folder in owners]
    ours = ours or [hook for hook, folder in vaults if folder is None or not folder.exists()][:1]
    if all(_run_by(hook) == run for hook in ours) and (ours or not add):
        return text
    for hook in ours:
        hook.pop("args", None)
        hook.update(run)
    if not ours:
        # Only the start has a timeout: one at the end would lift the short budget that keeps quitting quick.
        timeout = {"timeout": 10} if event == "SessionStart" else {}
        groups.append(group | {"hooks": [{"type": "command"} | run | timeout]})
    return jsonc.set_value(text, ("hooks", event), groups)


def _run_by(hook: dict[str, Any]) -> dict[str, Any]:
    return {key: hook[key] for key in ("command", "args") if key in hook}


def _vault_of(hook: dict[str, Any], script: str) -> Path | None:
    with suppress(ValueError, TypeError):
        words = map(str, hook["args"]) if "args" in hook else shlex.split(str(hook["command"]))
        after = (following for word, following in pairwise(words) if word.endswith(script))
        return next((Path(folder).expanduser().resolve() for folder in after), None)
    return None
