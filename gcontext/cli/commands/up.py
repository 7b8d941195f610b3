from pathlib import Path

import click

from gcontext.cli.commands.serve import config_option, listen_option, toolsets_option
from gcontext.cli.context import enclosing_vault, given_folder
from gcontext.cli.output import warn
from gcontext.cli.setting_up import prepare


@click.command("up")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@listen_option
@toolsets_option
@config_option
def command(folder: Path | None, listen: str | None, toolsets: tuple[str, ...], config: Path | None) -> None:
    """Create or adopt a vault if needed, serve it, and say how to connect.

    Example: gcontext up my-vault
    """
    vault, report = prepare(folder or given_folder() or enclosing_vault() or Path.cwd(), config, index=False)
    warn(report["message"])
    from gcontext.cli.serving import run_http

    run_http(vault, toolsets, listen, greeting=True)
