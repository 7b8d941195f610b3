"""Several nodes that serve one vault, with the remote as their arbiter."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gcontext.errors import Busy, Conflict, Forbidden, NotFound
from gcontext.git.message import GCONTEXT, Message
from gcontext.sync.remote import Remote
from gcontext.sync.state import sync_status
from gcontext.sync.strict import STALE_SECONDS, Strict
from tests.support import (
    call,
    eventually,
    everything_stored,
    git,
    http_client,
    http_server,
    refusal,
    run_cli,
    write_files,
)
from tests.sync.nodes import ENVIRON, KILN, NOTE, Daemon, Node, branches, install_hook, protect_main


def strict_node(url, folder, **options):
    node = Node.clone(url, folder, "sync: strict", **options)
    node.strict = node.store.repository.arbiter
    return node


@pytest.fixture
def here(remote, tmp_path):
    return strict_node(remote, tmp_path / "here")


@pytest.fixture
def there(remote, tmp_path):
    return strict_node(remote, tmp_path / "there", bare=True)


def age(node):
    """As if the node had last heard from the remote just too long ago."""
    stamp = node.git_dir / "gcontext" / "sync-received"
    os.utime(stamp, (then := stamp.stat().st_mtime - STALE_SECONDS - 1, then))


def lose_the_next_answer(remote, then=":"):
    """The remote takes one push, and dies before it says so."""
    script = f'[ "$1" = committed ] || exit 0\nrm "$0"\n{then}\nkill -9 $PPID'
    return install_hook(remote, "reference-transaction", script)


def test_a_write_is_on_the_remote_when_it_is_acknowledged_and_a_loser_is_replayed(here, there, remote):
    assert here.write("Wear gloves.").commit == git(remote, "rev-parse", "main")
    assert there.write("Wear gloves.").status == "duplicate"
    here.write("Open the flue.")
    assert there.write("Close the door.").commit == git(remote, "rev-parse", "main")
    assert there.text() == KILN + "- Wear gloves.\n- Open the flue.\n- Close the door.\n"
    assert git(remote, "rev-list", "--merges", "main") == ""
    assert sync_status(there.store, there.vault.local.sync)["succeeded"]


def test_only_one_of_two_decisions_stands(here, there, remote):
    proposal = here.propose("Cones are in the drawer.")
    assert f"quarantine/{proposal}" in branches(remote)
    there.strict.poll()
    here.vault.quarantine.reject(here.owner, proposal)
    with pytest.raises(NotFound):
        there.vault.quarantine.approve(there.owner, proposal)
    there.sync()
    assert branches(remote) == ["main"] and "Cones" not in there.text()


def test_a_write_sees_what_other_nodes_wrote_before_it_refuses(here, there):
    there.strict.poll()
    proposal = here.propose("Cones are in the drawer.")
    age(there)
    there.vault.quarantine.approve(there.owner, proposal)
    assert "Cones" in there.text()


def test_reads_are_bounded_and_an_unreachable_remote_is_busy(here, there, remote):
    opened = here.ledger.open_context()
    reader, agent = there.join(opened), there.vault.agent()
    there.strict.poll()
    here.write("Wear gloves.")
    age(there)
    assert "gloves" in there.vault.read(agent, NOTE)
    here.join(opened).append("note", 1)
    age(there)
    assert len(reader.pull()["events"]) == 1
    remote.rename(remote.with_name("away"))
    before = there.head
    with pytest.raises(Busy, match="can't be reached"):
        there.write("Open the flue.")
    assert there.head == before
    age(there)
    for read in (lambda: there.vault.read(agent, NOTE), reader.pull):
        with pytest.raises(Busy, match="can't be reached"):
            read()


def test_a_context_and_its_evidence_can_be_used_at_once_on_another_node(here, there):
    there.strict.poll()
    opened = here.ledger.open_context()
    assert there.join(opened).append("note", 1)["seq"] == 1
    evidence = here.join(opened).register_evidence("A log.")["evidence_id"]
    assert there.join(opened).append("note", 2, evidence_ids=[evidence])["seq"] == 2


def test_a_protected_branch_refuses_the_write(here, remote):
    protect_main(remote)
    with pytest.raises(Forbidden, match="main is protected"):
        here.write("Wear gloves.")
    assert here.text() == KILN


def test_a_lost_answer_is_settled_by_looking(here, remote):
    member = here.join(here.ledger.open_context())
    hook = lose_the_next_answer(remote)
    assert member.append("note", "once")["seq"] == 1 and not hook.exists()
    assert git(remote, "rev-list", "--count", f"ledger/{member.context_id}") == "2"


def test_a_lost_answer_is_settled_even_when_another_node_has_written_since(here, remote):
    on_top = 'git update-ref refs/heads/main $(git commit-tree -p main -m Later "main^{tree}")'
    lose_the_next_answer(remote, then=on_top)
    result = here.write("Wear gloves.")
    assert (result.status, result.commit) == ("committed", git(remote, "rev-parse", "main^"))


def test_a_push_that_the_remote_is_still_finishing_is_not_replayed(here, remote, monkeypatch):
    member = here.join(here.ledger.open_context())
    ref = f"refs/heads/ledger/{member.context_id}"
    branch, lock = remote / ref, remote / f"{ref}.lock"
    lose_the_next_answer(remote, then=f"mv '{branch}' '{lock}'; echo {git(remote, 'rev-parse', ref)} > '{branch}'")
    look = Remote.look

    def finish_just_after_a_look(*arguments):
        theirs = look(*arguments)
        with suppress(FileNotFoundError):
            lock.rename(branch)
        return theirs

    monkeypatch.setattr(Remote, "look", finish_just_after_a_look)
    assert member.append("note", "once")["seq"] == 1
    assert git(remote, "rev-list", "--count", ref) == "2"


def test_a_lock_that_a_crash_left_on_the_remote_is_named(here, remote):
    (remote / "refs/heads").mkdir(exist_ok=True)
    (lock := remote / "refs/heads/main.lock").touch()
    here.strict.answer_seconds = 1
    with pytest.raises(Busy, match=r"Nothing was stored.*main\.lock"):
        here.write("Wear gloves.")
    lock.unlink()
    here.strict.answer_seconds = 30
    assert here.write("Wear gloves.").status == "committed"


def test_a_write_carries_neither_secrets_env_nor_history_that_the_remote_dropped(here, remote):
    before = here.head
    write_files(here.folder, {"secrets.env": "MINE=1\n"})
    here.git("add", "-f", "secrets.env")
    here.commit({})
    for confidence in (1, 0.1):
        with pytest.raises(Forbidden, match=r"secrets\.env is committed"):
            here.write("Wear gloves.", confidence=confidence)
    assert b"MINE" not in everything_stored(remote)
    here.git("reset", "-q", "--hard", before)
    here.write("Something that had to go.")
    here.sync()
    git(remote, "update-ref", "refs/heads/main", before)
    assert "rewritten" in here.problem()
    with pytest.raises((Conflict, Busy)):
        here.write("Wear gloves.")
    assert git(remote, "rev-parse", "main") == before


def test_a_command_sees_every_write_that_was_acknowledged_before_it_started(here, there, monkeypatch):
    monkeypatch.setattr("gcontext.sync.strict.POLL_SECONDS", 600)
    there.strict.poll()
    proposal = here.propose("Cones are in the drawer.")
    there.vault.strict = Strict(there.vault)
    assert proposal in there.waiting()


@pytest.mark.parametrize("kind", ["fact", "proposal", "event", "keyless event"])
def test_a_retry_after_an_outcome_that_stayed_unknown_makes_no_duplicate(here, remote, kind):
    member, away = here.join(here.ledger.open_context()), remote.with_name("away")
    is_duplicate = {
        "fact": lambda: here.write("Wear gloves.").status == "duplicate",
        "proposal": lambda: here.write("Wear gloves.", confidence=0.1).status == "duplicate",
        "event": lambda: member.append("note", 1, dedup_key="one")["duplicate"],
        "keyless event": lambda: member.append("note", 1)["duplicate"],
    }[kind]
    lose_the_next_answer(remote, then=f"mv '{remote}' '{away}'")
    here.strict.answer_seconds = 3
    with pytest.raises(Busy, match="may have taken this write"):
        is_duplicate()
    away.rename(remote)
    here.strict.answer_seconds = 30
    assert is_duplicate()
    assert kind != "keyless event" or not is_duplicate(), "once answered, the same words are a new event"


def test_another_nodes_identical_commit_is_not_taken_for_ours(here, remote):
    repository, base = here.store.repository, here.store.tip()
    twin = repository.objects.write_commit(base.tree, [base.commit], Message("Twin"), GCONTEXT)
    here.git("push", "-q", "origin", f"{twin}:main")
    assert here.strict.settle("refs/heads/main", base.commit, twin) is not None


def test_three_nodes_append_to_one_context_while_the_remote_restarts(remote, tmp_path):
    each, acknowledged = 12, {}
    with Daemon(remote) as daemon:
        nodes = [strict_node(daemon.url, tmp_path / name, bare=True) for name in "abc"]
        opened = nodes[0].ledger.open_context()

        def append(node, key):
            with suppress(Busy):
                acknowledged[key] = node.join(opened).append("note", key, dedup_key=key)["seq"]
            return key in acknowledged

        def write(node):
            for number in range(each):
                eventually(lambda number=number: append(node, f"{node.folder.name}-{number}"), 120)

        with ThreadPoolExecutor(3) as pool:
            writers = [pool.submit(write, node) for node in nodes]
            eventually(lambda: len(acknowledged) >= each // 2)
            daemon.stop()
            with pytest.raises(Busy):
                nodes[0].write("Wear gloves.")
            assert len(acknowledged) < 3 * each
            daemon.start()
            for writer in writers:
                writer.result()
        for node in nodes:
            node.sync()
            events = node.join(opened).pull()["events"]
            assert [event["seq"] for event in events] == list(range(1, 3 * each + 1))
            assert {event["payload"]: event["seq"] for event in events} == acknowledged
    git(remote, "fsck", "--strict")


@pytest.mark.anyio
async def test_a_server_and_the_command_line_obey_the_mode(here, there, remote):
    token = here.vault.tokens.create(here.owner, "bot").token
    with http_server(there.folder, env=ENVIRON) as server:
        eventually(lambda: there.head == here.head)
        async with http_client(f"{server.url}/mcp", token) as client:
            opened = here.ledger.open_context()
            context = {key: opened[key] for key in ("context_id", "context_token")}
            await call(client, "ctx_append", **context, kind="note", payload=1)
            here.join(opened).append("note", 2)
            assert (await call(client, "ctx_pull", **context, since=1, wait_seconds=30))["next_since"] == 2
            remote.rename(remote.with_name("away"))
            assert (await refusal(client, "ctx_append", **context, kind="note", payload=3)).startswith("busy:")
    assert "busy:" in run_cli(here.folder, "member", "add", "Robin Example", expect=1).stderr
    assert "can't be reached" in run_cli(here.folder, "read", NOTE).stderr


@pytest.mark.anyio
async def test_a_ledger_that_is_served_alone_obeys_it_too(here, there, remote):
    opened = here.ledger.open_context()
    context = {key: opened[key] for key in ("context_id", "context_token")}
    with http_server(there.folder, command=("ledger", "serve"), env=ENVIRON) as server:
        async with http_client(f"{server.url}/mcp") as client:
            for seq in (2, 4):
                here.join(opened).append("note", "from the vault")
                assert (await call(client, "ctx_append", **context, kind="note", payload="alone"))["seq"] == seq
    assert git(remote, "rev-list", "--count", f"ledger/{opened['context_id']}") == "5"
