from pathlib import Path

import click

from gcontext.cli.choosing import adopt_option, chosen_folder
from gcontext.cli.commands.serve import config_option, listen_option, toolsets_option
from gcontext.cli.context import enclosing_vault, given_folder
from gcontext.cli.output import warn
from gcontext.cli.setting_up import prepare


@click.command("up")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@listen_option
@toolsets_option
@config_option
@adopt_option
def command(
    folder: Path | None, listen: str | None, toolsets: tuple[str, ...], config: Path | None, adopt: bool
) -> None:
    """Create or adopt a vault if needed, serve it, and say how to connect.

    Example: gcontext up my-vault
    """
    folder = chosen_folder(folder or given_folder() or enclosing_vault() or Path.cwd(), adopt=adopt)
    vault, report = prepare(folder, config, index=False)
    warn(report["message"])
    from gcontext.cli.serving import run_http

    run_http(vault, toolsets, listen, greeting=True)
