"""The hooks and the merge driver, as git itself runs them."""

import shutil
import subprocess
import sys

import pytest

from gcontext import Vault
from gcontext.cli.serving import assemble
from gcontext.githooks.install import Hooks
from tests.history.test_history import NOTE, write
from tests.support import cli_json, commit_files, fake_github_token, git, noise, run_cli, write_files


def attempt(folder, *arguments):
    return subprocess.run(["git", "-C", str(folder), *arguments], capture_output=True, text=True)


def commit(folder, files):
    write_files(folder, files)
    git(folder, "add", "-f", "--", *files)
    return attempt(folder, "commit", "-m", "Edit")


def refused(done):
    assert done.returncode and "gcontext refused" in done.stderr, done.stderr
    return done.stderr


def own_hook(file, body):
    write_files(file.parent, {file.name: f"#!/bin/sh -e\n{body}\n"})
    file.chmod(0o755)


@pytest.fixture
def hooked(vault, folder):
    Hooks(folder).install()
    return folder


@pytest.fixture
def remote(vault, folder, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    Hooks(tmp_path / "remote.git").install()
    git(folder, "remote", "add", "origin", str(tmp_path / "remote.git"))
    git(folder, "push", "-q", "origin", "main")
    return tmp_path / "remote.git"


def test_init_installs_them_and_leaves_the_checkout_clean(folder):
    run_cli(None, "init", folder)
    assert git(folder, "status", "--porcelain") == ""
    token = fake_github_token()
    said = refused(commit(folder, {NOTE: f"# Kiln\n\n- {token}\n"}))
    assert f"{NOTE}: holds a secret (GitHub token, line 3)" in said and token not in said
    assert cli_json(folder, "status")["hooks_installed"]


def test_the_hook_imports_nothing_heavy():
    modules = "gcontext.checks.hook, gcontext.githooks.committing, gcontext.githooks.receiving"
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"click", "pygit2", "yaml", "markdown_it", "mcp"} & set(imported)


def test_pre_commit_refuses_secrets_and_invalid_settings(hooked):
    value, token = noise(14), fake_github_token()
    write_files(hooked, {"secrets.env": f"KILN={value}\n"})
    files = {
        "secrets.env": f"KILN={value}\n",
        "a b/é.md": f"- Use {value}\n".encode("utf-16"),
        "dump.bin": b"\0\xff " + token.encode(),
        f"{token}.md": "- Named badly\n",
        "gcontext.yaml": "format: 1\nfolders:\n  finance: {read: boss}\n",
    }
    said = refused(commit(hooked, files))
    assert said.count("secret: ") == 4 and "gcontext.yaml: line 3" in said
    assert value not in said and token not in said


def test_only_what_is_being_committed_counts(hooked):
    old = f"- {fake_github_token()}\n"
    commit_files(hooked, {NOTE: old})
    assert commit(hooked, {NOTE: old + "- Fine\n"}).returncode == 0
    git(hooked, "mv", NOTE, "inbox/moved.md")
    write_files(hooked, {"SOUL.md": fake_github_token(1), "inbox/Inbox.md": "- Fine\n"})
    git(hooked, "commit", "-m", "Only this", "inbox/Inbox.md")
    git(hooked, "commit", "-m", "Move")
    refused(attempt(hooked, "commit", "-am", "Everything"))


@pytest.mark.parametrize("path", [NOTE, "inbox/Inbox.md"])
def test_a_stale_index_is_caught_and_the_advice_mends_it(vault, hooked, path):
    index = (hooked / ".git/index").read_bytes()
    write(vault, "bot", "Acknowledged", path=path)
    (hooked / ".git/index").write_bytes(index)
    assert f"stale-index: {path}" in refused(commit(hooked, {"mine.md": "- Mine\n"}))
    git(hooked, "restore", "--staged", path, "projects/README.md", "AGENTS.md")
    git(hooked, "commit", "-m", "Mine")
    assert git(hooked, "show", "--name-only", "--format=") == "mine.md"


def test_ordinary_git_work_is_not_mistaken_for_a_stale_index(vault, hooked):
    commit_files(hooked, {"photo.png": b"\0"})
    git(hooked, "revert", "-n", write(vault, "bot", "Reverted").commit)
    git(hooked, "commit", "-m", "No")
    write_files(hooked, {"SOUL.md": "- Staged part\n"})
    git(hooked, "add", "SOUL.md")
    write_files(hooked, {"SOUL.md": "- Staged part\n- The rest\n"})
    git(hooked, "rm", "--cached", "photo.png")
    git(hooked, "update-index", "--chmod=+x", "inbox/Inbox.md")
    git(hooked, "commit", "-m", "Part")
    git(hooked, "commit", "--amend", "-am", "Whole")
    assert "The rest" in git(hooked, "show", "HEAD:SOUL.md")


