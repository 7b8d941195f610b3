"""The lines that one commit put in notes and took out of them, as keys."""

import hashlib
import re
from collections.abc import Iterable

from gcontext import limits
from gcontext.git.objects import Entry, Objects
from gcontext.history.commits import LoggedCommit
from gcontext.history.line_store import WHOLE_NOTE, Arrival, How
from gcontext.markdown.encoding import decode
from gcontext.markdown.links import links_in
from gcontext.markdown.marks import unmarked_lines
from gcontext.vault import paths

_MARKER = re.compile(r"(?:[-*+]|\d{1,9}[.)]) ")


def line_key(line: str) -> int:
    """Indenting or renumbering a bullet, or realigning a table, changes no one's credit."""
    words = " ".join(line.split())
    marker = _MARKER.match(words)
    said = words[marker.end() :] if marker else words
    return int.from_bytes(hashlib.blake2b(said.encode(errors="replace"), digest_size=8).digest(), signed=True)


def line_changes(objects: Objects, event: LoggedCommit) -> tuple[list[Arrival], list[tuple[str, int]]]:
    """The arrivals, and the path and key of each line that was cut. A merge has only what no parent had."""
    tree = objects.commit(event.commit).tree
    bases: list[str | None] = [objects.commit(base).tree for base in event.bases]
    diffs = [{change.path: change for change in objects.diff(base, tree)} for base in bases or [None]]
    changed = {path: change for diff in diffs for path, change in diff.items() if _is_a_note(path)}
    may_relink = event.is_move or any(change.new is None for change in changed.values())
    arrivals: list[Arrival] = []
    cuts: list[tuple[str, int]] = []
    for path, change in changed.items():
        olds = [diff[path].old for diff in diffs if path in diff]
        if change.new and len(olds) < len(diffs):
            continue
        if not any(olds):
            arrivals.append(Arrival(path, WHOLE_NOTE))
            if not event.marks:
                continue
        text, earlier = _text(objects, change.new), [_text(objects, old) for old in olds]
        now, before = set(text.split("\n")), {line for old in earlier for line in old.split("\n")}
        came, went = _keyed(now - before), _keyed(before - now)
        theirs = _keyed(unmarked_lines(earlier[0], text, event.marks)) if event.marks else {}
        relinked = {_unlinked(line): key for key, line in went.items() if "[" in line} if may_relink else {}
        for key in came.keys() - went.keys():
            was = relinked.get(_unlinked(came[key])) if relinked else None
            arrivals.append(Arrival(path, key, How.RELINKED if was else How(key in theirs), was))
        cuts += [(path, key) for key in went.keys() - came.keys()]
    return arrivals, cuts


def _is_a_note(path: str) -> bool:
    return paths.is_note(path) and path.encode(errors="replace").decode() == path


def _text(objects: Objects, entry: Entry | None) -> str:
    if entry is None or entry.kind != "file" or not objects.exists(entry.id):
        return ""
    text = decode(objects.blob(entry.id)).text if objects.size(entry.id) <= limits.NOTE_BYTES else ""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _keyed(lines: Iterable[str]) -> dict[int, str]:
    return {line_key(line): line for line in lines if line.strip()}


def _unlinked(line: str) -> str:
    for link in reversed(list(links_in(line))):
        line = f"{line[: link.start]}[]{line[link.end :]}"
    return line
