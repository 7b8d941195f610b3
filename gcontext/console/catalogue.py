"""Listings and counts for whoever a view is for, cached by tree id and policy."""

from typing import NamedTuple

from gcontext.git.objects import Entry
from gcontext.memo import Memo
from gcontext.names import fold
from gcontext.settings.projects import PROJECTS
from gcontext.vault import paths
from gcontext.vault.view import View

_TREE_ENTRIES = 30


class Item(NamedTuple):
    """A note, or a folder if it has no entry."""

    path: str
    name: str
    entry: Entry | None = None


class Branch(NamedTuple):
    """A line of the folder tree. One with `more` stands for that many entries of the folder at `item`."""

    item: Item
    depth: int
    is_open: bool = False
    more: int = 0


_listings: Memo[list[Item]] = Memo(200_000, lambda items: len(items) + 1)
_counts: Memo[int] = Memo(20_000)


def _key(view: View, folder: str) -> object:
    return view.snapshot.entry(folder), folder, view.policy


def listing(view: View, folder: str) -> list[Item]:
    """Subfolders and then notes, each in the order of a file manager."""

    def read() -> list[Item]:
        folders, notes = view.listing(folder)
        items = [Item(path, paths.name_of(path)) for path in folders]
        items += [Item(path, entry.name[:-3], entry) for path, entry in notes]
        return sorted(items, key=lambda item: (item.entry is not None, fold(item.name)))

    return _listings.get(_key(view, folder), read)


def note_count(view: View, folder: str) -> int:
    return _counts.get(
        _key(view, folder),
        lambda: sum(1 if item.entry else note_count(view, item.path) for item in listing(view, folder)),
    )


def projects(view: View) -> list[str]:
    """The folders of projects/, whether or not a code repository is tied to them."""
    folder = view.find_folder(PROJECTS)
    return [item.name for item in listing(view, folder) if item.entry is None] if folder else []


def project_folder(view: View, name: str) -> str | None:
    """What a filter by project narrows a page to."""
    return view.folder(paths.folder_path(f"{PROJECTS}/{name}")) if name else None


def tree(view: View, current: str, folder: str = "", depth: int = 0) -> list[Branch]:
    """The tree, open along the path to `current`. Of a large folder it shows the part around that path."""
    items = listing(view, folder)
    step = "/".join(current.split("/")[: depth + 1])
    position = next((index for index, item in enumerate(items) if item.path == step), 0)
    start = max(0, min(position - _TREE_ENTRIES // 2, len(items) - _TREE_ENTRIES))
    branches = []
    for item in items[start : start + _TREE_ENTRIES]:
        is_open = item.entry is None and item.path == step
        branches += [Branch(item, depth, is_open), *(tree(view, current, item.path, depth + 1) if is_open else ())]
    left_out = len(items) - _TREE_ENTRIES
    return branches + ([Branch(Item(folder, ""), depth, more=left_out)] if left_out > 0 else [])
