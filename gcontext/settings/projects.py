"""The `projects` of gcontext.yaml: which code repositories each folder of projects/ is the memory of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from yaml.nodes import Node

from gcontext import yamltext
from gcontext.git.addresses import canonical
from gcontext.names import fold, is_word
from gcontext.yamltext import YamlProblem

PROJECTS = "projects"
NAME_RULE = "Use up to 64 letters, digits, spaces and . _ -, starting with a letter or digit."


@dataclass(frozen=True)
class Project:
    """`first_commits` stand for the repositories that have no remote."""

    name: str
    remotes: tuple[str, ...] = ()
    first_commits: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        return f"{PROJECTS}/{self.name}"


def is_project_name(name: str) -> bool:
    return len(name) <= 64 and name[:1].isalnum() and is_word(name, also=" ._-") and not name.endswith((".", " "))


def parse_projects(node: Node | None) -> dict[str, Project]:
    """By folded name."""
    projects: dict[str, Project] = {}
    for name, value, line in yamltext.pairs(node, PROJECTS):
        if not is_project_name(name):
            raise YamlProblem(line, f"`{name}` must be the name of one folder in {PROJECTS}/")
        if fold(name) in projects:
            raise YamlProblem(line, f"the project `{name}` is given twice")
        parts = yamltext.fields(value, "a project", ("remotes", "first_commits"))
        remotes, commits = (
            yamltext.texts(parts[key], key) if key in parts else () for key in ("remotes", "first_commits")
        )
        if not all(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit) for commit in commits):
            raise YamlProblem(line, "`first_commits` must be whole commit ids")
        projects[fold(name)] = Project(name, tuple(map(canonical, remotes)), commits)
    return projects


def projects_block(projects: Iterable[Project]) -> str:
    lines = []
    for project in sorted(projects, key=lambda project: fold(project.name)):
        lines.append(f"  {yamltext.scalar(project.name)}:\n")
        for key, values in (("remotes", project.remotes), ("first_commits", project.first_commits)):
            lines += [f"    {key}: [{', '.join(map(yamltext.scalar, values))}]\n"] if values else []
    return f"{PROJECTS}:\n{''.join(lines)}" if lines else ""
