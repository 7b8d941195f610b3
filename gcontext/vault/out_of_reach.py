"""Parts of a repository that git has and agents don't get, for `init` and `status` to name."""

from collections.abc import Iterator

from gcontext.git.filters import unavailable
from gcontext.git.objects import Snapshot
from gcontext.git.repository import Repository
from gcontext.git.wrapped import LFS, encrypts
from gcontext.vault import paths

_SUBMODULE = "a submodule, whose notes are not served. Make it a vault of its own, or copy them into this one"


def out_of_reach(repository: Repository, tip: Snapshot) -> Iterator[tuple[str, str]]:
    """Each path with why. A filter is named once, by its first file."""
    files = [(path, new) for path, _, new in tip.objects.diff(None, tip.tree) if new and paths.is_servable(path)]
    yield from ((path, _SUBMODULE) for path, entry in files if entry.kind == "submodule")
    if repository.cut_off_at():
        yield ".git", "a shallow clone, so `log`, `why` and `undo` stop early. Run `git fetch --unshallow`"
    by_driver: dict[str, list[str]] = {}
    for path, driver in repository.filtering.drivers(tip.tree, (path for path, _ in files)).items():
        by_driver.setdefault(driver, []).append(path)
    for driver, filtered in by_driver.items():
        subject = "it" if len(filtered) == 1 else f"like {len(filtered) - 1:,} more, it"
        if not repository.filters.is_configured(driver):
            error = unavailable(driver, subject)
            yield filtered[0], f"{error.cause}. {error.hint.rstrip('.')}"
        elif not (driver == LFS or encrypts(driver)) and (notes := list(filter(paths.is_note, filtered))):
            yield notes[0], f"notes under the git filter {driver} are served as that filter stores them"
