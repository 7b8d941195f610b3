"""The text of an indexed note, as one caller may be shown it."""

from gcontext.git.objects import Entry
from gcontext.markdown.generated import hand_written
from gcontext.vault import paths
from gcontext.vault.mentions import without_hidden
from gcontext.vault.view import View


def searchable_text(view: View, path: str, blob: str) -> tuple[Entry, str] | None:
    """None for a note that has changed since it was indexed, or whose text this caller is not shown in full."""
    entry = view.snapshot.entry(path)
    if entry is None or entry.id != blob or entry.kind != "file" or not view.can_read(path):
        return None
    text = hand_written(view.notes.text(path, entry))
    if paths.is_maintained(path) and without_hidden(view, text, paths.folder_of(path)) != text:
        return None
    return entry, text
