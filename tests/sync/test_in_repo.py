import pytest

from gcontext import Vault
from gcontext.errors import Conflict, InvalidArgument
from gcontext.sync.engine import Sync
from gcontext.sync.in_repo import check_out_memory
from tests.facts.test_projects import code_repository
from tests.in_process import cli_json, run_cli
from tests.support import git, write_files


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def code(tmp_path, remote):
    code = code_repository(tmp_path / "code", "../remote.git", {"src/a.py": "", "README.md": "", "CLAUDE.md": ""})
    git(code, "push", "-q", "origin", "main")
    return code


def in_repo(folder):
    return Vault.init(check_out_memory(folder).folder)


def git_files(code):
    files = (file for file in (code / ".git").rglob("*") if file.is_file() and file.name != "exclude")
    return {file: file.read_bytes() for file in files}


def test_the_memory_travels_with_the_code_and_leaves_it_alone(code, remote, tmp_path):
    write_files(code, {"src/staged.py": ""})
    git(code, "add", "-A")
    git(code, "config", "user.email", "work@example.com")
    before = git_files(code)
    vault = in_repo(code / "src")
    vault.propose(vault.agent(), "knowledge/deploys.md", ["Deploys go out on Tuesdays."])
    assert Sync(vault).run().problems == []
    assert git_files(code) == before
    assert git(code, "status", "--porcelain") == "A  src/staged.py"
    assert git(remote, "branch", "--format=%(refname:short)").split() == ["main", "memory"]
    assert git(code / ".memory", "branch", "-r", "--format=%(refname:short)") == "origin/memory"
    assert vault.members.list(vault.owner())[0].email == "work@example.com"

    git(tmp_path, "clone", "-q", "remote.git", "mate")
    assert "Fetched the memory branch" in run_cli(None, "init", "--in-repo", cwd=tmp_path / "mate").stderr
    git(tmp_path / "mate", "worktree", "add", "-q", "../tree")
    assert "Tuesdays" in run_cli(None, "read", "knowledge/deploys.md", cwd=tmp_path / "tree/src").stdout


def test_a_proposal_reaches_a_teammate_and_the_codes_branches_are_none(code, remote, tmp_path):
    git(code, "push", "-q", "origin", "main:quarantine/flaky-tests")
    vault = in_repo(code)
    proposed = vault.propose(vault.agent(), "knowledge/deploys.md", ["Perhaps on Fridays."], confidence=0.3)
    assert Sync(vault).run().problems == []
    git(tmp_path, "clone", "-q", "remote.git", "mate")
    mate = in_repo(tmp_path / "mate")
    assert Sync(mate).run().problems == []
    assert list(mate.proposals.waiting(mate.store.tip())) == [proposed.proposal_id]
    mate.quarantine.approve(mate.owner(), proposed.proposal_id)
    assert Sync(mate).run().problems == []
    assert git(remote, "branch", "--format=%(refname:short)").split() == ["main", "memory", "quarantine/flaky-tests"]


def test_code_without_a_remote_shares_it_with_its_clones(code, tmp_path):
    git(code, "remote", "remove", "origin")
    vault = in_repo(code)
    Sync(vault).run()
    git(tmp_path, "clone", "-q", "code", "mate")
    assert in_repo(tmp_path / "mate").store.tip().commit == vault.store.tip().commit


def test_a_clone_has_it_even_when_the_remote_is_away(code, remote, tmp_path):
    vault = in_repo(code)
    Sync(vault).run()
    git(tmp_path, "clone", "-q", "remote.git", "mate")
    remote.rename(tmp_path / "away")
    assert in_repo(tmp_path / "mate").store.tip().commit == vault.store.tip().commit


def test_what_is_in_the_way_is_left_as_it_is(code, tmp_path):
    with pytest.raises(InvalidArgument, match="not in a git repository"):
        check_out_memory(tmp_path)
    git(code, "push", "-q", "origin", "main:memory")
    with pytest.raises(Conflict, match="not a vault"):
        check_out_memory(code)
    assert git(code, "status", "--porcelain", "--ignored") == ""
    write_files(code, {".memory/mine.md": "Mine"})
    with pytest.raises(Conflict, match="exists"):
        check_out_memory(code)


def test_in_a_code_repository_the_choice_is_explained_first(code):
    before = git_files(code)
    for command in ("init", "up"):
        assert "init --in-repo" in run_cli(None, command, cwd=code, expect=1).stderr
    assert "--vault" in run_cli(None, "connect", "cursor", cwd=code, expect=1).stderr
    assert git_files(code) == before and not (code / ".git/gcontext").exists()
    assert cli_json(None, "init", "--adopt", cwd=code)["outcome"] == "adopted repository"
