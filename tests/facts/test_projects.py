import codecs
import json
import subprocess
from dataclasses import replace

import httpx2
import pytest

from gcontext import Vault
from gcontext.access.caller import Role
from gcontext.errors import Conflict, Forbidden, InvalidArgument, NotFound
from gcontext.git.addresses import canonical, ssh_aliases
from gcontext.vault.projects import named_project, project_folder
from tests.in_process import cli_json, run_cli
from tests.support import call, commit_files, everything_stored, fake_github_token, git, http_client, http_server


def code_repository(folder, remote=None, files=None):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    commit_files(folder, files or {"src/main.py": f"print({folder.name!r})\n"})
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def found(folder, working_dir):
    caller = Vault(folder, working_dir=working_dir).agent()
    return caller.project, caller.checkout


@pytest.mark.parametrize(
    ("name", "spellings"),
    {
        "example.com/acme/api": [
            "https://example.com/acme/api",
            "HTTPS://pat:p@ss@www.Example.com:443/Acme/API.git/",
            "git@example.com:acme/api.git",
            "example.com:/acme/api",
            "ssh://git@ssh.example.com:443/acme/api.git",
            "git+ssh://git@example.com/acme/api",
            "git://example.com//acme/%61pi.git",
            "https://example.com/scm/acme/api.git",
        ],
        "dev.azure.com/acme/shop/api": [
            "https://acme@dev.azure.com/acme/shop/_git/api",
            "git@ssh.dev.azure.com:v3/acme/shop/api",
            "https://acme.visualstudio.com/DefaultCollection/shop/_git/api",
        ],
        "/srv/Git/api": ["/srv/Git/api.git", "file:///srv/Git/api.git/", "/srv/Git/api/.git"],
    }.items(),
)
def test_every_spelling_of_an_address_is_the_same(name, spellings):
    assert {canonical(spelling) for spelling in [name, *spellings]} == {name}


def test_an_ssh_alias_stands_for_its_host(tmp_path):
    (tmp_path / "config").write_text("Host work other\n  HostName=example.com\nHost *\n  User git\n")
    assert canonical("git@work:acme/api.git", ssh_aliases(tmp_path / "config")) == "example.com/acme/api"


def test_clones_worktrees_and_subfolders_find_their_project(vault, owner, folder, tmp_path):
    token = fake_github_token()
    api = code_repository(tmp_path / "api", f"https://pat:{token}@example.com/acme/api.git")
    vault.projects.add(owner, "api", api / "src")
    assert token.encode() not in everything_stored(folder)
    assert git(folder, "status", "--porcelain") == ""

    git(tmp_path, "clone", "-q", "api", "copy")
    git(api, "worktree", "add", "-q", "../tree")
    fork = code_repository(tmp_path / "fork", "git@example.com:pat/api.git")
    git(fork, "remote", "add", "upstream", "git@example.com:Acme/api.git")
    for root in (api, fork, tmp_path / "copy", tmp_path / "tree"):
        assert found(folder, root / "src") == ("api", root)

    git(tmp_path / "copy", "remote", "set-url", "origin", "git@example.com:acme/made-from-api.git")
    assert found(folder, tmp_path / "copy") == (None, tmp_path / "copy")
    assert found(folder, tmp_path) == found(folder, folder) == found(folder, None) == (None, None)


def test_without_a_remote_it_goes_by_its_first_commit(vault, owner, folder, tmp_path):
    tool, other = code_repository(tmp_path / "tool"), code_repository(tmp_path / "other")
    vault.projects.add(owner, "2024", tool)
    git(tmp_path, "clone", "-q", "tool", "copy")
    git(tool, "remote", "add", "origin", "git@example.com:acme/tool.git")
    assert [found(folder, root)[0] for root in (tool, tmp_path / "copy", other)] == ["2024", "2024", None]


