from pathlib import Path

import click

from gcontext.cli.context import json_option, open_vault, vault_folder
from gcontext.cli.output import print_json, say, warn
from gcontext.githooks.damage import mend_damage
from gcontext.githooks.verify import Verdict, verify
from gcontext.history.fallen import put_back
from gcontext.sync.remote import NETWORK_OPTIONS


@click.command("verify")
@click.option("--since", metavar="COMMIT", help="Check secrets, silent reverts and signatures only after this commit.")
@click.option("--repair", is_flag=True, help="Mend damage, and put back commits that fell off the branch.")
@json_option
def command(since: str | None, repair: bool, as_json: bool) -> None:
    """Check git's objects, settings, ledgers, signatures, committed secrets and lost writes.

    It names the commit behind each fault, and exits with 1 if there is one.
    """

    folder = vault_folder()
    repairs, report = _repaired(folder, since) if repair else ([], verify(folder, since))
    if report.shallow:
        warn("This clone is shallow, so earlier history is unchecked. Run `git fetch --unshallow` first.")
    if report.ended_early:
        warn("The other checks have to wait until the damage is mended.")
    if as_json:
        faults = [fault._asdict() for fault in report.faults]
        found = {"ok": not faults, "faults": faults, "commits": report.commits, "contexts": report.contexts}
        print_json(
            found | ({"signers": report.signers} if report.signers else {}) | ({"repairs": repairs} if repair else {})
        )
    else:
        signers = (f"Commits signed by {signer}: {count:,}." for signer, count in report.signers.items())
        for line in (*repairs, *report.faults, *signers):
            say(str(line))
        count = len(report.faults) or "none"
        say(f"Commits checked: {report.commits:,}. Ledger contexts: {report.contexts:,}. Faults: {count}.")
    if report.faults:
        raise SystemExit(1)


def _repaired(folder: Path, since: str | None) -> tuple[list[str], Verdict]:
    repairs = mend_damage(folder, NETWORK_OPTIONS)
    report = verify(folder, since, after_repair=True)
    if any(fault.check == "fallen" for fault in report.faults):
        repairs += put_back(open_vault(folder).store)
        report = verify(folder, since, after_repair=True)
    return repairs, report
