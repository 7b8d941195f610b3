from dataclasses import asdict, replace
from pathlib import Path

import click

from gcontext.cli.context import json_option, open_vault
from gcontext.cli.output import print_json, say, warn
from gcontext.exchange.exporting import DEFAULT_CHARS, default_file, export
from gcontext.vault.projects import named_project


@click.command("export")
@click.option("--to", "file", type=click.Path(dir_okay=False, path_type=Path), help="Default: AGENTS.md or CLAUDE.md.")
@click.option("--project", metavar="NAME", help="Default: that of the repository that you are in.")
@click.option("--max-chars", type=int, default=DEFAULT_CHARS, show_default=True, help="The size of the block.")
@json_option
def command(file: Path | None, project: str | None, max_chars: int, as_json: bool) -> None:
    """Write the project's pinned lessons and main facts into a file, for agents without MCP.

    Only the marked block changes, and it holds only what every member may read.

    Example: gcontext export --to CLAUDE.md
    """
    vault = open_vault()
    caller = vault.owner()
    if project:
        caller = replace(caller, project=named_project(vault.store.view(caller), project))
    done = export(vault, caller, file.expanduser() if file else default_file(caller.checkout or Path.cwd()), max_chars)
    if caller.project and not done.project:
        warn(f"Not every member may read the project {caller.project}, so nothing of it is exported.")
    if as_json:
        return print_json(asdict(done))
    say(
        f"Wrote the memory of {done.project or 'the team'} to {done.file}."
        if done.changed
        else f"{done.file} is current."
    )
    say(f"Pinned lessons: {done.lessons:,}. Facts: {done.facts:,}.")
    if done.left_out:
        say(f"{done.left_out:,} more didn't fit. A fact that ends in #pinned goes first.")
    return None
