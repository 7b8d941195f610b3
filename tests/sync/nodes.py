"""Clones of one remote, and a remote that can be stopped."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from gcontext import Vault
from gcontext.ledger import Ledger
from gcontext.sync.engine import Sync
from gcontext.sync.service import sync_services
from tests.support import commit_files, eventually, git, noise

ENVIRON = {"GCONTEXT_HMAC_SECRET": noise(48)}
NOTE = "projects/kiln.md"
KILN = "# Kiln\n\nThe kiln stands in the yard.\n\n## Firing\n\n- Firing is on Tuesday.\n- The peak is 1240 C.\n"


class Node:
    def __init__(self, folder, local="", environ=None):
        self.folder = folder
        self.git_dir = folder / ".git" if (folder / ".git").exists() else folder
        (self.git_dir / "gcontext").mkdir(exist_ok=True)
        (self.git_dir / "gcontext" / "local.yaml").write_text(local)
        self.vault = Vault(folder, environ=ENVIRON | (environ or {}))
        self.store, self.owner = self.vault.store, self.vault.owner()
        self.ledger = Ledger(self.store.repository, self.vault.local, self.vault.keyring)
        self.engine = Sync(self.vault)

    @classmethod
    def clone(cls, url, folder, local="", environ=None, bare=False):
        git(folder.parent, "clone", "-q", *(["--bare"] if bare else []), str(url), str(folder))
        return cls(folder, local, environ)

    def sync(self):
        report = self.engine.run()
        assert report.problems == []
        return report

    def problem(self):
        (problem,) = self.engine.run().problems
        return problem

    def write(self, *facts, path=NOTE, agent="tester", **options):
        options.setdefault("section", "Firing" if path == NOTE else None)
        return self.vault.propose(self.vault.agent(agent), path, facts, **options)

    def propose(self, *facts, **options):
        result = self.write(*facts, confidence=0.3, **options)
        assert result.status == "quarantined"
        return result.proposal_id

    def commit(self, files):
        return commit_files(self.folder, files)

    def text(self, path=NOTE):
        return (self.store.tip().read(path) or b"").decode()

    def waiting(self):
        return {proposal.id: proposal for proposal in self.vault.quarantine.waiting(self.owner)}

    def join(self, opened):
        return self.ledger.join(opened["context_id"], opened["context_token"])

    def git(self, *arguments, **options):
        return git(self.folder, *arguments, **options)

    @property
    def head(self):
        return self.store.tip().commit


@contextmanager
def running_services(node):
    """What a server would run beside it."""
    stopping = threading.Event()
    threads = [
        threading.Thread(target=service, args=(stopping,)) for service in sync_services(node.vault, node.vault.strict)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def seeded_remote(folder):
    """A bare repository that holds a new vault with one note."""
    seed, remote = folder / "seed", folder / "remote.git"
    Vault.init(seed)
    commit_files(seed, {NOTE: KILN})
    git(folder, "clone", "-q", "--bare", str(seed), str(remote))
    return remote


def branches(repository):
    return git(repository, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split()


def install_hook(repository, name, script):
    hook = repository / "hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    return hook


def protect_main(remote):
    script = 'if grep -q " refs/heads/main$"; then echo "main is protected" >&2; exit 1; fi'
    return install_hook(remote, "pre-receive", script)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Daemon:
    """`git daemon` on loopback, serving one bare repository."""

    def __init__(self, remote):
        self._folder, self._port = remote.parent, free_port()
        self.url = f"git://127.0.0.1:{self._port}/{remote.name}"

    def start(self):
        options = "--export-all", "--enable=receive-pack", "--reuseaddr", "--listen=127.0.0.1", f"--port={self._port}"
        self._process = subprocess.Popen(
            ["git", "daemon", *options, f"--base-path={self._folder}"],
            start_new_session=True,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: git(self._folder, "ls-remote", self.url, check=False))
        return self

    def stop(self):
        """With every transfer that is under way."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)
        self._process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
