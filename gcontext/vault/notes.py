"""Notes' text and summaries, cached until their blob changes."""

from gcontext import limits
from gcontext.errors import TooLarge
from gcontext.git.objects import Entry, Objects
from gcontext.markdown.encoding import decode
from gcontext.markdown.generated import hand_written
from gcontext.markdown.summary import Summary, summarise
from gcontext.memo import Memo
from gcontext.redaction.redactor import Redactor
from gcontext.redaction.secrets_file import SecretsFile

_SUMMARY_CHARS = limits.FRONT_MATTER_BYTES + 8_000
_UNOPENED = Summary(problem="under git-crypt or Git LFS, and this node can't open it")


class Notes:
    """A secret that a person committed by hand is redacted here, so it reaches no agent, map or index."""

    def __init__(self, objects: Objects, secrets: SecretsFile) -> None:
        self._objects = objects
        self._secrets = secrets
        self._texts: Memo[str] = Memo(8 * limits.MIB, lambda text: len(text) + 200)
        self._summaries: Memo[Summary] = Memo(20_000)

    def is_oversized(self, entry: Entry) -> bool:
        return self._objects.size(entry.id) > limits.NOTE_BYTES

    def data(self, path: str, entry: Entry) -> bytes:
        """The stored bytes, for a write to splice into."""
        if self.is_oversized(entry):
            raise TooLarge(f"{path} is larger than 8 MiB, a note's limit", "A person needs to split it.")
        return self._objects.blob(entry.id)

    def text(self, path: str, entry: Entry) -> str:
        known = self._secrets.known()
        return self._texts.get(
            path,
            lambda: Redactor(known)(decode(self.data(path, entry)).text, keep_lines=True),
            version=(entry.id, known, self._objects.is_readable(entry.id)),
        )

    def require_readable(self, path: str, entry: Entry) -> None:
        """For a note that is asked for by name. In a listing or a search, one that can't be opened is just empty."""
        if not self.is_oversized(entry):
            self._objects.require_readable(path, entry.id)

    def summary(self, entry: Entry) -> Summary:
        summary = self._summaries.get((entry.id, self._secrets.known()), lambda: self._summarise(entry))
        return self._summarise(entry) if summary is _UNOPENED else summary  # the key may have come since

    def summary_of(self, data: bytes) -> Summary:
        note = decode(data)
        text = hand_written(note.text)[:_SUMMARY_CHARS]
        summary = summarise(Redactor(self._secrets.known())(text))
        if note.damaged:
            return Summary(summary.title, summary.tldr, summary.tags, f"not valid {note.encoding.upper()}")
        return summary

    def _summarise(self, entry: Entry) -> Summary:
        if self.is_oversized(entry):
            return Summary(problem="larger than 8 MiB, so it is not served")
        data = self._objects.blob(entry.id)
        return self.summary_of(data) if data or self._objects.is_readable(entry.id) else _UNOPENED
