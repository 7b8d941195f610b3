import click

from gcontext.cli.broken_links import broken_link_line
from gcontext.cli.context import json_option, open_vault
from gcontext.cli.output import print_json, print_write_result, say
from gcontext.vault.dangling import describe_broken
from gcontext.vault.paths import note_path


@click.command("links")
@click.argument("path", required=False)
@click.option("--mend", is_flag=True, help="Mend the links that broke when notes were moved with git or an editor.")
@json_option
def command(path: str | None, mend: bool, as_json: bool) -> None:
    """Show what a note links to and what links to it, or with no PATH every broken link.

    Example: gcontext links projects/alpha.md
    """
    if mend and path:
        raise click.UsageError("--mend takes no PATH: it mends the whole vault.")
    vault = open_vault()
    if mend:
        result = vault.whole_notes.mend_links(vault.owner())
        if as_json or result.proposal_id:
            return print_write_result(result.as_dict(), as_json)
        say(f"Mended ({result.commit[:8]})." if result.commit else "No move has left a link broken.")
    view, graph = vault.store.view(vault.owner()), vault.link_graph
    note = view.note(note_path(path))[0] if path else ""
    lists = {"links": graph.links(view, note), "backlinks": graph.backlinks(view, note)} if note else {}
    broken = describe_broken(vault.store, view, note)
    if as_json:
        return print_json({"path": note, **lists, "broken": broken})
    for title, items in (
        *zip(("Links to", "Linked from"), lists.values(), strict=False),
        ("Broken links", map(broken_link_line, broken)),
    ):
        say(f"{title}:" + ("".join(f"\n  {item}" for item in items) or " none"))
    return None
