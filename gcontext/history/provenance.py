"""Where each fact of a note came from.

It follows facts and not lines, as blame would, so reordering, renaming or re-encoding a note changes no one's credit.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from gcontext import clock, limits
from gcontext.access.caller import Caller
from gcontext.errors import GcontextError, NotFound, ReservedPath, clip
from gcontext.git.renames import NEARBY_SECONDS
from gcontext.git.signing import Signature, signatures
from gcontext.history.changes import CUT_OFF, PROVENANCE_FIELDS, LoggedChange, NoteChange
from gcontext.history.log import Filter, History
from gcontext.history.past import sees_everything
from gcontext.history.statements import statements
from gcontext.ledger.archive import Archive
from gcontext.ledger.links import parse_link
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import Fact, closest, fact_key
from gcontext.markdown.links import without_addresses
from gcontext.markdown.marks import unmarked_lines
from gcontext.vault import paths
from gcontext.vault.store import Store
from gcontext.vault.view import View


@dataclass
class Credit:
    """`origin` is None where it was written while the reader had no access. `restored` is the undo that put it back.

    `event` is the ledger event that it cites, for an owner, and for as long as the ledger keeps it.
    """

    path: str
    fact: Fact
    origin: LoggedChange | None = None
    restored: LoggedChange | None = None
    event: dict[str, Any] | None = None
    earlier_text: str | None = None
    signature: Signature | None = None

    @property
    def text(self) -> str:
        """Its words at the point that the trace has reached: a move may have mended its links since."""
        return self.earlier_text or self.fact.text

    def describe(self) -> dict[str, Any]:
        origin = self.origin or self.restored
        is_cut_off = bool(origin and origin.cut_off)
        return {
            "path": self.path,
            "line": self.fact.line,
            "section": self.fact.section,
            "text": self.fact.text,
            **({"cut_off": CUT_OFF} if is_cut_off else {}),
            **(origin.provenance() if origin and not is_cut_off else dict.fromkeys(PROVENANCE_FIELDS)),
            **({"signed_by": str(self.signature)} if self.signature else {}),
            "event": self.event,
            "restored_in": self.restored.commit if self.restored else None,
        }


_Trail = tuple[View, str, list[Credit]]


class Provenance:
    def __init__(self, store: Store, history: History) -> None:
        self._store = store
        self._history = history

    def why(self, caller: Caller, path: str, text: str | None = None) -> list[Credit]:
        """The note's bullets, or its lines if it has none. With `text`, the bullets and lines that contain it."""
        caller.require_person("trace facts")
        view = self._store.view(caller)
        spelled, entry = view.note(paths.note_path(path))
        if paths.is_maintained(spelled):
            raise ReservedPath(f"{spelled} is maintained by gcontext, and holds no facts", "Ask about a note.")
        said = statements(decode(view.notes.data(spelled, entry)).text, self._store.secrets.known())
        credits = [Credit(spelled, statement) for statement in said]
        asked = _matching(credits, text) if text else [credit for credit in credits if credit.fact.is_bullet] or credits
        texts = {credit.fact.text for credit in asked}
        trails = [(view, str(spelled), [credit for credit in credits if credit.fact.text in texts])]
        followed: set[tuple[str, str]] = set()
        while trails:
            arrived = [arrival for trail in trails for arrival in self._trace(*trail)]
            trails = self._carried(view, arrived, followed)
        for credit in asked if sees_everything(view) else ():
            credit.event = self._cited(credit.origin.event.trailers) if credit.origin else None
        origins = [(credit, credit.origin.commit) for credit in asked if credit.origin and not credit.origin.cut_off]
        signed = signatures(self._store.repository.git, (commit for _, commit in origins))
        for credit, commit in origins:
            credit.signature = signed.get(commit)
        return asked

    def _cited(self, trailers: Mapping[str, str | None]) -> dict[str, Any] | None:
        if "Source-Hash" not in trailers:
            return None

        with suppress(GcontextError):  # purged or damaged, which is for `verify` to tell apart
            if link := parse_link(trailers.get("Source")):
                event = Archive(self._store.repository).event(*link)
                return event.as_dict() if event.sha256 == trailers["Source-Hash"] else None
        return None

    def _trace(self, view: View, path: str, credits: list[Credit]) -> list[tuple[Credit, LoggedChange, str]]:
        """Credit each with the change that brought it to the note. Returns those changes, and the note's path then."""
        pending: dict[str, list[Credit]] = {}
        for credit in credits:
            pending.setdefault(credit.text, []).append(credit)
        found = []
        for change in self._history.changes(view, Filter(path=path)) if pending else ():
            for note in (note for note in change.notes if change.is_asked_for(note.path)):
                relinked = _relinked(change, note)
                for credit in _arrivals(note, pending):
                    if relinked and (was := relinked.get(without_addresses(credit.text))):
                        pending[credit.text].remove(credit)
                        credit.earlier_text = was
                        pending.setdefault(was, []).append(credit)
                        continue
                    if change.event.undoes:
                        credit.restored = credit.restored or change
                        continue
                    credit.origin = _as_amended(change, note, credit.fact)
                    found.append((credit, credit.origin, note.path))
                    pending[credit.text].remove(credit)
            if not any(pending.values()):
                break
        return found

    def _carried(
        self, view: View, arrived: list[tuple[Credit, LoggedChange, str]], followed: set[tuple[str, str]]
    ) -> list[_Trail]:
        """Where to go on for facts that were taken from another note, in the same commit or in a save close to it."""
        changes = {change.commit: change for _, change, _ in arrived if not change.cut_off}
        if by_hand := [change.event for change in changes.values() if change.event.op == "edit"]:
            times = [event.time for event in by_hand]
            around = Filter(
                since=clock.iso(max(0, min(times) - NEARBY_SECONDS)), until=clock.iso(max(times) + NEARBY_SECONDS)
            )
            nearby = self._history.changes(view, around, wanted=lambda event: any(map(event.is_near, by_hand)))
            changes |= {change.commit: change for change in nearby}
        cuts: dict[str, list[tuple[LoggedChange, NoteChange, str]]] = {}
        for change in changes.values():
            for note in (note for note in change.notes if note.befores[0] and not change.event.undoes):
                for text in note.difference[1]:
                    cuts.setdefault(without_addresses(text), []).append((change, note, text))
        trails: dict[tuple[str, str], list[Credit]] = {}
        for credit, paste, path in arrived:
            for cut, note, text in cuts.get(without_addresses(credit.text), ()):
                if text != credit.text and not paste.event.is_move:
                    continue
                if note.path != path and cut.event.is_near(paste.event) and (cut.commit, text) not in followed:
                    followed.add((cut.commit, text))
                    credit.earlier_text = text
                    source = note.moved_from[0] if note.moved_from else note.path
                    trails.setdefault((cut.event.bases[0], source), []).append(credit)
                    break
        snapshot = self._store.repository.snapshot
        return [(replace(view, snapshot=snapshot(base)), path, credits) for (base, path), credits in trails.items()]


