from dataclasses import asdict

import click

from gcontext.access.caller import Role
from gcontext.access.members import Member
from gcontext.cli.context import ROLE, json_option, open_vault
from gcontext.cli.output import print_json, print_table, say


@click.group("member")
def command() -> None:
    """Add, list, suspend and resume the vault's people."""


@command.command()
@click.argument("name")
@click.option("--role", type=ROLE, default="member", show_default=True)
@json_option
def add(name: str, role: str, as_json: bool) -> None:
    """Add a person.

    Example: gcontext member add dana --role admin
    """

    vault = open_vault()
    _report(vault.members.add(vault.owner(), name, Role(role)), f"joined as {role}", as_json)


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the people."""
    vault = open_vault()
    members = vault.members.list(vault.owner())
    if as_json:
        print_json([asdict(member) for member in members])
    else:
        rows = [(member.name, member.role, "suspended" if member.suspended else "active") for member in members]
        print_table(("name", "role", "state"), rows, empty="There are no members.")


@command.command()
@click.argument("name")
@json_option
def suspend(name: str, as_json: bool) -> None:
    """Stop a person's tokens, links and sign-ins. Suspending an owner stops every share link."""
    vault = open_vault()
    _report(vault.members.set_suspended(vault.owner(), name, True), "is suspended", as_json)


@command.command()
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """End a suspension."""
    vault = open_vault()
    _report(vault.members.set_suspended(vault.owner(), name, False), "is active", as_json)


def _report(member: "Member", outcome: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(member))
    else:
        say(f"{member.name} {outcome}.")
