from pathlib import Path

import click

from gcontext.cli.choosing import adopt_option, chosen_folder
from gcontext.cli.context import given_folder, json_option
from gcontext.cli.output import print_json, say
from gcontext.cli.setting_up import prepare

_SERVE = "Serve it with `gcontext up`."
_NEXT = "Bring in the rules that you have with `gcontext import`, and connect an agent with `gcontext connect`."


@click.command("init")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--in-repo", is_flag=True, help="In a code repository: on its own branch, memory, at .memory/.")
@adopt_option
@json_option
def command(folder: Path | None, in_repo: bool, adopt: bool, as_json: bool) -> None:
    """Create a vault, or adopt existing notes. Safe to repeat.

    Example: gcontext init ~/notes
    """
    start = folder or (None if in_repo else given_folder()) or Path.cwd()
    _, report = prepare(chosen_folder(start, in_repo=in_repo, adopt=adopt))
    if as_json:
        print_json(report)
    else:
        say(f"{report['message']} {_NEXT if in_repo else _SERVE}")
