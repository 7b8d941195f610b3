"""What main remembers of proposals that no longer wait. Facts are known here by fingerprint, never by their words."""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gcontext.access.records import Records
from gcontext.git.digest import Digest, State
from gcontext.git.objects import Snapshot
from gcontext.git.plumbing import RawCommit
from gcontext.git.repository import Repository
from gcontext.history.approvals import APPROVALS
from gcontext.memo import Memo
from gcontext.vault.lessons import key_of

_COMMIT = re.compile("[0-9a-f]{40}")
# A squash indents the messages that it quotes.
_NAMED = re.compile(r"^[ \t]*Gcontext-Proposal: (\S+)", re.MULTILINE)
_REWORDED = re.compile(r"^[ \t]*Gcontext-Reworded: (\S+) (.+?)\r?$", re.MULTILINE)


def fingerprint(path: str, text: str, *, retraction: bool = False) -> str:
    return hashlib.sha256(f"{'-' if retraction else '+'}{key_of(path, text)}".encode()).hexdigest()[:32]


def rewording(marks: Collection[str], path: str) -> str | None:
    """The `Reworded` trailer, for the fingerprints of facts that a reviewer put in other words."""
    return f"{','.join(sorted(marks))} {path}" if marks else None


class Ruling(NamedTuple):
    """Why a fact is not taken at `path`: it is `pending`, `rejected` or `reworded`. `why` is the reviewer's."""

    reason: str
    path: str
    section: str = ""
    why: str = ""


Rulings = dict[str, list[Ruling]]
"""By fingerprint."""


def by_fingerprint(pairs: Iterable[tuple[str, Ruling]]) -> Rulings:
    rulings: Rulings = {}
    for mark, ruling in pairs:
        rulings.setdefault(mark, []).append(ruling)
    return rulings


@dataclass(frozen=True)
class Rejection:
    """`commit` was the proposal's tip. `reopened_as` is its new id, once the rejection has been taken back."""

    by: str
    at: str
    why: str
    facts: tuple[tuple[str, str, str], ...]
    commit: str = ""
    reopened_as: str = ""

    @classmethod
    def parse(cls, data: dict[str, Any]) -> "Rejection":
        facts = tuple((str(fact["path"]), str(fact["section"]), str(fact["fingerprint"])) for fact in data["facts"])
        commit = str(data.get("commit")) if _COMMIT.fullmatch(str(data.get("commit"))) else ""
        return cls(str(data["by"]), str(data["at"]), str(data["why"]), facts, commit, str(data.get("reopened_as", "")))


REJECTIONS = Records("rejections", Rejection.parse)


class Decisions:
    def __init__(self, repository: Repository, ref: str) -> None:
        self._repository = repository
        self._ref = ref
        self._digest = Digest(repository, ref, "decisions", ["--no-patch", "--grep=Gcontext-Proposal: "], _take)
        self._rejected: Memo[Rulings] = Memo(4)

    def includes(self, main: Snapshot, name: str) -> bool:
        """Whether a record or a commit of `main` names the proposal, as a merge, squash or cherry-pick of it does."""
        if name in REJECTIONS.all(main) or name in APPROVALS.all(main):
            return True
        commit = self.commit_naming(name)
        return bool(commit and main.commit and self._repository.objects.is_ancestor(commit, main.commit))

    def commit_naming(self, name: str) -> str | None:
        """The first commit of main that names the proposal."""
        commit: str | None = self._state().get("named", {}).get(name)
        return commit

    def is_ours(self, main: Snapshot, name: str) -> bool:
        """Whether gcontext made or recorded the decision."""
        commit = self.commit_naming(name)
        is_approval = commit and self._repository.commit(commit).message.trailers.get("Op") == "approve"
        return bool(is_approval) or name in REJECTIONS.all(main) or name in APPROVALS.all(main)

    def rulings(self, main: Snapshot, mark: str) -> list[Ruling]:
        def collect() -> Rulings:
            return by_fingerprint(
                (mark, Ruling("rejected", path, section, record.why))
                for record in REJECTIONS.all(main).values()
                for path, section, mark in record.facts
            )

        reworded = [Ruling("reworded", path) for path in self._state().get("reworded", {}).get(mark, ())]
        return [*self._rejected.get(main.entry(REJECTIONS.folder), collect).get(mark, ()), *reworded]

    def _state(self) -> State:
        tip = self._repository.tip(self._ref)
        return self._digest.at(tip) if tip else {}


def _take(state: State, commit: RawCommit) -> None:
    for name in _NAMED.findall(commit.text):
        state.setdefault("named", {}).setdefault(name, commit.id)
    for marks, path in _REWORDED.findall(commit.text):
        for mark in marks.split(","):
            state.setdefault("reworded", {}).setdefault(mark, []).append(path)