@pytest.mark.parametrize(
    "settings", [codecs.BOM_UTF8 + b"# ours\r\nformat: 1\r\nteam: true", "format: 1\nteam: true\n".encode("utf-16")]
)
def test_adding_and_removing_leave_the_other_settings_alone(vault, owner, folder, tmp_path, settings):
    commit_files(folder, {"gcontext.yaml": settings})
    api = code_repository(tmp_path / "api", "git@example.com:acme/api.git")
    vault.projects.add(owner, "api", api)
    tip = git(folder, "rev-parse", "HEAD")
    vault.projects.add(owner, "API", api)
    assert git(folder, "rev-parse", "HEAD") == tip
    with pytest.raises(Conflict, match="tied to api"):
        vault.projects.add(owner, "web", api)
    vault.projects.remove(owner, "Api")
    assert (folder / "gcontext.yaml").read_bytes().rstrip() == settings.rstrip()
    assert (folder / "projects/api").is_dir()
    assert found(folder, api) == (None, api)


def test_what_cannot_be_tied_is_refused(vault, owner, agent, tmp_path):
    api = code_repository(tmp_path / "api")
    for name in ("", "../x", "a/b", ".git", "x" * 65, "a: b"):
        with pytest.raises(InvalidArgument, match="name"):
            vault.projects.add(owner, name, api)
    with pytest.raises(InvalidArgument, match="not in a git repository"):
        vault.projects.add(owner, "api", tmp_path)
    with pytest.raises(Forbidden):
        vault.projects.add(agent, "api", api)


def test_a_closed_project_is_no_project(vault, owner, folder, tmp_path):
    commit_files(folder, {"gcontext.yaml": "{format: 1, folders: {projects/pay: {read: owner}}}"})
    vault.projects.add(owner, "pay", code_repository(tmp_path / "pay"))
    admin = replace(owner, role=Role.ADMIN, project="pay")
    assert project_folder(vault.store.view(replace(owner, project="pay"))) == "projects/pay"
    assert project_folder(vault.store.view(admin)) is None
    assert vault.projects.list(admin) == []
    with pytest.raises(NotFound):
        named_project(vault.store.view(admin), "pay")


def test_the_commands(vault, folder, tmp_path):
    api = code_repository(tmp_path / "api", "git@example.com:acme/api.git")
    assert "projects/api/" in run_cli(folder, "project", "add", "api", cwd=api).stdout
    (listed,) = cli_json(folder, "project", "list", cwd=api / "src")
    assert (listed["remotes"], listed["current"]) == (["example.com/acme/api"], True)
    assert "no project is called web" in run_cli(folder, "serve", "--stdio", "--project", "web", expect=1).stderr


@pytest.mark.anyio
async def test_an_http_client_names_its_project(vault, owner, folder, tmp_path):
    vault.projects.add(owner, "api", code_repository(tmp_path / "api", "git@example.com:acme/api.git"))
    token = vault.tokens.create(owner, "remote").token
    with http_server(folder) as server:
        async with http_client(f"{server.url}/mcp?project=API", token) as client:
            assert (await call(client, "remember", fact="It listens on 8080."))["path"] == "projects/api/Notes.md"

        def chart(project):
            headers = {"Authorization": f"Bearer {token}", "Accept": "application/json", "Gcontext-Project": project}
            asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_master_map"}}
            return httpx2.post(f"{server.url}/mcp", json=asked, headers=headers, trust_env=False, timeout=60)

        assert "listens on 8080" in chart("https://example.com/acme/api").text
        assert "listens on 8080" not in chart("").text
        assert (chart("web").status_code, "no project is called web" in chart("web").text) == (400, True)


def test_the_hook_leads_with_the_project_and_the_person(vault, owner, folder, tmp_path):
    api = code_repository(tmp_path / "api")
    vault.projects.add(owner, "api", api)
    both = Vault(folder, working_dir=api, personal=tmp_path / "mine")
    both.record_lesson(both.agent(), "Migrate first.")
    both.remember(both.agent(), "I prefer tabs.", scope="personal")
    run_cli(folder, "connect", "claude-code", "--write", "--scope", "project", "--personal", tmp_path / "mine", cwd=api)
    hook = json.loads((api / ".claude/settings.local.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]
    told = json.dumps({"cwd": str(api / "src")})
    said = subprocess.run(hook["command"], shell=True, input=told, capture_output=True, text=True).stdout
    assert said.index("Migrate first.") < said.index("I prefer tabs.") < said.index("# Vault map")
