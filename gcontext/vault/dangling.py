"""Links that lead nowhere, and where their notes went if they were moved without gcontext."""

from typing import Any

from gcontext.markdown.resolving import name_key
from gcontext.vault import paths
from gcontext.vault.link_graph import BrokenLink, resolver
from gcontext.vault.store import Store
from gcontext.vault.view import View


def describe_broken(store: Store, view: View, within: str = "") -> list[dict[str, Any]]:
    """Each broken link, with `moved_to` if the note that it meant is somewhere else now. Those come first."""
    broken = store.link_graph.broken(view, within)
    moves = unmended_moves(store, view, broken)
    with store.link_graph.at(view.snapshot) as index:
        then = resolver(index, view.policy.allows, {old: old for old in moves})
        meant = [then.resolve(paths.folder_of(link.path), link.target, is_wiki=link.is_wiki) for link in broken]
    described = (
        {"path": link.path, "line": link.line, "text": link.text, "moved_to": moves.get(found.path) if found else None}
        for link, found in zip(broken, meant, strict=True)
    )
    return sorted(described, key=lambda link: link["moved_to"] is None)


def unmended_moves(store: Store, view: View, broken: list[BrokenLink]) -> dict[str, str]:
    """Today's path by an earlier one, for the readable notes that a broken link may name or is in."""
    tip, names, holders = view.snapshot, {name_key(link.target) for link in broken}, {link.path for link in broken}
    left = (
        {move.path for move in store.renames.departures(tip) if move.to and view.can_read(move.path)} if broken else ()
    )
    places = ((old, store.renames.follow(tip, old)) for old in sorted(left))
    return {
        old: new for old, new in places if new != old and (name_key(old) in names or new in holders) and view.find(new)
    }
