"""Tying code repositories to folders of projects/."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gcontext import limits, yamltext
from gcontext.access.caller import Caller, Role
from gcontext.errors import Conflict, InvalidArgument, NotFound, clip
from gcontext.git.code import CodeRepository
from gcontext.markdown.encoding import decode
from gcontext.names import fold
from gcontext.settings.projects import NAME_RULE, PROJECTS, Project, is_project_name, projects_block
from gcontext.settings.shared import SETTINGS_FILE
from gcontext.vault import paths
from gcontext.vault.apply import apply, require_clean
from gcontext.vault.change import Change, Rewrite, stored_at
from gcontext.vault.draft import ChangeDraft
from gcontext.vault.projects import named_project
from gcontext.vault.store import Store, Write
from gcontext.vault.targets import target_of


class Projects:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self, caller: Caller) -> list[Project]:
        view = self._store.view(caller)
        return [project for _, project in sorted(view.settings.projects.items()) if view.policy.allows(project.folder)]

    def enter(self, caller: Caller, name: str) -> Caller:
        """For a remote caller, which names its project or its remote. A guest has only its folder."""
        limits.check_length("the project", name, limits.PATH_CHARS)
        try:
            return caller if caller.is_guest else replace(caller, project=named_project(self._store.view(caller), name))
        except NotFound as error:  # to an MCP client, a 404 says that its session has ended
            raise InvalidArgument(error.cause, error.hint) from None

    def add(self, caller: Caller, name: str, folder: Path) -> Project:
        """Tie the code repository around `folder` to a project. A project may have several. Safe to repeat."""
        caller.require_person("add projects", Role.ADMIN)
        name = name.strip().removeprefix(f"{PROJECTS}/").rstrip("/")
        if not is_project_name(name) or self._store.redactor()(name) != name:
            raise InvalidArgument("that is not a project's name", NAME_RULE)
        code = CodeRepository.around_code(folder)
        if code is None:
            raise InvalidArgument(f"{folder} is not in a git repository", "Run this in the project's code repository.")
        tie = _tie(name, code)

        def change(write: Write) -> Project:
            view = write.view
            projects = view.settings.projects
            home = paths.folder_of(target_of(view, f"{tie.folder}/{paths.FOLDER_INDEX}"))
            for other in projects.values():
                shared = {*other.remotes, *other.first_commits} & {*tie.remotes, *tie.first_commits}
                if shared and fold(other.name) != fold(name):
                    raise Conflict(
                        f"this repository is tied to {other.name} already",
                        f"Run `gcontext project remove {other.name}` first. Its notes stay.",
                    )
            known = projects.get(fold(name), Project(paths.name_of(home)))
            project = replace(
                known,
                remotes=tuple(dict.fromkeys(known.remotes + tie.remotes)),
                first_commits=tuple(dict.fromkeys(known.first_commits + tie.first_commits)),
            )
            # git keeps no empty folder, and a caller from whom any folder is hidden can't make one.
            index = f"{home}/{paths.FOLDER_INDEX}"
            text = f"The memory of the project {project.name}.\n".encode()
            made = [] if view.find_folder(home) else [Rewrite(index, None, text)]
            _commit(write, {**projects, fold(name): project}, made, "add", f"Tie a repository to {home}")
            return project

        return self._store.write(caller, change)

    def remove(self, caller: Caller, name: str) -> Project:
        """Untie a project's repositories. Its notes stay."""
        caller.require_person("remove projects", Role.ADMIN)

        def change(write: Write) -> Project:
            projects = dict(write.view.settings.projects)
            project = projects.pop(fold(name.strip()), None)
            if project is None or not write.view.policy.allows(project.folder):
                raise NotFound(f"no project is called {clip(name)}", "See `gcontext project list`.")
            _commit(write, projects, [], "remove", f"Untie the repositories of {project.folder}")
            return project

        return self._store.write(caller, change)


def _tie(name: str, code: CodeRepository) -> Project:
    if addresses := code.addresses():
        return Project(name, remotes=(addresses[0],))
    if commit := code.first_commit():
        return Project(name, first_commits=(commit,))
    raise InvalidArgument(
        f"{code.root} has neither a remote nor a commit to be known by", "Commit something or add a remote first."
    )


def _commit(write: Write, projects: Mapping[str, Project], others: Sequence[Rewrite], verb: str, subject: str) -> None:
    view, store = write.view, write.store
    if problem := store.settings.at(view.snapshot).problem:
        raise InvalidArgument(f"{SETTINGS_FILE}, {problem}", "Correct it and commit it first.")
    edits = list(others)
    if projects != view.settings.projects:
        file = decode(view.snapshot.read(SETTINGS_FILE) or b"")
        text = yamltext.with_entry(file.text, PROJECTS, projects_block(projects.values()))
        edits.append(Rewrite(SETTINGS_FILE, stored_at(view.snapshot, SETTINGS_FILE), file.encode(text, SETTINGS_FILE)))
    trailers = view.caller.trailers(f"project-{verb}")
    change = Change(tuple(edits), view.caller.author(), trailers, subject, follow=False, verbatim=True)
    if edits:
        apply(write, require_clean(ChangeDraft(store, view, change)))
