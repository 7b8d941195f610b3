"""The stored index: kept up, shared, interrupted, damaged."""

import os
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from whoosh.index import open_dir
from whoosh.query import Term

from gcontext import Role, Vault
from gcontext.git.lock import Lock
from gcontext.search import building, index, storage
from tests.support import GCONTEXT, call, commit_files, eventually, git, stdio_client, write_files

WORDS = ["kiln", "glaze", "clay", "wheel", "otter", "heron", "gannet", "ladder"]


def some_notes(count):
    return {f"area-{number % 5}/note-{number}.md": f"- {WORDS[number % 8]} number{number}\n" for number in range(count)}


def found(vault, query):
    return [hit.path for hit in vault.search(vault.agent(), query, limit=100).results]


def index_of(folder):
    return folder / ".git/gcontext/index"


def is_current(folder):
    return storage.open_index(index_of(folder)).tree == git(folder, "rev-parse", "HEAD^{tree}")


def index_lock(folder):
    return Lock(folder / ".git/gcontext/locks/index.lock").held()


@contextmanager
def serving(vault):
    stopping = threading.Event()
    service = threading.Thread(target=vault.searcher.keep_up, args=(stopping,))
    service.start()
    try:
        eventually(lambda: vault.searcher._serving)
        yield
    finally:
        stopping.set()
        service.join()


@pytest.fixture
def large(folder, monkeypatch):
    """A vault with more notes than are searched in memory, and no index yet."""
    monkeypatch.setattr(index, "MEMORY_NOTES", 20)
    write_files(folder, some_notes(80))
    return Vault.init(folder)


def test_opening_a_vault_loads_neither_numpy_nor_whoosh(vault, folder):
    code = "import sys, gcontext; gcontext.Vault(sys.argv[1]); print({'numpy', 'whoosh'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True).strip() == "set()"


def test_any_history_of_changes_gives_the_results_of_a_fresh_index(large, folder):
    rng, query = random.Random(0), '"kiln glaze" otter clay'
    for step in range(24):
        for file in rng.sample(sorted(folder.glob("area-*/*.md")), 2):
            file.unlink() if rng.random() < 0.5 else file.rename(file.with_name(f"moved-{step}-{file.name}"))
        edits = {f"area-1/note-{rng.randrange(90)}.md": " ".join(rng.choices(WORDS, k=6)) for _ in range(3)}
        commit_files(folder, edits)
        if step == 12:
            git(folder, "reset", "--hard", "HEAD~3")
        large.searcher.catch_up(eager=step % 3 != 2)
    kept_up = large.search(large.agent(), query, limit=100)
    assert 1 < len(storage.open_index(index_of(folder)).segments) <= 5
    large.searcher.rebuild()
    assert len(kept_up.results) > 20
    assert kept_up == large.search(large.agent(), query, limit=100)


def test_stock_whoosh_can_query_the_index(large, folder):
    large.searcher.rebuild()
    commit_files(folder, {"area-0/note-0.md": "Nothing."})
    large.searcher.catch_up(eager=True)
    with open_dir(index_of(folder)).searcher() as searcher:
        paths = {hit["path"] for hit in searcher.search(Term("text", "kiln"), limit=None)}
    assert paths == set(found(large, "kiln"))
    assert len(paths) == 9


@pytest.mark.parametrize("pattern", ["*.toc", "*.trm", "*.pst", "*.tbl"])
@pytest.mark.parametrize("harm", [os.remove, lambda file: file.write_bytes(file.read_bytes()[:40] + b"?" * 900)])
def test_a_damaged_index_is_rebuilt(large, folder, pattern, harm):
    assert found(large, "number3")[0] == "area-3/note-3.md"
    harm(next(index_of(folder).glob(pattern)))
    assert large.propose(large.agent(), "area-0/new.md", ["A walrus."]).status == "committed"
    for vault in (large, Vault(folder)):
        assert len(found(vault, "heron walrus")) == 11
    assert storage.open_index(index_of(folder)).tree


def test_an_index_of_another_format_is_rebuilt(large, folder, monkeypatch):
    large.searcher.rebuild()
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)
    assert not is_current(folder)
    assert len(found(Vault(folder), "heron")) == 10
    assert is_current(folder)