def _relinked(change: LoggedChange, note: NoteChange) -> dict[str, str]:
    """What a move or its undo took out of a note, by the words that it has besides the addresses of links."""
    is_move = change.event.is_move or change.event.op == "undo" or any(other.moved_to for other in change.notes)
    return {without_addresses(text): text for text in note.difference[1]} if is_move else {}


def _as_amended(change: LoggedChange, note: NoteChange, fact: Fact) -> LoggedChange:
    """A line that a person added to an agent's commit with `--amend` is the person's."""
    event, texts = change.event, note.texts
    theirs = unmarked_lines(texts.note(note.olds[0]), texts.note(note.new), event.marks) if event.marks else ()
    if not any(line.endswith(fact.text) for line in theirs):
        return change
    amendment = replace(
        event, author=event.committer, text="Amend a commit", parents=event.parents[:1], inherited={}, forge=None
    )
    return replace(change, event=amendment)


def _arrivals(note: NoteChange, pending: dict[str, list[Credit]]) -> list[Credit]:
    arrived = []
    for text, count in Counter(note.difference[0]).items():
        candidates = pending.get(text, [])
        if len(candidates) > count:  # the same words in several places: prefer the section that gained them
            was, now = (
                Counter(item.section for item in note.statements(side) if item.text == text)
                for side in (note.befores[0], note.new)
            )
            gained = now - was
            candidates = sorted(candidates, key=lambda credit: (credit.fact.section not in gained, -credit.fact.line))
        arrived += candidates[:count]
    return arrived


def _matching(credits: list[Credit], text: str) -> list[Credit]:
    limits.check_length("the text", text, limits.FACT_CHARS)
    wanted = fact_key(text.strip().removeprefix("- "))
    found = [credit for credit in credits if wanted in fact_key(credit.fact.text)]
    if not found:
        near = closest(text, (credit.fact.text for credit in credits), least=0.2)
        raise NotFound(
            f"the note doesn't say '{clip(text)}'",
            f"Near matches: {'; '.join(repr(clip(match, 200)) for match in near)}."
            if near
            else "Leave the text out to see every fact, or see `gcontext log` for those that were removed.",
        )
    return found
