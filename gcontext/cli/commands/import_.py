import math
from dataclasses import asdict
from pathlib import Path

import click

from gcontext.capture.exports import GIB, UNPACKED_BYTES
from gcontext.capture.importing import import_chats
from gcontext.capture.pipeline import inbox_status
from gcontext.cli.commands.distil import print_outcome
from gcontext.cli.context import json_option, open_vault
from gcontext.cli.output import print_json, progress_bars, say, warn


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Count what is new. Store nothing and call no model.")
@click.option(
    "--max-unpacked",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="GIB",
    help="Refuse a zip that unpacks to more than this. Default: 4.",
)
@json_option
def command(path: Path, dry_run: bool, max_unpacked: float | None, as_json: bool) -> None:
    """Propose facts from a ChatGPT or Claude export, or from Claude Code transcripts.

    PATH is a zip, a folder or a JSON file. Run it again to resume: nothing is added twice.

    Example: gcontext import ~/Downloads/chatgpt-export.zip
    """

    if max_unpacked and math.isnan(max_unpacked):
        raise click.BadParameter("it is not a number.", param_hint="--max-unpacked")
    vault = open_vault()
    limit = int(max_unpacked * GIB) if max_unpacked else UNPACKED_BYTES
    with progress_bars() as progress:
        report = import_chats(vault, vault.owner(), path.expanduser(), dry_run=dry_run, progress=progress, limit=limit)
    for problem in report.problems:
        warn(f"Skipped {problem}.")
    waiting = inbox_status(vault)
    if as_json:
        print_json(asdict(report) | {"waiting": waiting})
    else:
        say(
            f"Conversations: {report.conversations:,} read, {report.skipped:,} damaged and skipped.\n"
            f"Messages: {report.new_messages:,} new, {report.seen_messages:,} seen before."
            + (f"\nSecrets redacted: {report.redacted:,}." if report.redacted else "")
        )
        if dry_run:
            say(f"Facts that the rules find: {report.facts:,}. This was a dry run: nothing was stored.")
        else:
            print_outcome(report.facts, report.proposals, report.delayed, waiting)
    if report.skipped and not report.conversations:
        raise SystemExit(1)
