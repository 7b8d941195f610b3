"""The files of one view, with a draft's edits laid over them."""

from typing import NoReturn

from gcontext import limits
from gcontext.errors import NotFound, TooLarge, clip
from gcontext.git.objects import Stored
from gcontext.markdown.encoding import Decoded, decode
from gcontext.vault.change import Content, stored_at
from gcontext.vault.view import View


class WorkingFiles:
    """Not redacted, and unfiltered by role."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.edited: dict[str, Content] = {}
        self._texts: dict[Content, str] = {}

    def changed(self) -> dict[str, Content]:
        return {path: content for path, content in self.edited.items() if not self.is_same(content, self.stored(path))}

    def stored(self, path: str) -> Stored | None:
        return stored_at(self._view.snapshot, path)

    def content(self, path: str) -> Content:
        return self.edited[path] if path in self.edited else self.stored(path)

    def data(self, content: Content) -> bytes | None:
        if isinstance(content, Stored):
            return self._view.snapshot.objects.blob(content.id) if content.is_file else b""
        return content

    def text(self, content: Content) -> str:
        if content not in self._texts:
            self._texts[content] = decode(self.data(content) or b"").text
        return self._texts[content]

    def is_same(self, one: Content, other: Content) -> bool:
        return one == other if type(one) is type(other) else self.data(one) == self.data(other)

    def note(self, path: str) -> Decoded | None:
        entry = self._view.snapshot.entry(path)
        if entry and path not in self.edited:
            self._view.notes.require_readable(path, entry)
            return decode(self._view.notes.data(path, entry))
        return None if (data := self.data(self.content(path))) is None else decode(data)

    def put_text(self, path: str, note: Decoded, text: str) -> None:
        if text != note.text:
            self.edited[path] = within_limit(path, note.encode(text, path))


def missing(path: str) -> NoReturn:
    raise NotFound(f"no note at {clip(path)}", "Try search.")


def within_limit(path: str, data: bytes) -> bytes:
    if len(data) > limits.NOTE_BYTES:
        raise TooLarge(f"{path} would grow past 8 MiB, a note's limit", "Save the facts in a new note.")
    return data
