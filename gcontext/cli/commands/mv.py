import click

from gcontext.cli.context import json_option, open_vault, with_personal
from gcontext.cli.output import print_write_result, say


@click.command("mv")
@click.argument("path")
@click.argument("to")
@click.option("--section", help="Move only this section, into a note that may exist.")
@click.option("--fact", "facts", multiple=True, help="Move only this fact. May be repeated.")
@click.option("--reason", help="Why, for the log.")
@with_personal
@json_option
def command(path: str, to: str, section: str | None, facts: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Move a note, a part of one, a picture or a folder, and mend the links to it.

    Example: gcontext mv inbox/alpha.md projects/alpha.md
    """
    vault = open_vault()
    result = vault.move_note(vault.owner(), path, to, section=section, facts=facts, reason=reason)
    if result.commit and not as_json:
        return say(f"Moved to {result.path} ({result.commit[:8]}).")
    return print_write_result(result.as_dict(), as_json)
