"""What this node remembers about its remote. All of it can be lost without losing a fact."""

from typing import Any

from gcontext import clock
from gcontext.files import json_bytes, read_json, write_atomically
from gcontext.git.command import without_credentials
from gcontext.git.repository import Repository
from gcontext.vault.store import Store

LAST_ROUND = "sync"
REMOTE = "sync-remote"
PULL_REQUESTS = "pull-requests"
RECEIVED = "sync-received"
"""An empty file, dated when the last fetch that was taken in whole began."""


def recall(repository: Repository, name: str) -> dict[str, Any]:
    return read_json(repository.state_dir / f"{name}.json")


def keep(repository: Repository, name: str, state: dict[str, Any]) -> None:
    if state != recall(repository, name):
        write_atomically(repository.state_dir / f"{name}.json", json_bytes(state), durable=False)


def pull_request_url(repository: Repository, proposal_id: str) -> str | None:
    """The address of a waiting proposal's pull request, as of the last sync. It asks no one."""
    url = recall(repository, PULL_REQUESTS).get("open", {}).get(proposal_id, {}).get("url")
    return url if isinstance(url, str) and url.startswith(("https://", "http://")) else None


def sync_status(store: Store, mode: str) -> dict[str, Any]:
    """As of the last round. `unsent` counts the commits of main that the remote isn't known to have."""
    repository, last = store.repository, recall(store.repository, LAST_ROUND)
    url = repository.config(f"remote.{repository.remote_name()}.url")
    theirs = repository.tip(f"refs/remotes/{repository.remote_name()}/{store.branch}")
    unsent = repository.git("rev-list", "--count", store.ref, *([f"^{theirs}"] if theirs else []), "--") if url else 0
    succeeded, received = last.get("succeeded"), repository.state_dir / RECEIVED
    if mode == "strict" and received.exists():  # its writes need no round
        succeeded = clock.iso(received.stat().st_mtime)
    return {
        "mode": mode,
        "remote": without_credentials(url) if url else None,
        "succeeded": succeeded,
        "unsent": int(unsent),
        "problems": last.get("problems", []),
    }
