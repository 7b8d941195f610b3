"""Telling the owner what is closed beyond the committed policy, and how to release it."""

import json
from collections.abc import Iterator

from gcontext.access.moves import is_in_use
from gcontext.access.policy import is_within, least_reader
from gcontext.git.objects import Snapshot
from gcontext.names import fold
from gcontext.settings.shared import SETTINGS_FILE
from gcontext.vault.store import Store


def held_paths(store: Store, tip: Snapshot) -> Iterator[tuple[str, str]]:
    """Each path, with the reason and the way out."""
    stated = store.restrictions(tip)
    for path, (role, origin) in store.held(tip).items():
        if is_in_use(tip, path) and role.rank > least_reader(stated, path).rank:
            spelled = tip.spell(path)
            why = (
                f"its entry in {SETTINGS_FILE} was renamed, or taken out while it was gone"
                if origin == path
                else f"it has words that were moved out of a restricted folder, {origin}"
                if origin
                else "its words may have been moved out of a restricted folder"
            )
            yield spelled, f"held, so it needs {role}: {why}. {how_to_release(spelled)}"
    for path, role in store.uncommitted_policy.tightening(store.settings.at(tip).settings).items():
        if is_in_use(tip, path):
            yield tip.spell(path), f"needs {role} by a change to {SETTINGS_FILE} that is not committed yet"


def how_to_release(path: str) -> str:
    entry = f"{json.dumps(path, ensure_ascii=False)}: {{read: member}}"
    return f"To release it, give it a `read` policy under `folders` in {SETTINGS_FILE}, such as `{entry}`"


def former_folder(store: Store, tip: Snapshot, path: str) -> str | None:
    """The name above `path` that a restricted folder left behind, if any. Nothing new belongs there."""
    folded = fold(path)
    # A hold with no origin can be committed ahead of its own folder, which is then still to come.
    names = (name for name, hold in store.held(tip).items() if hold.origin)
    above = (name for name in names if name != folded and is_within(folded, name))
    return next((name for name in above if not is_in_use(tip, name)), None)
