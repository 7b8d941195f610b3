"""What every command needs: the vault that was asked for, and the shared options."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gcontext.errors import NotFound
from gcontext.git.support import locate

if TYPE_CHECKING:
    from gcontext.app import Vault

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
personal_option = click.option(
    "--personal",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda context, option, folder: folder and folder.expanduser(),
    help="A private vault of your own, laid over this one at ~/.",
)
ROLE = click.Choice(["owner", "admin", "member"])
ACCESS = click.Choice(["full", "review-only", "read-only"])


@dataclass(frozen=True)
class Options:
    vault: Path | None


def given_folder() -> Path | None:
    """From --vault or GCONTEXT_VAULT."""
    options: Options = click.get_current_context().find_root().obj
    return options.vault


def enclosing_vault() -> Path | None:
    here = Path.cwd()
    repositories = [folder for folder in (here, *here.parents) if locate(folder)]
    # A checkout of a ledger branch has no gcontext.yaml, and neither has a bare repository.
    marked = (folder for folder in repositories if (folder / "gcontext.yaml").exists() or _has_state(folder))
    return next(marked, None) or (here if here in repositories else None)


def _has_state(folder: Path) -> bool:
    located = locate(folder)
    return located is not None and (located[1] / "gcontext").is_dir()


def vault_folder() -> Path:
    folder = given_folder() or enclosing_vault()
    if folder is None:
        raise NotFound("there is no vault here or above", "Pass --vault DIR, or make one with `gcontext init DIR`.")
    return folder


def open_vault(folder: Path | None = None, config: Path | None = None, working_dir: str | None = None) -> "Vault":
    from gcontext.app import Vault  # `--help` and `--version` don't need the core

    return Vault(
        folder or vault_folder(), environ=os.environ, config=config, stale_reads=True, working_dir=working_dir or "."
    )
