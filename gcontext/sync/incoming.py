"""A remote's trees are untrusted. These checks run before any of one is written to a checkout."""

import re
from collections.abc import Sequence

from gcontext.errors import Untrusted, clip
from gcontext.git.objects import FileChange
from gcontext.names import fold
from gcontext.redaction.secrets_file import SECRETS_FILE

# macOS ignores these characters in a name. Windows ignores a final dot or space, and a stream after a colon.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_FORBIDDEN = re.compile(r"[. ]*|(?:\.git|git~1)[. ]*(?::.*)?", re.DOTALL)


def check_incoming(changes: Sequence[FileChange]) -> None:
    """Raise Untrusted unless applying `changes` stays inside the work tree, and off .git and secrets.env."""
    files = {_as_stored(change.path) for change in changes if change.new}
    for path, _, new in changes:
        stored = _as_stored(path)
        parts = re.split(r"[/\\]", stored)
        if any(_FORBIDDEN.fullmatch(part) for part in parts) or re.match(r"[a-z]:[/\\]", stored):
            raise _unsafe(path, "a name that would be written outside the notes")
        if new and any("/".join(parts[:depth]) in files for depth in range(1, len(parts))):
            raise _unsafe(path, "which would be written through a link or file")
        if new and re.split("[:/]", stored)[0].rstrip(". ") == SECRETS_FILE:
            raise Untrusted(
                f"the remote has a committed {SECRETS_FILE}, which would replace this node's own",
                f"Where it was committed, run `git rm --cached {SECRETS_FILE}`, commit and push. "
                "Then change every secret in it.",
            )


def _as_stored(path: str) -> str:
    return fold(_IGNORED.sub("", path))


def _unsafe(path: str, why: str) -> Untrusted:
    return Untrusted(
        f"the remote has {clip(path)}, {why}", "Nothing was checked out. Remove it on the remote, then sync again."
    )