def test_a_person_may_take_their_own_files_out_of_a_commit(hooked):
    commit_files(hooked, {NOTE: "- First\n"})
    commit_files(hooked, {NOTE: "- Second\n", "mine.md": "- Mine\n", "kept.md": "- Kept\n"})
    git(hooked, "reset", "-q", "HEAD^", NOTE, "mine.md")
    write_files(hooked, {"draft.md": "- Draft\n"})
    git(hooked, "add", "draft.md")
    (hooked / "draft.md").unlink()
    git(hooked, "commit", "--amend", "--no-edit")
    assert git(hooked, "show", "--name-only", "--format=").split() == ["draft.md", "kept.md"]


def test_an_index_that_is_behind_someone_elses_commit_is_stale(hooked, monkeypatch):
    index = (hooked / ".git/index").read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_EMAIL", "far@example.com")
        commit_files(hooked, {NOTE: "- Brought by a sync\n"})
    (hooked / ".git/index").write_bytes(index)
    assert f"stale-index: {NOTE}" in refused(commit(hooked, {"mine.md": "- Mine\n"}))


def test_a_note_with_an_old_secret_may_be_renamed_and_edited_at_once(hooked):
    old = f"- {fake_github_token()}\n"
    commit_files(hooked, {NOTE: old})
    git(hooked, "mv", NOTE, "moved.md")
    assert "line 2" in refused(commit(hooked, {"moved.md": f"{old}- {fake_github_token(1)}\n"}))
    assert commit(hooked, {"moved.md": old + "- Fine\n"}).returncode == 0


def test_serving_a_plain_clone_gives_it_the_merge_driver_and_no_hooks(vault, folder, tmp_path):
    write(vault, "bot", "First")
    git(tmp_path, "clone", "-q", str(folder), "plain")
    plain = Vault(tmp_path / "plain")
    assemble(plain)
    for proposal in [write(plain, "bot", fact, confidence=0.1).proposal_id for fact in ("Second", "Third")]:
        git(tmp_path / "plain", "merge", "--no-edit", f"quarantine/{proposal}")
    assert (tmp_path / "plain" / NOTE).read_text().endswith("- First\n- Second\n- Third\n")
    assert not Hooks(tmp_path / "plain").are_installed()


@pytest.mark.parametrize("hooks_path", [None, ".githooks"])
def test_the_hooks_follow_a_vault_that_is_moved(vault, folder, tmp_path, hooks_path):
    if hooks_path:
        git(folder, "config", "core.hooksPath", hooks_path)
    Hooks(folder).install()
    moved = folder.rename(tmp_path / "moved here")
    assemble(Vault(moved))
    assert commit(moved, {NOTE: "- Fine\n"}).returncode == 0
    refused(commit(moved, {NOTE: fake_github_token()}))


@pytest.mark.parametrize("where", ["default", "worktree", "tracked", "global"])
def test_the_persons_own_hooks_survive_and_still_run(vault, folder, tmp_path, monkeypatch, where):
    ran = tmp_path / "ran"
    hooks = {"tracked": folder / ".githooks", "global": tmp_path / "shared hooks"}.get(where, folder / ".git/hooks")
    for name in ("pre-commit", "commit-msg"):
        own_hook(hooks / name, f"basename \"$0\" >> '{ran}'\ntest ! -e veto")
    if where == "tracked":
        commit_files(folder, {})
        git(folder, "config", "core.hooksPath", ".githooks")
    elif where == "global":
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(shutil.copy(f"{tmp_path.home()}/.gitconfig", tmp_path / "config")))
        git(folder, "config", "--global", "core.hooksPath", str(hooks))
    elif where == "worktree":
        git(folder, "worktree", "add", "-q", str(folder := tmp_path / "linked"))
    for _ in range(2):
        Hooks(folder).install()
    assert git(folder, "status", "--porcelain") == ""
    assert where in ("default", "worktree") or len(list(hooks.iterdir())) == 2
    assert commit(folder, {NOTE: "- Fine\n"}).returncode == 0
    assert ran.read_text().split() == ["pre-commit", "commit-msg"]
    refused(commit(folder, {NOTE: fake_github_token()}))
    assert commit(folder, {NOTE: "- Fine again\n", "veto": ""}).returncode == 1


