"""Whether a change takes so much out of a note that a person should see it first."""

import re
import time
from collections import Counter

from gcontext import clock
from gcontext.git.objects import Commit, Entry, Snapshot
from gcontext.markdown.lines import split_lines
from gcontext.memo import Memo
from gcontext.vault import paths
from gcontext.vault.change import EditFacts
from gcontext.vault.draft import Draft
from gcontext.vault.rivals import note_text

_LEAST_LINES = 10
_RUN_COMMITS, _RUN_SECONDS = 1_000, clock.DAY
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")


class Removals:
    def __init__(self) -> None:
        self._before: Memo[tuple[int, Entry] | None] = Memo(4 * _RUN_COMMITS)

    def is_large(self, draft: Draft) -> bool:
        """A deletion, or over half of a note of ten lines or more. What only goes to another note isn't taken out."""
        relocated = {*draft.moves, *draft.part_moves}
        swaps_facts = all(isinstance(edit, EditFacts) for edit in draft.change.edits)
        for path in filter(paths.is_note, draft.files.keys() - relocated - draft.mended):
            if draft.files[path] is None:
                return True
            before, after = draft.texts(path)
            # A fact that is replaced by another is the everyday way in which a note stays true.
            if not swaps_facts and _is_mostly_other_words(before, after):
                return True
            is_shorter = len(after) < len(before) or _count(after) < _count(before)
            if is_shorter and (_has_shrunk(before, after) or _has_shrunk(self._before_the_run(draft, path), after)):
                return True
        return False

    def _before_the_run(self, draft: Draft, path: str) -> str:
        """The note at its longest since a person last changed it or approved a change, among this caller's edits.

        A caller is a member and a token: an agent's name is only what it calls itself.
        """
        tip, caller = draft.view.snapshot, draft.view.caller
        objects, versions = tip.objects, []
        commit = objects.commit(tip.commit) if tip.commit else None
        for _ in range(_RUN_COMMITS):
            if not (commit and commit.parents and commit.time > time.time() - _RUN_SECONDS):
                break
            trailers, parent = commit.message.trailers, commit.parents[0]
            if not objects.exists(parent):
                break
            is_persons = "Agent" not in trailers or "Approved-By" in trailers
            is_own = (trailers.get("Member"), trailers.get("Token")) == (caller.member, caller.token_id)
            if (is_persons or (is_own and path in commit.message.subject)) and (was := self._was(tip, commit, path)):
                if is_persons or trailers.get("Op") == "move":
                    break
                versions.append(was)
            commit = objects.commit(parent)
        return note_text(objects, max(versions)[1]) if versions else ""

    def _was(self, tip: Snapshot, commit: Commit, path: str) -> tuple[int, Entry] | None:
        """The note's size and entry before `commit`, if that changed it."""
        objects = tip.objects

        def look() -> tuple[int, Entry] | None:
            old = objects.entry(objects.commit(commit.parents[0]).tree, path)
            has_changed = old and old.kind == "file" and old != objects.entry(commit.tree, path)
            return (objects.size(old.id), old) if old and has_changed else None

        return self._before.get((commit.id, path), look)


def _count(text: str) -> int:
    return sum(1 for line in text.splitlines() if line.strip())


def _is_long(text: str) -> bool:
    return len(split_lines(text)) >= _LEAST_LINES


def _has_shrunk(before: str, after: str) -> bool:
    """Emptying lines counts too, but with room for putting each more briefly."""
    return (_count(after) * 2 < _count(before) or len(after) * 4 < len(before)) and _is_long(before)


def _is_mostly_other_words(before: str, after: str) -> bool:
    was, now = Counter(before.splitlines()), Counter(after.splitlines())
    gone, new = ("\n".join(lines.elements()) for lines in (was - now, now - was))
    if len(gone) * 4 < len(before):
        return False
    lost = Counter(_WORD.findall(gone.casefold())) - Counter(_WORD.findall(new.casefold()))
    return lost.total() * 2 > len(_WORD.findall(before)) and _is_long(before)
