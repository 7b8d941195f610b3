"""Signed commits. git makes and checks them, so its own settings and programs apply."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gcontext.errors import Busy
from gcontext.git.command import run_git
from gcontext.git.config import GitConfig
from gcontext.git.message import COMMITTER, Identity, Message
from gcontext.git.plumbing import Git

_SIGNING_SECONDS = 25  # time to touch a hardware key, and less than other writers wait for the lock
_SIGNERS = "gpg.ssh.allowedSignersFile"
_STATES = {
    "G": "good",
    "B": "bad",
    "U": "untrusted key",
    "X": "expired",
    "Y": "expired key",
    "R": "revoked key",
}


class SigningFailed(Busy):
    def __init__(self, account: str) -> None:
        super().__init__(
            f"git is set to sign commits and could not ({account})",
            "Nothing was committed. gcontext never prompts, so `git commit -S` must work without asking: "
            "check user.signingKey, and unlock the key in ssh-agent or gpg-agent.",
        )


class Signer:
    def __init__(self, folder: Path, config: GitConfig) -> None:
        self._folder = folder
        self._config = config

    @property
    def is_on(self) -> bool:
        return self._config.flag("commit.gpgsign")

    def commit(self, tree: str, parents: Sequence[str], message: Message, author: Identity) -> str:
        """The committer is this node's git identity, since forges and gpg match the key against that."""
        now = f"{int(time.time())} {time.strftime('%z')}"
        variables = {"GIT_AUTHOR_NAME": author.name, "GIT_AUTHOR_EMAIL": author.email}
        variables |= {"GIT_AUTHOR_DATE": now, "GIT_COMMITTER_DATE": now}
        try:
            committer = Git(self._folder)("var", "GIT_COMMITTER_IDENT").partition(" <")[0]
            done = run_git(
                self._folder,
                *("-c", "core.fsync=loose-object", "-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", tree),
                *(word for parent in parents for word in ("-p", parent)),
                stdin=replace(message, trailers={**message.trailers, COMMITTER: committer}).render().encode(),
                timeout=_SIGNING_SECONDS,
                variables=variables,
                detached=True,
            )
        except Busy as error:
            raise SigningFailed(" ".join(error.cause.split())) from error
        return done.stdout.decode().strip()


class Signature(NamedTuple):
    """`state` is `good`, `bad`, `unchecked` where this node lacks the public key, or what is amiss with the key."""

    signer: str
    key: str
    state: str

    def __str__(self) -> str:
        who = self.signer or (f"the key {self.key}" if self.key else "an unknown key")
        if self.state == "unchecked":
            return f"{who} (unchecked: this node lacks the public key, or gpg or ssh-keygen)"
        return who if self.state == "good" else f"{who} ({self.state})"


def signatures(git: Git, commits: Iterable[str]) -> dict[str, Signature]:
    """Of those commits that are signed. git starts gpg or ssh-keygen for each."""
    signed = [commit for commit, data in git.blobs(commits).items() if commit and _is_signed(data)]
    if not signed:
        return {}
    options = "--stdin", "--no-walk=unsorted", "--no-show-signature", "--no-notes", "-z", "--format=%H%n%G?%n%GK%n%GS"
    # With no list of signers, git wouldn't check an ssh signature at all. With an empty one, it names the key.
    settings = () if git.value("config", _SIGNERS) else ("-c", f"{_SIGNERS}={os.devnull}")
    said = git(*settings, "log", *options, stdin=signed, check=False)
    # git also calls a signature bad when it can't start ssh-keygen.
    can_check = shutil.which(git.value("config", "gpg.ssh.program") or "ssh-keygen") or sys.platform == "win32"
    checked = {
        commit: Signature(signer, key, _STATES.get(state, "unchecked") if key or can_check else "unchecked")
        for commit, state, key, signer in (record.split("\n", 3) for record in said.split("\0")[:-1])
    }
    return {commit: checked.get(commit, Signature("", "", "unchecked")) for commit in signed}


def _is_signed(commit: bytes) -> bool:
    return b"\ngpgsig " in commit.partition(b"\n\n")[0]
