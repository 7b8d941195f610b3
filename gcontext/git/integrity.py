"""Whether all that the refs reach is there and whole. Unlike `git fsck`, it says which file of which commit isn't."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gcontext.git.command import run_git
from gcontext.git.damage import Damaged
from gcontext.git.repository import Repository

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_LINK = re.compile(rb"^(tree|parent|object) ([0-9a-f]{40})$", re.MULTILINE)
_PREFIXES = ("refs/heads/", "refs/tags/", "refs/remotes/")
PACKED_REF = re.compile(rb"# pack-refs with:.*\n|[0-9a-f]{40} refs/[^\0- ]+\n|\^[0-9a-f]{40}\n")
FlawKind = Literal["ref", "packed refs", "commit", "folder", "file", "index", "commit graph"]


class Flaw(NamedTuple):
    """`name` is an object's id, or a ref. `commit` and `path` say where it was found, on the way from `ref`."""

    kind: FlawKind
    name: str = ""
    ref: str = ""
    commit: str | None = None
    path: str = ""


def find_flaws(repository: Repository) -> list[Flaw]:
    """Reads every reachable object, which checks its hash. Pass a repository that has nothing cached yet."""
    walk = _ObjectWalk(repository)
    if _has_corrupt_packed_refs(repository):
        return [Flaw("packed refs", "packed-refs")]
    branch = f"refs/heads/{repository.config('gcontext.branch') or 'main'}"
    refs = dict.fromkeys([branch, *(prefix + name for prefix in _PREFIXES for name in repository.ref_names(prefix))])
    flaws = [flaw for ref in refs if _is_ref(ref) for flaw in walk.ref(ref)]
    if any(checkout.index_is_lost() for checkout in repository.checkouts()):
        flaws.append(Flaw("index"))
    has_graph = any((repository.common_dir / "objects" / "info").glob("commit-graph*"))
    if has_graph and not flaws and run_git(repository.folder, "commit-graph", "verify", check=False).returncode:
        flaws.append(Flaw("commit graph"))
    return flaws


def is_whole(repository: Repository, commit: str) -> bool:
    """Whether the commit and all its files can be read."""
    return not any(_ObjectWalk(repository).commits("", commit, history=False))


def _has_corrupt_packed_refs(repository: Repository) -> bool:
    file = repository.common_dir / "packed-refs"
    return file.exists() and not all(map(PACKED_REF.fullmatch, file.read_bytes().splitlines(keepends=True)))


def _is_ref(name: str) -> bool:
    """As against a lock, or litter such as .DS_Store, which git passes over too."""
    return not name.endswith(".lock") and "/." not in name


class _ObjectWalk:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._cut_off = repository.cut_off_at()
        self._seen: set[bytes] = set()

    def ref(self, ref: str) -> Iterator[Flaw]:
        try:
            tip = self._repository.tip(ref)
        except Damaged:
            yield Flaw("ref", ref, ref)
        else:
            if tip:
                yield from self.commits(ref, tip)
            elif self._repository.is_lost(ref):
                yield Flaw("ref", ref, ref)

    def commits(self, ref: str, tip: str, *, history: bool = True) -> Iterator[Flaw]:
        pending = [tip]
        while pending:
            commit = pending.pop()
            if not self._is_new(bytes.fromhex(commit)):
                continue
            if (data := self._read(commit)) is None:
                yield Flaw("commit", commit, ref, commit)
                continue
            for field, linked in _LINK.findall(data.partition(b"\n\n")[0]):
                if field == b"tree":
                    yield from self._folder(Flaw("folder", linked.decode(), ref, commit))
                elif history and commit not in self._cut_off:
                    pending.append(linked.decode())

    def _folder(self, place: Flaw) -> Iterator[Flaw]:
        if (data := self._read(place.name)) is None:
            if self._is_new(b"lost " + place.name.encode()):
                yield place
            return
        for mode, name, object_id in _ENTRY.findall(data):
            if mode == b"160000" or not self._is_new(object_id):
                continue
            path = f"{place.path}/{name.decode(errors='surrogateescape')}".removeprefix("/")
            inner = place._replace(name=object_id.hex(), path=path)
            if int(mode, 8) == 0o40000:
                yield from self._folder(inner)
            elif self._read(inner.name) is None:
                yield inner._replace(kind="file")

    def _is_new(self, key: bytes) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _read(self, object_id: str) -> bytes | None:
        try:
            return self._repository.objects.stored(object_id)
        except Damaged:
            return None
