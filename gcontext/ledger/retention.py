"""Deleting contexts that have been idle past the window."""

import logging
import shutil
import time
from dataclasses import asdict
from itertools import groupby

from gcontext import clock
from gcontext.access.gate import Gate
from gcontext.errors import GcontextError, InvalidArgument
from gcontext.files import json_bytes
from gcontext.git.message import GCONTEXT, Identity, Message
from gcontext.git.repository import Repository, Transaction
from gcontext.git.upkeep import erase_unreachable_soon
from gcontext.ledger import layout
from gcontext.ledger.git_store import GitStore
from gcontext.ledger.purges import PURGES, Purge, main_of, purged, records_ref
from gcontext.ledger.timeline import Timeline
from gcontext.settings.branch import SettingsReader
from gcontext.settings.shared import SETTINGS_FILE, Settings

logger = logging.getLogger(__name__)


def retention_days(repository: Repository) -> float:
    """From gcontext.yaml. Nothing is deleted on a guess, so the default is only for a ledger that never had one."""
    main = main_of(repository)
    if not main.entry(SETTINGS_FILE):
        if _has_had_settings(repository):
            raise InvalidArgument(
                f"{SETTINGS_FILE} is not committed on the vault's branch", "Commit it: nothing is purged until then."
            )
        return Settings().retention_days
    loaded = SettingsReader(repository).at(main)
    if loaded.problem:
        raise InvalidArgument(f"{SETTINGS_FILE}, {loaded.problem}", "Correct it: nothing is purged until then.")
    return loaded.settings.retention_days


def _has_had_settings(repository: Repository) -> bool:
    if repository.root and (repository.root / SETTINGS_FILE).exists():
        return True
    branches = "--exclude=ledger/*", "--branches", "--exclude=*/ledger/*", "--remotes"
    return bool(repository.git.ids("rev-list", "-1", "--full-history", *branches, "--", SETTINGS_FILE))


def purge_idle(
    store: GitStore,
    days: float | None = None,
    *,
    dry_run: bool = False,
    own_only: bool = False,
    author: Identity = GCONTEXT,
    now: float | None = None,
) -> list[Purge]:
    """Purge the contexts whose last write is more than `days` old, and finish any purge that was interrupted.

    `own_only` leaves alone those that another node writes, since this node's copy of them may be behind.
    """
    repository = store.repository
    now = time.time() if now is None else now
    cutoff = now - clock.DAY * (retention_days(repository) if days is None else days)
    recorded = purged(repository)
    due = []
    for context_id, tip in repository.refs(layout.BRANCHES).items():
        if not layout.CONTEXT_ID.fullmatch(context_id):
            continue
        active = repository.commit(tip).time
        if context_id in recorded and recorded[context_id].tip == tip:
            due.append(recorded[context_id])
        elif active < cutoff:
            timeline = _readable(store, context_id)
            if not own_only or (timeline and timeline.node == store.node):
                max_seq = timeline.context.max_seq if timeline else 0
                due.append(Purge(context_id, tip, max_seq, clock.iso(active), clock.iso(now)))
    if dry_run:
        return due
    due.sort(key=_lock_of)
    return [done for lock, group in groupby(due, _lock_of) for done in _purge(store, lock, list(group), author)]


class Purger:
    """What a server does on its own. `days` replaces the vault's setting."""

    def __init__(self, store: GitStore, days: float | None = None) -> None:
        self._store = store
        self._days = days
        self._reported: str | None = None

    def __call__(self) -> None:
        repository = self._store.repository
        if not repository.refs(layout.BRANCHES) or Gate(repository.state_dir).is_locked:
            return
        try:
            days = retention_days(repository) if self._days is None else self._days
            if days:  # 0 often stands for "never", and as a window it would delete contexts that are in use
                purge_idle(self._store, days, own_only=repository.arbiter is None)
            self._reported = None
        except GcontextError as error:
            if self._reported != str(error):
                logger.warning("Ledger retention is on hold: %s", error)
            self._reported = str(error)


def _readable(store: GitStore, context_id: str) -> Timeline | None:
    try:
        return store.timeline(context_id)
    except GcontextError:
        return None


def _lock_of(purge: Purge) -> str:
    return layout.lock_name(purge.context_id)


def _purge(store: GitStore, lock: str, due: list[Purge], author: Identity) -> list[Purge]:
    """The record comes first, so that a crash never leaves a missing branch unexplained."""
    repository = store.repository
    for purge in due:  # another node may have just written to it
        repository.require_current(layout.BRANCHES + purge.context_id)
    # The vault's lock also keeps refs from being packed meanwhile, which could bring a deleted one back.
    with repository.lock(lock), repository.lock():
        due = [purge for purge in due if repository.tip(layout.BRANCHES + purge.context_id) == purge.tip]
        if not due:
            return []
        subject = f"Purge {due[0].context_id}" + (f" and {len(due) - 1} more" if len(due) > 1 else "")
        edits = {PURGES.path(purge.context_id): json_bytes(asdict(purge)) for purge in due}

        def record(transaction: Transaction) -> None:
            transaction.commit(edits, Message(subject, {"Op": "purge"}), author)

        repository.transact(records_ref(repository), record)
        erase_unreachable_soon(repository)
        return [purge for purge in due if _delete(store, lock, purge)]


def _delete(store: GitStore, lock: str, purge: Purge) -> bool:
    repository, ref = store.repository, layout.BRANCHES + purge.context_id

    def delete(transaction: Transaction) -> bool:
        if transaction.base.commit == purge.tip:
            repository.move_ref(ref, purge.tip, None, lock=lock)
        return repository.tip(ref) is None

    if not repository.transact(ref, delete, lock=lock):
        return False
    if repository.tip(repository.fetched(layout.BRANCHES) + purge.context_id):  # it would keep the bytes reachable
        repository.git("update-ref", "-d", repository.fetched(layout.BRANCHES) + purge.context_id)
    store.index.forget(purge.context_id)
    shutil.rmtree(repository.state_dir / layout.SEARCH_INDEX, ignore_errors=True)
    return True
