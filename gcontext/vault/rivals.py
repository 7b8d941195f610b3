"""What became of a fact that a change means to replace, when someone else replaced it first."""

from collections.abc import Sequence

from gcontext.git.objects import Entry, Objects
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import closest
from gcontext.markdown.outline import bullet_changes


def note_text(objects: Objects, entry: Entry | None) -> str:
    return decode(objects.blob(entry.id)).text if entry and entry.kind == "file" else ""


def successor(objects: Objects, fact: str, names: Sequence[str], since: str, tip: str) -> str | None:
    """The bullet that stands in place of `fact` at `tip`, in the note that has had these `names` since `since`."""

    def version(commit: str) -> Entry | None:
        return next(filter(None, (objects.entry(objects.commit(commit).tree, name) for name in names)), None)

    standing = fact
    for commit in reversed(list(objects.walk([tip], hide=[since]))):
        if len(commit.parents) != 1 or (before := version(commit.parents[0])) == (after := version(commit.id)):
            continue
        added, removed = (
            [bullet.text for bullet in side]
            for side in bullet_changes(note_text(objects, before), note_text(objects, after))
        )
        if standing in removed and standing not in added:
            standing = next(iter(closest(standing, [text for text in added if text not in removed], least=0)), standing)
    is_there = any(bullet.text == standing for bullet in bullet_changes("", note_text(objects, version(tip)))[0])
    return standing if standing != fact and is_there else None
