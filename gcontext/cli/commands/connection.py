import select
import sys
from contextlib import suppress

import click

from gcontext.cli.context import json_option
from gcontext.cli.output import print_json, print_table, say, warn
from gcontext.cli.scripts import condition, open_connections, run_and_report, secrets_summary, warn_of_uncommitted
from gcontext.connections.layout import check_name
from gcontext.connections.starters import starter_files
from gcontext.connections.trust import require_committed
from gcontext.git.checkout import CheckoutBusy

_PIPE_SECONDS = 2


@click.group("connection")
def command() -> None:
    """Add, list, test and trust connections to outside services."""


@command.command()
@click.argument("name")
@click.option(
    "--starter",
    type=click.Choice(["github", "linear", "postgres", "postgresql", "generic"], case_sensitive=False),
    help="Default: the one called NAME, else generic.",
)
@click.option("--secret", metavar="VARIABLE", help="What the secret is called. Default: made from NAME.")
@click.option("--base-url", metavar="URL", help="The API's address, if it isn't the starter's own.")
@json_option
def add(name: str, starter: str | None, secret: str | None, base_url: str | None, as_json: bool) -> None:
    """Start a connection, with a manifest, notes and a smoke test.

    Example: gcontext connection add orders-db --starter postgres
    """

    check_name(name)
    vault, connections, owner = open_connections()
    commit = connections.add(owner, name, starter_files(name, starter, secret=secret, base_url=base_url))
    added = connections.overview(owner, name)["connections"][0]
    if as_json:
        print_json(added | {"commit": commit})
        return
    say(f"Added connections/{name}/. Its index.md says what the secret is.")
    for variable in (variable for variable, present in added["secrets"].items() if not present):
        say(f"Put a line {variable}=<value> in {vault.secrets.path}")
    say(f"Then try it: gcontext connection test {name}")


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List connections, and which of their secrets have values."""
    _, connections, owner = open_connections()
    overview = connections.overview(owner)
    for warning in overview.get("warnings", ()):
        warn(f"warning: {warning}")
    if as_json:
        print_json(overview["connections"])
        return
    rows = [
        [item["name"], secrets_summary(item), len(item["scripts"]), condition(item)] for item in overview["connections"]
    ]
    print_table(
        ["name", "secrets", "scripts", "state"], rows, empty="There are none yet. Try: gcontext connection add github"
    )


@command.command()
@click.argument("name")
@json_option
def test(name: str, as_json: bool) -> None:
    """Report a connection's secrets as present or missing, and run its smoke test, scripts/test.py."""
    vault, connections, owner = open_connections()
    described = connections.overview(owner, name)["connections"][0]
    if not as_json and described["secrets"]:
        say(secrets_summary(described))
    run_and_report(vault, connections, connections.smoke_test(owner, name), as_json=as_json)
    if not as_json:
        say(f"{name} works.")


@command.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
@click.option("--dry-run", is_flag=True, help="Only show what changed.")
@json_option
def trust(name: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Show what changed in a connection's manifest and scripts, and let that code run here with your secrets."""

    vault, connections, owner = open_connections()
    if not dry_run:
        with suppress(CheckoutBusy):  # they are then reported as uncommitted
            vault.hand_edits.commit(lambda path: path.startswith(f"connections/{name}/"))
    warn_of_uncommitted(vault, name)
    review = connections.review(owner, name)
    if not dry_run:
        require_committed(review.connection, review.uncommitted, "Commit or discard them with git, and try again.")
    if review.changed and not as_json:
        say(review.diff)
    if review.changed and not dry_run:
        if not yes and not _agreed(review.diff if as_json else None):
            raise click.Abort
        connections.trust(owner, review)
    if as_json:
        trusted = not (dry_run and (review.changed or review.uncommitted))
        print_json({"name": name, "changed": review.changed, "diff": review.diff, "trusted": trusted})
    elif review.uncommitted:
        say(f"Not shown, since they aren't committed yet: edits to {', '.join(review.uncommitted)}.")
    elif not review.changed:
        say(f"{name} is trusted already: nothing has changed.")
    elif not dry_run:
        say(f"\nTrusted {name}, with its secrets: {', '.join(review.connection.manifest.secrets) or 'none'}.")


def _agreed(unshown: str | None) -> bool:
    """With no terminal and no answer piped in, the command itself is the consent."""
    if not (sys.stdin and sys.stdin.isatty()):
        answer = _piped_line()
        return not answer or answer.strip().lower() in ("y", "yes")
    if unshown:
        warn(unshown)
    return click.confirm("\nLet this code run as you, with your secrets?", err=True)


def _piped_line() -> str:
    """A parent process often leaves its pipe open and never writes to it."""
    with suppress(OSError):  # Windows can't wait on a pipe
        if not (sys.stdin and select.select([sys.stdin], [], [], _PIPE_SECONDS)[0]):
            return ""
    return sys.stdin.readline()
