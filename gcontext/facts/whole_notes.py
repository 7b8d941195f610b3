"""Writing, editing, moving and deleting whole notes. Each call becomes one change, and is submitted like any other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gcontext import limits
from gcontext.access.caller import Caller
from gcontext.errors import InvalidArgument, NotFound, TooLarge, clip
from gcontext.facts.unread import with_unread
from gcontext.git.objects import Stored
from gcontext.history.moments import commit_on_main
from gcontext.history.past import Past
from gcontext.review.results import WriteResult
from gcontext.review.submit import Writer
from gcontext.vault.change import Compose, Delete, Edit, Move, MovePart, Splice
from gcontext.vault.folders import folder_move
from gcontext.vault.intake import Intake
from gcontext.vault.link_graph import few
from gcontext.vault.store import Store

_EDIT = 'Pass edits such as [{"old": "in March", "new": "in June"}].'


@dataclass(frozen=True)
class Attribution:
    """What a caller says about its own write."""

    reason: str | None = None
    confidence: float = 1.0
    agent: str | None = None
    source: str | None = None


class WholeNotes:
    def __init__(self, store: Store, past: Past, writer: Writer) -> None:
        self._store = store
        self._past = past
        self._writer = writer

    def write(self, caller: Caller, path: str, content: str, base: str | None, about: Attribution) -> WriteResult:
        intake = self._writer.intake(caller)
        text = intake.note(content)
        if not base:
            return self._submit(caller, intake, "write", [Compose(intake.path(path), text)], about)
        limits.check_length("`base`", base, limits.NAME_CHARS)
        path, view = intake.own_path(path), self._store.view(caller)
        then = self._past.view(view, commit_on_main(self._store.repository, view, base.strip()))
        edit = Compose(path, text)
        if found := then.find(path):
            whole = with_unread(path, then.notes.text(*found), text)
            edit = Compose(found[0], whole, Stored(found[1].id, found[1].mode))
        return self._submit(caller, intake, "write", [edit], about, then.snapshot.commit)

    def edit(self, caller: Caller, path: str, edits: Sequence[Mapping[str, str]], about: Attribution) -> WriteResult:
        intake = self._writer.intake(caller)
        path = intake.own_path(path)
        if len(edits) > limits.EDITS_PER_CALL:
            cause = f"`edits` has {len(edits):,} items; the limit is {limits.EDITS_PER_CALL} a call"
            raise TooLarge(cause, "Send them in several calls.")
        if not edits or not all(map(_is_edit, edits)):
            raise InvalidArgument("each edit needs the text `old`, which can't be empty, and the text `new`", _EDIT)
        for side in ("old", "new"):
            intake.document(f"`{side}`", "".join(edit[side] for edit in edits))
        return self._submit(caller, intake, "revise", [Splice(path, edit["old"], edit["new"]) for edit in edits], about)

    def move(
        self, caller: Caller, path: str, to: str, section: str | None, facts: Sequence[str], about: Attribution
    ) -> WriteResult:
        intake = self._writer.intake(caller)
        section, named = intake.optional("the section", section, limits.NAME_CHARS), intake.facts("facts", facts)
        if section or named:
            part = MovePart(intake.own_path(path), intake.own_path(to), section, named)
            return self._submit(caller, intake, "move", [part], about)
        view = self._store.view(caller)
        if not path.lower().endswith(".md") and (folder := view.find_folder(intake.folder(path))):
            target, edits = folder_move(view, folder, intake.folder(to))
            change = replace(intake.change("move", *edits, **vars(about)), subject=f"Move {folder}/ to {target}/")
            result = self._writer.submit(caller, replace(change, verbatim=caller.is_person))
            return replace(result, path=target)
        path = intake.own_path(path)
        if to.endswith("/") or (not to.lower().endswith(".md") and view.find_folder(intake.folder(to)) is not None):
            to = f"{intake.folder(to)}/{path.rpartition('/')[2]}".lstrip("/")
        return self._submit(caller, intake, "move", [Move(path, intake.own_path(to), mend=True)], about)

    def delete(self, caller: Caller, path: str, about: Attribution) -> WriteResult:
        intake = self._writer.intake(caller)
        path, view = intake.own_path(path), self._store.view(caller)
        today = self._store.renames.follow(view.snapshot, view.snapshot.spell(path))
        if not view.find(today):
            raise NotFound(f"no note at {clip(path)}", "Try search.")
        backlinks = self._store.link_graph.backlinks(view, today)
        return replace(self._submit(caller, intake, "delete", [Delete(path)], about), backlinks=few(backlinks))

    def _submit(
        self, caller: Caller, intake: Intake, op: str, edits: list[Edit], about: Attribution, base: str | None = None
    ) -> WriteResult:
        return self._writer.submit(caller, replace(intake.change(op, *edits, **vars(about)), base=base))


def _is_edit(edit: object) -> bool:
    if not isinstance(edit, Mapping) or {*edit} != {"old", "new"}:
        return False
    return all(isinstance(text, str) for text in edit.values()) and edit["old"] != ""
