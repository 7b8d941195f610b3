from pathlib import Path

import click

from gcontext.cli.context import enclosing_vault, given_folder, json_option
from gcontext.cli.output import print_json, say
from gcontext.githooks.install import CHECKING, Hooks


@click.group("hooks")
def command() -> None:
    """The git hooks that check commits and pushes, and the merge driver for notes."""


@command.command()
@json_option
def install(as_json: bool) -> None:
    """Install them in this clone, or in a bare repository that you host. Your own hooks still run.

    Example: gcontext --vault /srv/git/memory.git hooks install
    """

    folder = Hooks(given_folder() or enclosing_vault() or Path.cwd()).install()
    if as_json:
        print_json({"folder": str(folder), "hooks": CHECKING, "merge_driver": "gcontext"})
    else:
        say(f"Installed {' and '.join(CHECKING)} in {folder}, and the merge driver for notes.")
