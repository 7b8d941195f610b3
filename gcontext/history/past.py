"""Earlier commits as a caller may see them: the policy then, today's, and a note's place today must all allow it."""

from dataclasses import replace

from gcontext.access.caller import Role
from gcontext.access.policy import Policy, restrictions
from gcontext.git.objects import Snapshot
from gcontext.history.commits import events
from gcontext.history.moments import moment, no_such_commit
from gcontext.memo import Memo
from gcontext.settings.shared import SETTINGS_FILE, Settings
from gcontext.vault.store import Store
from gcontext.vault.view import View


def sees_everything(view: View) -> bool:
    return view.caller.role is Role.OWNER and not view.caller.is_guest


class Past:
    def __init__(self, store: Store) -> None:
        self._repository = store.repository
        self._store = store
        self._settings_of = store.holds.settings
        self._deletions: Memo[list[str]] = Memo(2)
        self._policies: Memo[Policy] = Memo(64)

    def view(self, today: View, at: str, name: str = "at") -> View:
        """`at`, the argument `name`, is a commit of main or a date. Before the first commit, the vault is empty."""
        commit = self._commit_at(today, at, name)
        snapshot = self._repository.snapshot(commit)
        policy = self.policy(today, commit) if commit else None
        if policy is None:
            return replace(today, snapshot=self._repository.snapshot(None), settings=Settings())
        return replace(today, snapshot=snapshot, settings=self._settings_of(snapshot) or Settings(), policy=policy)

    def policy(self, today: View, commit: str) -> Policy | None:
        """None when the caller may read nothing of that commit, because its settings were broken."""
        if sees_everything(today):
            return today.policy
        snapshot = self._repository.snapshot(commit)
        settings = self._settings_of(snapshot)
        if settings is None and not self._is_before_adoption(today, snapshot):
            return None
        hidden = self._store.moved_from_view(today, snapshot)
        stated = restrictions(settings) if settings else {}
        for needed in (stated, self._store.holds.over_by(self._store.tip(), snapshot)):
            hidden |= Policy.of(today.caller, needed).hidden
        if hidden <= today.policy.hidden:
            return today.policy
        policy = replace(today.policy, hidden=today.policy.hidden | hidden)
        return self._policies.get(policy, lambda: policy)  # an equal one has its prefixes ready

    def _commit_at(self, today: View, at: str, name: str) -> str | None:
        repository, tip = self._repository, today.snapshot.commit or ""
        when = moment(repository, today, name, at, end_of_day=True)
        if isinstance(when, int):
            return repository.git.value("rev-list", "-1", "--first-parent", f"--min-age={when}", tip, "--") or None
        trailers = repository.commit(when).message.trailers
        # An approved proposal's own commits are ancestors of main, but main never stood at them.
        on_a_proposal = "Proposal" in trailers and trailers.get("Op") not in ("approve", "reject")
        if on_a_proposal and any(when in event.folded for event in events(repository, [tip, f"^{when}"])):
            raise no_such_commit(at)
        return when

    def _is_before_adoption(self, today: View, snapshot: Snapshot) -> bool:
        """As opposed to having lost its settings later."""
        if snapshot.entry(SETTINGS_FILE):
            return False
        tip = today.snapshot.commit or ""
        deleting = "--diff-filter=D", "-m", "--full-history"
        deletions = self._deletions.get(
            tip, lambda: [commit.id for commit in self._repository.git.commits([tip, "--", SETTINGS_FILE], *deleting)]
        )
        return not any(self._repository.objects.is_ancestor(deletion, snapshot.commit or "") for deletion in deletions)
