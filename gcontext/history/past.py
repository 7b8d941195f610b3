"""Earlier commits as a caller may see them: that commit's policy and today's must both allow a read."""

from dataclasses import replace

from gcontext.access.caller import Role
from gcontext.access.moves import MovedFolders
from gcontext.access.policy import CONNECTIONS, Policy, restrictions
from gcontext.git.objects import Snapshot
from gcontext.history.commits import events
from gcontext.history.moments import moment, no_such_commit
from gcontext.memo import Memo
from gcontext.settings.shared import SETTINGS_FILE, Settings, parse_settings
from gcontext.vault.store import Store
from gcontext.vault.view import View
from gcontext.yamltext import YamlProblem


def sees_everything(view: View) -> bool:
    return view.caller.role is Role.OWNER and not view.caller.is_guest


class Past:
    def __init__(self, store: Store) -> None:
        self._repository = store.repository
        self._settings: Memo[Settings | None] = Memo(256)
        self._deletions: Memo[list[str]] = Memo(2)
        self._moved: dict[frozenset[tuple[str, Role]], tuple[str, str, dict[str, Role]]] = {}

    def view(self, today: View, at: str) -> View:
        """`at` is a commit of main or a date. Before the first commit, the vault is empty."""
        commit = self._commit_at(today, at)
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
        if settings is None:
            return today.policy if self._is_before_adoption(today, snapshot) else None
        needed = restrictions(settings)
        if needed != restrictions(today.settings):  # else today's policy already covers every folder that moved
            needed |= self._inherited(commit, needed)
        then = Policy.of(today.caller, needed)
        if then.hidden <= today.policy.hidden:
            return today.policy
        return Policy(today.policy.hidden | then.hidden, today.policy.scope)

    def _inherited(self, commit: str, needed: dict[str, Role]) -> dict[str, Role]:
        """Where an earlier policy's folders had moved. The answer for a later commit covers all before it."""
        stated = {path: role for path, role in needed.items() if path != CONNECTIONS}
        if set(stated.values()) <= {Role.MEMBER}:
            return {}
        repository, key = self._repository, frozenset(stated.items())
        # A walk asks about one commit after another, and the last one asked about is the quickest to check against.
        newest, last, inherited = self._moved.get(key, ("", "", {}))
        if not any(later and repository.objects.is_ancestor(commit, later) for later in (last, newest)):
            moved = MovedFolders(repository, remember=False)
            newest, inherited = commit, moved.inherited(repository.snapshot(commit), stated)
        self._moved[key] = newest, commit, inherited
        return inherited

    def _commit_at(self, today: View, at: str) -> str | None:
        repository, tip = self._repository, today.snapshot.commit or ""
        when = moment(repository, today, "at", at, end_of_day=True)
        if isinstance(when, int):
            return repository.git.value("rev-list", "-1", "--first-parent", f"--min-age={when}", tip, "--") or None
        trailers = repository.commit(when).message.trailers
        # An approved proposal's own commits are ancestors of main, but main never stood at them.
        on_a_proposal = "Proposal" in trailers and trailers.get("Op") not in ("approve", "reject")
        if on_a_proposal and any(when in event.folded for event in events(repository, [tip, f"^{when}"])):
            raise no_such_commit(at)
        return when

    def _settings_of(self, snapshot: Snapshot) -> Settings | None:
        def parse() -> Settings | None:
            try:
                return parse_settings(snapshot.read(SETTINGS_FILE) or b"")
            except YamlProblem:
                return None

        return self._settings.get(snapshot.entry(SETTINGS_FILE), parse)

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
