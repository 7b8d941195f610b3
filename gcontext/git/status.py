"""What differs between the checkout and its branch, asked of the git CLI: pygit2's status holds the GIL."""

from typing import NamedTuple

from gcontext.git.checkout import Checkout
from gcontext.git.command import run_git


class Uncommitted(NamedTuple):
    path: str
    staged: bool
    deleted: bool


def uncommitted(checkout: Checkout) -> list[Uncommitted]:
    """Changed and untracked files, leaving out ignored ones and nested repositories."""
    if checkout.index_is_lost():
        checkout.mend_index()
    options = "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"
    output = run_git(checkout.root, "status", *options).stdout
    lines = output.decode(errors="surrogateescape").split("\0")
    return [
        Uncommitted(line[3:], line[0] not in " ?", "D" in line[:2]) for line in lines if line and not line.endswith("/")
    ]
