"""Main's commits as events: who is behind each, with a merged proposal counted once. Unfiltered by role."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gcontext.git.log import EVERYTHING, LogRecord, read_diffs, read_log, read_record
from gcontext.git.message import COMMITTER, GCONTEXT, Message
from gcontext.git.objects import FileChange, Snapshot
from gcontext.git.renames import NEARBY_SECONDS
from gcontext.git.repository import Repository
from gcontext.history.approvals import APPROVALS, Approval
from gcontext.names import fold

_QUOTED_TRAILER = re.compile(r"^[ \t]*(Gcontext-[A-Za-z-]+: .*?)\r?$", re.MULTILINE)
_MOVE = re.compile(r"^[ \t]*Gcontext-Op: move\r?$", re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)
_BY_AN_AGENT = "\nGcontext-Agent: "
_JOINER = "\u2060"


class ForgeApprovals:
    """Who merged each pull request, and whose facts it held, which a forge's own commit may not say."""

    def __init__(self, main: Snapshot) -> None:
        self._main = main

    @cached_property
    def by_commit(self) -> dict[str, Approval]:
        return {record.commit: record for record in APPROVALS.all(self._main).values()}

    def find(self, commit: str, proposal: str | None) -> Approval | None:
        return APPROVALS.all(self._main).get(proposal) if proposal else self.by_commit.get(commit)


@dataclass
class LoggedCommit:
    """One commit. For the merge of a proposal, `folded` are the branch's commits, which it stands for."""

    commit: str
    parents: list[str]
    time: int
    author: str
    committer: str
    text: str
    folded: tuple[str, ...] = ()
    inherited: Mapping[str, str | None] = field(default_factory=dict)
    forge: ForgeApprovals | None = None

    @cached_property
    def message(self) -> Message:
        return Message.parse(self.text)

    @cached_property
    def trailers(self) -> Mapping[str, str | None]:
        own = self.message.trailers or _squashed(self.text)
        if "Held" in own:  # squashed, rebased, picked or fast-forwarded onto main by someone
            is_as_made = self.committer == (own.get(COMMITTER) or GCONTEXT.name)
            own = {**own, "Op": "approve", "Approved-By": None if is_as_made else self.committer}
        trailers = {**self.inherited, **own}
        is_from_outside = "Op" not in own or "Held" in own or own["Op"] in ("edit", "refresh")
        if is_from_outside and self.forge and (record := self.forge.find(self.commit, trailers.get("Proposal"))):
            decided = {"Op": "approve", "Proposal": record.proposal, "Approved-By": record.by}
            return {**record.provenance, **trailers, **decided}
        return trailers

    @property
    def op(self) -> str:
        if _REVERTS.search(self.text):
            return "revert"
        return self.trailers.get("Op") or ("merge" if len(self.parents) > 1 else "edit")

    @property
    def is_move(self) -> bool:
        """Whether gcontext made it as a move, at once or as a proposal. It mends links, and changes nobody's words."""
        return self.inherited.get("Proposed") == "move" or bool(_MOVE.search(self.text))

    @property
    def marks(self) -> str | None:
        """The lines that an agent's commit changed when it was made. Any others came with an `--amend`."""
        return self.message.trailers.get("Lines")

    def is_near(self, other: "LoggedCommit") -> bool:
        """Whether the two may be halves of one act by one person, such as a cut and its paste."""
        by_hand = not (self.trailers.get("Agent") or other.trailers.get("Agent")) and self.author == other.author
        return self.commit == other.commit or (by_hand and abs(self.time - other.time) <= NEARBY_SECONDS)

    @property
    def undoes(self) -> list[str]:
        return (self.trailers.get("Undoes") or "").split() or _REVERTS.findall(self.text)

    @property
    def bases(self) -> list[str]:
        """What to compare with. Any other merge is only what it has that none of its parents had."""
        return self.parents[:1] if self.folded else self.parents


