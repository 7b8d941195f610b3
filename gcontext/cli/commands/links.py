import click

from gcontext.cli.context import json_option, open_vault
from gcontext.cli.output import print_json, say
from gcontext.vault.paths import note_path


@click.command("links")
@click.argument("path", required=False)
@json_option
def command(path: str | None, as_json: bool) -> None:
    """Show what a note links to and what links to it, or with no PATH every broken link.

    Example: gcontext links projects/alpha.md
    """
    vault = open_vault()
    view, graph = vault.store.view(vault.owner()), vault.link_graph
    note = view.note(note_path(path))[0] if path else ""
    lists = {"links": graph.links(view, note), "backlinks": graph.backlinks(view, note)} if note else {}
    broken = graph.broken(view, note)
    if as_json:
        return print_json({"path": note, **lists, "broken": [link._asdict() for link in broken]})
    for title, items in (
        *zip(("Links to", "Linked from"), lists.values(), strict=False),
        ("Broken links", [f"{link.path}:{link.line}: {link.text}" for link in broken]),
    ):
        say(f"{title}:" + ("".join(f"\n  {item}" for item in items) or " none"))
    return None
