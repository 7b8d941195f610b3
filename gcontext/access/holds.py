"""Words never gain readers by accident: what is closed beyond the policy that a commit states, now and in the past."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from gcontext.access.caller import Role
from gcontext.access.moves import Trail
from gcontext.access.policy import Policy, least_reader
from gcontext.git.digest import Digest
from gcontext.git.objects import Snapshot
from gcontext.git.renames import Departure, Renames
from gcontext.git.repository import Repository
from gcontext.memo import Memo
from gcontext.names import fold


class Hold(NamedTuple):
    """`origin` is the closed path that the words came from. It is the held path itself if its entry was taken out."""

    role: Role
    origin: str


class _Veil(NamedTuple):
    """What a reader can't see of the past: `always`, and each path of `until` before the commit that is with it."""

    always: frozenset[str]
    until: tuple[tuple[str, str], ...]


class Holds:
    """Paths are folded."""

    def __init__(self, repository: Repository, ref: str, renames: Renames) -> None:
        self._repository, self._renames = repository, renames
        trail = Trail(repository, renames)
        self.settings = trail.settings
        self._tip = repository.snapshot(None)
        self._digest = Digest(repository, ref, "holds", [], lambda state, commit: trail.take(state, commit, self._tip))
        self._lock = threading.Lock()
        self._moved: Memo[_Veil] = Memo(16)
        self._later: Memo[tuple[list[str], set[str]]] = Memo(32)

    def at(self, tip: Snapshot, stated: Mapping[str, Role]) -> dict[str, Hold]:
        """What is held at the tip of main. A path with a `read` of its own is not."""
        if tip.commit is None:
            return {}
        with self._lock:
            self._tip = tip
            state = self._digest.at(tip.commit)
            held = {path: Hold(Role(role), origin) for path, (role, origin) in state.get("held", {}).items()}
            # A slow reader may get the state of a later commit, in which its own holds are over.
            ended = list(state.get("ended", ())) if state.get("last") != tip.commit else []
        for path, role, commit in ended:
            if not self._repository.objects.is_ancestor(commit, tip.commit):
                held.setdefault(path, Hold(Role(role), path))
        return {
            path: Hold(max(role, least_reader(stated, origin), key=lambda role: role.rank), origin)
            for path, (role, origin) in held.items()
            if path not in stated
        }

    def over_by(self, tip: Snapshot, then: Snapshot) -> dict[str, Role]:
        """The holds that have ended since `then`."""
        with self._lock:
            self._tip = tip
            ended = list(self._digest.at(tip.commit).get("ended", ())) if tip.commit else []
        standing = [(path, Role(role)) for path, role, commit in ended if self._applies(tip, then, path, commit)]
        return dict(sorted(standing, key=lambda pair: pair[1].rank))

    def moved_from_view(self, tip: Snapshot, today: Policy, then: Snapshot) -> frozenset[str]:
        """The paths of `then` whose notes have since moved to where `today` doesn't allow."""
        veil = self._moved.get(today, lambda: self._veil(tip, today), version=tip.commit)
        hidden = {path for path, commit in veil.until if self._applies(tip, then, path, commit)}
        return veil.always | hidden if hidden else veil.always

    def _veil(self, tip: Snapshot, today: Policy) -> _Veil:
        left: dict[str, list[Departure]] = {}
        for move in self._renames.departures(tip):
            left.setdefault(move.path, []).append(move)

        def ends_hidden(start: str) -> bool:
            """Where a name was used by several notes, any of them may be the one.

            A hold ends with its note, so one that was deleted counts as closed if it was so anywhere on its way.
            """
            unread = [(start, False)]
            seen = set(unread)
            while unread:
                place, was_closed = unread.pop()
                onward, is_closed = {move.to for move in left.get(place, ())}, not today.allows(place)
                was_closed |= is_closed
                if (was_closed and None in onward) or (is_closed and (not onward or tip.entry(place))):
                    return True
                unread += (fresh := {(to, was_closed) for to in onward if to} - seen)
                seen |= fresh
            return False

        always, until = set(), []
        for path, moves in left.items():
            hidden = [move for move in moves if move.to and today.allows(path) and ends_hidden(move.to)]
            if hidden and hidden[-1] is moves[-1] and not tip.entry(tip.spell(path)):
                always.add(fold(path))
            elif hidden:
                until += [(fold(path), move.commit) for move in hidden]
        return _Veil(frozenset(always), tuple(until))

    def _applies(self, tip: Snapshot, then: Snapshot, path: str, until: str) -> bool:
        return bool(then.entry(then.spell(path))) and not self._descends(str(then.commit), until, str(tip.commit))

    def _descends(self, commit: str, ancestor: str, tip: str) -> bool:
        """A walk through history asks this of every commit, and libgit2 would go the whole way back each time."""
        objects = self._repository.objects
        read_to, later = self._later.get(ancestor, lambda: ([ancestor], {ancestor}))
        if commit not in later and read_to != [tip]:
            known = [last for last in read_to if objects.exists(last)]
            for found in reversed(list(objects.walk([tip], hide=[ancestor, *known]))):
                if not later.isdisjoint(found.parents):
                    later.add(found.id)
            read_to[:] = [tip]
        return commit in later
