"""Which commits have been taken back, by `undo` or by `git revert`."""

from gcontext.git.digest import Digest, State
from gcontext.git.objects import Snapshot
from gcontext.git.plumbing import RawCommit
from gcontext.git.repository import Repository
from gcontext.history.commits import LoggedCommit


class Undone:
    def __init__(self, repository: Repository, ref: str) -> None:
        options = "--no-patch", "--grep=^Gcontext-Undoes: ", "--grep=^This reverts commit "
        self._digest = Digest(repository, ref, "undone", options, _take)

    def includes(self, main: Snapshot, commit: str) -> bool:
        """A change stands again once its undo is undone."""
        undos = self._digest.at(main.commit).get(commit, ()) if main.commit else ()
        return any(not self.includes(main, undo) for undo in tuple(undos))


def _take(state: State, commit: RawCommit) -> None:
    for undone in LoggedCommit(commit.id, commit.parents, commit.time, "", "", commit.text).undoes:
        state.setdefault(undone, []).append(commit.id)