def test_an_index_of_history_that_is_gone_is_caught_up(large, folder):
    commit_files(folder, {"gone.md": "A walrus."})
    large.searcher.rebuild()
    git(folder, "reset", "--hard", "HEAD~")
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "-q", "--prune=now")
    assert len(found(Vault(folder), "heron walrus")) == 10


def test_search_works_when_the_index_cannot_be_written(large, folder):
    index_of(folder).write_text("in the way")
    assert len(found(large, "heron")) == 10
    with serving(fresh := Vault(folder)):
        eventually(lambda: len(found(fresh, "heron")) == 10)


def test_an_interrupted_build_carries_on(large, folder, monkeypatch):
    monkeypatch.setattr(building, "_FIRST_SEGMENT", 100)
    totals = []

    def interrupt(task, done, total):
        totals.append(total)
        if len(totals) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        large.searcher.catch_up(interrupt)
    (index_of(folder) / "MAIN_halfwritten.pst").write_text("left by a kill")
    large.searcher.catch_up(interrupt)
    assert totals[-1] < totals[0] == 80
    assert len(found(large, "heron")) == 10
    assert not (index_of(folder) / "MAIN_halfwritten.pst").exists()


def test_a_builder_killed_with_the_lock_and_an_uncommitted_segment_needs_no_repair(large, folder):
    code = (
        "import os, sys, gcontext; from gcontext.search import building;"
        "building.commit = lambda *_: os.kill(os.getpid(), 9); gcontext.Vault(sys.argv[1]).searcher.catch_up()"
    )
    assert subprocess.run([sys.executable, "-c", code, folder], timeout=120, check=False).returncode == -9
    (orphan,) = index_of(folder).glob("*.pst")
    assert len(found(large, "heron")) == 10
    assert is_current(folder)
    assert not orphan.exists()


def test_a_server_answers_and_finds_new_writes_while_the_index_builds(large, folder):
    agent = large.agent()
    with serving(large):
        with index_lock(folder):
            (folder / ".git/gcontext/indexing.json").write_text('{"done": 20, "total": 80}')
            saved = large.remember(agent, "A walrus sleeps here.")
            partial = large.search(agent, "walrus heron").as_dict()
            assert [hit["path"] for hit in partial["results"]] == [saved.path]
            assert partial["indexing"] == {"percent": 25, "done": 20, "total": 80}
            assert large.remember(agent, "A walrus sleeps here.").status == "duplicate"
        eventually(lambda: large.search(agent, "heron").indexing is None)
        assert len(found(large, "walrus heron")) == 11
        shutil.rmtree(index_of(folder))
        eventually(lambda: is_current(folder))


def test_progress_counts_no_hidden_note(large, folder):
    commit_files(folder, {"gcontext.yaml": "format: 1\nfolders:\n  area-0: {read: owner}\n"})
    commit_files(folder, {"area-0/new.md": "A walrus.", "area-1/new.md": "A walrus."})
    with serving(large), index_lock(folder):
        (folder / ".git/gcontext/indexing.json").write_text('{"done": 41, "total": 82}')
        reply = large.search(large.agent(role=Role.MEMBER), "walrus").as_dict()
    assert reply["indexing"] == {"percent": 1, "done": 1, "total": 65}


def test_a_builder_ends_with_its_parent(large, folder):
    with index_lock(folder):
        command = [sys.executable, "-m", "gcontext.search.indexing", folder, "refs/heads/main"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
            child.stdin.close()
            assert child.wait(60) == 0
    assert not is_current(folder)


def test_processes_and_threads_share_the_index(large, folder):
    builders = [
        subprocess.Popen([*GCONTEXT, "--vault", folder, "reindex"], stdout=subprocess.DEVNULL) for _ in range(2)
    ]

    def write_and_find(number):
        path = f"area-0/own-{number}.md"
        large.propose(large.agent(), path, [f"Walrus w{number}w."])
        large.searcher.catch_up(eager=True)
        return found(large, f"w{number}w")[0] == path

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(write_and_find, range(30)))
    assert [builder.wait(120) for builder in builders] == [0, 0]
    assert len(found(Vault(folder), "walrus")) == 30


@pytest.mark.anyio
async def test_a_small_clone_is_searched_in_full_at_once(large, folder, tmp_path):
    git(tmp_path, "clone", "-q", folder, "clone")
    async with stdio_client(tmp_path / "clone") as client:
        reply = await call(client, "search", query="heron")
    assert list(reply) == ["results"]
    assert len(reply["results"]) == 10
