"""Many processes, kill -9 and a full disk."""

import json
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from gcontext.git.repository import Repository
from gcontext.git.upkeep import repack
from gcontext.ledger import Ledger
from tests.ledger.helpers import events_by_plain_git, joined, ledger_faults
from tests.support import eventually, git

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and resource limits")

JOIN = """
import itertools, json, os, sys, threading
from gcontext.ledger import Ledger, layout
layout.SEGMENT_BYTES = 4096
holder = Ledger.open(sys.argv[1]).join(*sys.argv[2:4])
"""
WRITERS = f"""{JOIN}
def write(name):
    for number in itertools.count():
        key = f"{{name}}-{{number}}"
        os.write(1, f"{{key}} {{holder.append('note', key, dedup_key=key)['seq']}}\\n".encode())
for writer in range(8):
    threading.Thread(target=write, args=[f"{{sys.argv[4]}}-{{writer}}"]).start()
"""
FULL_DISK = f"""{JOIN}
import resource
from gcontext import GcontextError
unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
for room in (0, 100, 600):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, unlimited[1]))
    try:
        holder.append("note", os.urandom(900).hex())
    except GcontextError as error:
        print(error.code)
resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
print(holder.append("note", "after")["seq"])
"""


def test_acknowledged_events_survive_kills_once_each_and_in_one_order(vault, ledger, main, folder, tmp_path):
    before, token, rng = git(folder, "rev-parse", "main"), main.refresh(), random.Random(4)
    stopping, processes = threading.Event(), []

    def start(slot):
        """A restarted process sends its keys again from the first, as a client that retries would."""
        with open(tmp_path / f"{slot}.acks", "ab") as acks, open(tmp_path / "errors", "ab") as errors:
            command = [sys.executable, "-c", WRITERS, folder, main.context_id, token["context_token"], str(slot)]
            processes.append(subprocess.Popen(command, stdout=acks, stderr=errors))
        return processes[-1]

    def acknowledged(slot):
        return {tuple(line.split()) for line in (tmp_path / f"{slot}.acks").read_text().split("\n")[:-1]}

    def puller(limit):
        holder, seen = joined(Ledger.open(folder), token), []
        while not stopping.is_set():
            seen += holder.pull(len(seen), limit=limit, wait_seconds=0.2)["events"]
        return seen

    def await_progress(slot):
        goal = len(acknowledged(slot)) + rng.randint(9, 24)
        eventually(lambda: len(acknowledged(slot)) >= goal or (tmp_path / "errors").read_text(), 120)

    with ThreadPoolExecutor(2) as pool:
        pullers = [pool.submit(puller, limit) for limit in (7, 100)]
        try:
            running = [start(slot) for slot in range(4)]
            for slot in [0, 1, 2, 3] * 2:
                await_progress(slot)
                running[slot].kill()
                running[slot].wait()
                running[slot] = start(slot)
                if slot == 1:
                    repack(ledger.repository)
        finally:
            stopping.set()
            for process in processes:
                process.kill()
                process.wait()
    last = main.append("note", "after the last kill")["seq"]
    events = events_by_plain_git(folder, main.context_id)
    assert (tmp_path / "errors").read_text() == ""
    assert [event["seq"] for event in events] == list(range(1, last + 1))
    assert len({event["payload"] for event in events}) == last
    assert set().union(*map(acknowledged, range(4))) <= {(event["payload"], str(event["seq"])) for event in events}
    for seen in (future.result() for future in pullers):
        assert seen and seen == events[: len(seen)]
    git(folder, "fsck", "--strict")
    assert list(ledger_faults(ledger.repository)) == []
    assert git(folder, "rev-parse", "main") == before


def test_a_full_disk_gives_an_error_and_no_half_event(main, folder):
    main.append("note", "before")
    command = [sys.executable, "-c", FULL_DISK, folder, main.context_id, main.refresh()["context_token"]]
    assert subprocess.check_output(command, text=True).split() == ["busy", "busy", "busy", "2"]
    assert [event["payload"] for event in events_by_plain_git(folder, main.context_id)] == ["before", "after"]
    git(folder, "fsck", "--strict")


def arbitrated(folder, settle):
    plain, arbiter = Ledger.open(folder), SimpleNamespace(settle=settle, require_current=lambda ref: None)
    return Ledger(Repository(folder, arbiter=lambda: arbiter), plain.local, plain.keyring)


def test_a_change_is_replayed_when_an_arbiter_brings_in_another_nodes_events(ledger, main, folder, tmp_path):
    git(tmp_path, "clone", "-q", "--mirror", str(folder), "other")
    other = arbitrated(tmp_path / "other", lambda ref, old, new: None)
    theirs = joined(other, other.owner_token(main.context_id))

    def arbiter(ref, old, new):
        if old != other.repository.tip(ref):
            return lambda: git(folder, "fetch", "-q", str(tmp_path / "other"), f"{ref}:{ref}")
        return None

    main = joined(arbitrated(folder, arbiter), ledger.owner_token(main.context_id))
    theirs.append("note", "both sent this", dedup_key="k")
    assert main.append("note", "both sent this", dedup_key="k") == {"seq": 1, "duplicate": True, "redacted": 0}
    theirs.append("note", "theirs")
    assert main.append("note", "ours")["seq"] == 3
    assert json.dumps(main.pull()["events"][:2]) == json.dumps(theirs.pull()["events"])
