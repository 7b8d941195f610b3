"""Which file a link means, by Obsidian's rules."""

import posixpath
from collections.abc import Callable, Collection
from functools import cache
from typing import Literal, NamedTuple

from gcontext.names import fold


class Resolved(NamedTuple):
    """`by` says how it was found. A `guess` is the nearest of several files that the link could mean."""

    path: str
    by: Literal["relative", "root", "name", "guess", "alias"]


def name_key(target: str) -> str:
    """Equal for a file and every link that could mean it."""
    name = fold(target.rstrip("/").rpartition("/")[2])
    while name.endswith(".md"):
        name = name[:-3]
    return name


class Resolver:
    """`named` gives the files that have a `name_key`, and `aliased` the notes that have it among their aliases."""

    def __init__(self, named: Callable[[str], Collection[str]], aliased: Callable[[str], Collection[str]]) -> None:
        self.aliased = aliased
        self.named = cache(named)
        self._folded = cache(lambda key: {fold(path): path for path in sorted(self.named(key))})
        self._nearest = cache(self._by_name)

    def resolve(self, folder: str, target: str, *, is_wiki: bool) -> Resolved | None:
        """For a link in a note of `folder`. Letter case is free, and so is `.md`.

        A path from the root wins, then the nearest file whose path ends that way, then a note with that alias.
        A Markdown link is first read as relative, as every other program reads it.
        """
        key = name_key(target)
        has_extension = "." in target.rpartition("/")[2]
        for name in (target, f"{target}.md") if has_extension else (f"{target}.md", target):
            if found := self._file(folder, name, key, is_wiki):
                return found
        aliased = self.aliased(fold(target)) if is_wiki else ()
        return Resolved(min(aliased), "alias") if aliased else None

    def _file(self, folder: str, name: str, key: str, is_wiki: bool) -> Resolved | None:
        is_rooted, is_relative = name.startswith("/"), name.startswith(("./", "../"))
        if not is_rooted and (is_relative or not is_wiki) and (path := self._at(posixpath.join(folder, name), key)):
            return Resolved(path, "relative")
        if not is_relative and (path := self._at(name.lstrip("/"), key)):
            return Resolved(path, "root")
        return None if is_rooted or is_relative else self._nearest(folder, fold(name), key)

    def _at(self, path: str, key: str) -> str | None:
        path = posixpath.normpath(path)
        return path if path in self.named(key) else self._folded(key).get(fold(path))

    def _by_name(self, folder: str, ending: str, key: str) -> Resolved | None:
        if beside := self._at(posixpath.join(folder, ending), key):
            return Resolved(beside, "name")
        found = [path for folded, path in self._folded(key).items() if folded.endswith(f"/{ending}")]
        nearest = min(found, key=lambda path: (not path.startswith(f"{folder}/"), len(path)), default=None)
        return Resolved(nearest, "guess" if len(found) > 1 else "name") if nearest else None
