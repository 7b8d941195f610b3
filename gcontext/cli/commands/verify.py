import click

from gcontext.cli.context import json_option, vault_folder
from gcontext.cli.output import print_json, say, warn
from gcontext.githooks.verify import verify


@click.command("verify")
@click.option("--since", metavar="COMMIT", help="Look for secrets and silent reverts only after this commit.")
@json_option
def command(since: str | None, as_json: bool) -> None:
    """Check settings, ledgers, evidence, source links, committed secrets and silent reverts.

    It names the commit behind each fault, and exits with 1 if there is one.
    """

    report = verify(vault_folder(), since)
    if report.shallow:
        warn("This clone is shallow, so earlier history is unchecked. Run `git fetch --unshallow` first.")
    if as_json:
        faults = [fault._asdict() for fault in report.faults]
        print_json({"ok": not faults, "faults": faults, "commits": report.commits, "contexts": report.contexts})
    else:
        for fault in report.faults:
            say(str(fault))
        found = len(report.faults) or "none"
        say(f"Commits checked: {report.commits:,}. Ledger contexts: {report.contexts:,}. Faults: {found}.")
    if report.faults:
        raise SystemExit(1)
