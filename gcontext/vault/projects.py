"""Which project a caller works in."""

from dataclasses import dataclass
from pathlib import Path

from gcontext.errors import NotFound, clip
from gcontext.git.code import CodeRepository
from gcontext.names import fold
from gcontext.settings.projects import PROJECTS, Project, is_project_name
from gcontext.settings.shared import Settings
from gcontext.vault.paths import FolderPath
from gcontext.vault.view import View


@dataclass(frozen=True)
class Workplace:
    project: str | None = None
    checkout: Path | None = None


def project_folder(view: View) -> FolderPath | None:
    """The folder of the caller's project, which may have no notes yet. A project that it can't read is none."""
    name = view.caller.project
    if not name or view.caller.is_guest:
        return None
    folder = view.snapshot.spell(f"{PROJECTS}/{name}")
    return FolderPath(folder) if view.policy.allows(folder) else None


def named_project(view: View, name: str) -> str:
    """The real spelling of a project that a caller names: one that is tied, or any folder of projects/."""
    name = name.strip().removeprefix(f"{PROJECTS}/").rstrip("/")
    if is_project_name(name):
        tied = view.settings.projects.get(fold(name))
        if tied and view.policy.allows(tied.folder):
            return tied.name
        if folder := view.find_folder(f"{PROJECTS}/{name}"):
            return folder.rpartition("/")[2]
    raise NotFound(
        f"no project is called {clip(name)}",
        "See `gcontext project list`, or run `gcontext project add NAME` in its code repository.",
    )


def find_workplace(settings: Settings, folder: Path, vault_root: Path | None) -> Workplace:
    """A submodule that is no project of its own is part of the one that holds it."""
    innermost = code = CodeRepository.around_code(folder)
    while code and settings.projects:
        if project := project_of(settings, code):
            return Workplace(project.name, code.root)
        code = code.superproject()
    return Workplace(None, innermost.root if innermost and innermost.root != vault_root else None)


def project_of(settings: Settings, code: CodeRepository) -> Project | None:
    projects = settings.projects.values()
    by_remote = {remote: project for project in projects for remote in project.remotes}
    for address in (*code.addresses(), code.own_address()) if by_remote else ():
        if address in by_remote:
            return by_remote[address]
    by_commit = {commit: project for project in projects for commit in project.first_commits}
    held = code.holds(by_commit)
    if len(held) > 1:  # one has been merged into, or fetched by, the other
        return by_commit.get(code.first_commit() or "")
    return by_commit[held[0]] if held else None