def test_a_hook_whose_gcontext_has_gone_says_so_and_lets_the_commit_through(vault, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/removed/it's python")
        Hooks(folder).install()
    done = commit(folder, {NOTE: "- Fine\n"})
    assert done.returncode == 0 and "gcontext hooks install" in done.stderr
    assert not Hooks(folder).are_installed()
    with open(folder / ".git/hooks/pre-commit", "a") as hook:
        hook.write("echo my own line >&2\n")
    Hooks(folder).install()
    assert commit(folder, {NOTE: "- Finer\n"}).stderr == "my own line\n"


def test_the_hook_runs_nothing_from_the_vault(hooked):
    planted = "open('ran', 'w')\n"
    assert commit(hooked, {"gcontext/__init__.py": planted, "json.py": planted}).returncode == 0
    assert not (hooked / "ran").exists()


def test_twenty_proposals_for_one_section_merge_with_plain_git(folder):
    write_files(folder, {NOTE: "# Kiln\n\n## Notes\n\n- First\n\n## Other\n"})  # adopted, so no .gitattributes
    vault = Vault.init(folder)
    Hooks(folder).install()
    proposals = [write(vault, "bot", f"Fact {number}", confidence=0.1).proposal_id for number in range(20)]
    for proposal in proposals:
        git(folder, "merge", "--no-edit", f"quarantine/{proposal}")
    facts = "".join(f"- Fact {number}\n" for number in range(20))
    assert (folder / NOTE).read_text() == f"# Kiln\n\n## Notes\n\n- First\n{facts}\n## Other\n"


def test_the_driver_joins_generated_indexes_and_marks_true_conflicts(vault, hooked, tmp_path):
    commit_files(hooked, {NOTE: "Prose\n"})
    git(tmp_path, "clone", "-q", str(hooked), "other")
    write(Vault(tmp_path / "other"), "far", "There", path="projects/far.md")
    write(vault, "near", "Here", path="projects/near.md")
    git(hooked, "pull", "--no-rebase", "--no-edit", str(tmp_path / "other"))
    index = (hooked / "projects/README.md").read_text()
    assert "far.md" in index and "near.md" in index and index.count("gcontext:end") == 1
    commit_files(hooked, {NOTE: "Ours\n"})
    commit_files(tmp_path / "other", {NOTE: "Theirs\n"})
    assert attempt(hooked, "pull", "--no-rebase", str(tmp_path / "other")).returncode == 1
    assert (hooked / NOTE).read_text() == "<<<<<<< ours\nOurs\n=======\nTheirs\n>>>>>>> theirs\n"
    assert commit(hooked, {NOTE: "Both\n"}).returncode == 0


def test_pre_receive_checks_every_pushed_commit(vault, folder, remote):
    good = write(vault, "bot", "Fine").commit
    git(folder, "push", "-q", "origin", "main")
    leak = commit_files(folder, {NOTE: fake_github_token()})
    broken = commit_files(folder, {NOTE: "- Cleaned\n", "gcontext.yaml": "format: 1\nteem: true\n"})
    said = refused(attempt(folder, "push", "origin", "main"))
    assert f"secret: {leak[:12]} {NOTE}" in said and f"settings: {broken[:12]} gcontext.yaml: line 2" in said
    refused(attempt(folder, "push", "origin", "main:refs/heads/side"))
    assert git(remote, "for-each-ref", "--format=%(objectname)") == good


def test_pre_receive_refuses_a_silent_revert_until_it_is_owned(vault, folder, remote):
    write(vault, "bot", "Acknowledged", path="inbox/Inbox.md")
    git(folder, "push", "-q", "origin", "main")
    git(folder, "checkout", "HEAD^", "inbox/Inbox.md")
    stale = commit_files(folder, {"mine.md": "- Mine\n"})
    assert f"silent-revert: {stale[:12]}" in refused(attempt(folder, "push", "origin", "main"))
    git(folder, "commit", "--allow-empty", "-m", f"Keep {stale[:12]}")
    git(folder, "push", "-q", "origin", "main")


def test_pre_receive_hands_the_updates_to_the_hosts_own_hook(folder, remote):
    own_hook(remote / "hooks/pre-receive", "cat > seen")
    run_cli(remote, "hooks", "install")
    head = commit_files(folder, {NOTE: "- Fine\n"})
    git(folder, "push", "-q", "origin", "main")
    assert (remote / "seen").read_text().endswith(f" {head} refs/heads/main\n")
