"""What is checked before a person's commit."""

from collections.abc import Collection, Iterator

from gcontext.git.plumbing import Git, RawCommit
from gcontext.githooks.content import SETTINGS_FILE, secret_faults, settings_faults, with_allowed
from gcontext.githooks.fault import Fault
from gcontext.githooks.reverts import stale_index_faults


def staged_faults(git: Git, known: Collection[str]) -> Iterator[Fault]:
    """Only what this commit brings is its fault. An old mistake never blocks other work."""
    staged = git.staged(git.resolve("HEAD"))
    if merging := git.resolve("MERGE_HEAD"):
        theirs = {change.path: change.olds for change in git.staged(merging)}
        staged = [change._replace(olds=change.olds + theirs[change.path]) for change in staged if change.path in theirs]
    yield from secret_faults(git, [RawCommit("", [], "", staged)], with_allowed(git, "HEAD", known))
    for change in staged:
        if change.path == SETTINGS_FILE:
            yield from settings_faults(git, change.new, None)
    yield from stale_index_faults(git, staged)