def _squashed(text: str) -> Mapping[str, str | None]:
    """A squash quotes the messages that it replaces. They speak for it if they are all about one proposal."""
    lines = _QUOTED_TRAILER.findall(text) if "Gcontext-Held" in text else []
    proposals = [line for line in lines if line.startswith("Gcontext-Proposal:")]
    ops = [line for line in lines if line.startswith("Gcontext-Op:")]
    if len(set(proposals)) != 1 or len(ops) > len(proposals):
        return {}
    # Of a key that is given twice, the later counts, and git lists the proposal itself last.
    return Message.parse("squash\n\n" + "\n".join(lines)).trailers


def events(
    repository: Repository,
    revisions: Sequence[str],
    paths: Sequence[str] = (),
    *,
    expected: int = EVERYTHING,
    mentioning: str = "",
    forge: ForgeApprovals | None = None,
) -> Iterator[LoggedCommit]:
    """Newest first. `revisions` are arguments to git log. `expected` is how many the caller will probably take.

    `mentioning` is a shortcut: commits that can't have that word as author or in a trailer may be left out.
    """
    folded: set[str] = set()
    word = fold(mentioning.strip())
    for record in read_log(repository, revisions, paths, max(expected, 256) if word else expected):
        commit, parents, _, time, author, committer, text = record
        is_passed_over = word and word not in fold(f"{author}\n{text}").replace(_JOINER, "")
        if commit in folded or (is_passed_over and not _may_hide_its_author(record, forge)):
            continue
        event = LoggedCommit(commit, parents, time, author, committer, text, forge=forge)
        if len(event.parents) == 2:
            _fold_proposal(repository, event)
        if not (event.folded and folded.issuperset(event.folded)):  # two clones may each approve it
            yield event
        folded.update(event.folded)


def event_of(repository: Repository, commit: str, forge: ForgeApprovals | None = None) -> LoggedCommit:
    """One commit, read without starting git."""
    _, parents, _, time, author, committer, text = read_record(repository, commit)
    event = LoggedCommit(commit, parents, time, author, committer, text, forge=forge)
    if len(event.parents) == 2:
        _fold_proposal(repository, event)
    return event


def _may_hide_its_author(record: LogRecord, forge: ForgeApprovals | None) -> bool:
    """A merge or squash that gcontext didn't make may stand for a proposal without saying whose."""
    is_from_a_forge = bool(forge and record.commit in forge.by_commit)
    return _BY_AN_AGENT not in record.text and (len(record.parents) > 1 or is_from_a_forge)


def _fold_proposal(repository: Repository, merge: LoggedCommit) -> None:
    """If all that `merge` brings is one proposal, let it stand for that, whether gcontext, git or a forge made it."""
    op = merge.message.trailers.get("Op")
    if op not in (None, "approve"):
        return
    tip = repository.commit(merge.parents[1])
    if op and "Held" in tip.message.trailers:
        side = [tip]
    else:
        side = list(repository.objects.walk([tip.id], hide=merge.parents[:1]))
    origin = side[-1].message.trailers if side else {}
    proposal = origin.get("Proposal")
    if not proposal or "Held" not in origin:
        return
    # A reviewer may have committed on the branch by hand. Unless the merge names the proposal, though, such
    # commits are more likely another clone's main, which had taken the proposal by fast-forward.
    named = proposal in merge.text
    for commit in side:
        trailers = commit.message.trailers
        if trailers.get("Proposal") != proposal and len(commit.parents) == 1 and (trailers or not named):
            return
    editors = (
        commit for commit in side[:-1] if len(commit.parents) == 1 or commit.message.trailers.get("Op") == "edit"
    )
    merge.folded = tuple(commit.id for commit in side)
    merge.inherited = {
        **{key: value for key, value in origin.items() if key != "Held"},
        "Op": "approve",
        "Proposed": origin.get("Op"),
        "Approved-By": merge.author,
        "Reworded-By": next((edit.message.trailers.get("Member") or edit.author.name for edit in editors), None),
    }


def file_changes(repository: Repository, batch: Sequence[LoggedCommit]) -> list[list[list[FileChange]]]:
    """For each commit, the files that differ from each of its bases."""
    diffs = iter(read_diffs(repository, [(event.commit, base) for event in batch for base in event.bases or [""]]))
    return [[next(diffs) for _ in event.bases or [""]] for event in batch]
