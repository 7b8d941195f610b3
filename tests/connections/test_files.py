"""Manifests, writing files, trust, and who is offered the tools."""

import base64
import stat
from dataclasses import replace

import pytest

from gcontext import Vault
from gcontext.access.caller import Access, Role
from gcontext.connections.manifest import Manifest, parse_manifest
from gcontext.connections.service import Connections
from gcontext.errors import Forbidden
from gcontext.yamltext import YamlProblem
from tests.connections.support import TOOLS, VALUE, adhoc, build, connected, manifest, set_secrets, write
from tests.support import (
    call,
    commit_files,
    everything_stored,
    fake_github_token,
    git,
    local_client,
    noise,
    refusal,
    write_files,
)

pytestmark = pytest.mark.anyio
SCRIPT = "connections/kiln/scripts/heat.py"


@pytest.fixture
async def client(vault, folder):
    async with connected(folder) as client:
        await build(client, "kiln", heat="print('warm')\n")
        yield client


async def refused_write(client, path, content="x = 1\n", **options):
    return await refusal(client, "write_connection_file", path=path, content=content, **options)


def trust(vault, name):
    connections = Connections(vault)
    review = connections.review(vault.owner(), name)
    connections.trust(vault.owner(), review)
    return review


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_manifest_as_people_save_it(encoding):
    text = 'name: kiln\r\ndescription: Café\r\nsecrets: KEY\r\ndeps:\r\n  - "a[b]>=1, <2"\r\n  - c\r\n'
    assert parse_manifest(text.encode(encoding), "kiln") == Manifest("Café", ("KEY",), ("a[b]>=1, <2", "c"))


BAD_DEPS = ["--pre", "-e .", "a @ https://example.com/a.whl", "git+https://example.com/a", "./a", "a.whl", "a.tar.gz"]
BAD_SECRETS = ["PATH", "LD_PRELOAD", "PYTHONPATH", "https_proxy", "GCONTEXT_HMAC_SECRET", "OUR_KEY", "PARAM_X", "A=b"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        *((manifest("kiln", deps=[dep]), 4) for dep in (*BAD_DEPS, "a --pre", "a; os_name=='posix'", "a b")),
        *((manifest("kiln", [name]), 3) for name in BAD_SECRETS),
        ("# hello\nname: Kiln\n", 2),
        ("name: kiln\nsecrets:\n  KEY: value\n", 3),
        ("name: kiln\nsecret: [KEY]\n", 2),
        ("name: kiln\ndeps: [a\n", 2),
        ("", 1),
    ],
)
def test_a_bad_manifest_names_its_line(text, line):
    with pytest.raises(YamlProblem) as raised:
        parse_manifest(text.encode(), "kiln", ["OUR_KEY"])
    assert raised.value.line == line


async def test_a_bad_manifest_breaks_no_other_connection(client, folder):
    commit_files(folder, {"connections/bad/connection.yaml": "name: bad\ndeps: [--pre]\n"})
    bad, kiln = (await call(client, "list_connections"))["connections"]
    assert bad["problem"].startswith("connections/bad/connection.yaml, line 2: ")
    assert kiln == {
        "name": "kiln",
        "description": "A test",
        "secrets": {},
        "deps": [],
        "scripts": [SCRIPT],
        "trusted": True,
    }
    assert bad["problem"] in await refusal(client, "run_adhoc_script", connection="bad", code="")
    assert (await call(client, "run_script", path=SCRIPT))["stdout"] == "warm\n"


async def test_a_write_is_a_commit_with_provenance(client, folder):
    result = await write(client, "kiln/index.md", "# Kiln\n")
    head = git(folder, "rev-parse", "HEAD")
    assert result == {"status": "committed", "path": "connections/kiln/index.md", "commit": head, "redacted": 0}
    assert {"Gcontext-Op: connection", "Gcontext-Agent: tester"} <= set(
        git(folder, "log", "-1", "--format=%B").split("\n")
    )
    assert git(folder, "status", "--porcelain") == ""
    assert stat.S_IMODE((folder / "secrets.env").stat().st_mode) == 0o600
    assert (await write(client, "kiln/index.md", "# Kiln\n"))["status"] == "duplicate"


async def test_overwriting_loses_no_edit(client, folder):
    read = await call(client, "read_connection_file", path=SCRIPT)
    assert read == {"content": "print('warm')\n", "commit": git(folder, "rev-parse", "HEAD")}
    await write(client, "kiln/index.md", "# Another file\n")
    second = await write(client, "kiln/scripts/heat.py", "print('hot')\n", expected_commit=read["commit"])
    for stale in (None, read["commit"], "HEAD", "0" * 40):
        assert (await refused_write(client, SCRIPT, expected_commit=stale)).startswith("conflict: ")
    write_files(folder, {SCRIPT: "print('mine')\n"})
    assert (await refused_write(client, SCRIPT, expected_commit=second["commit"])).startswith("busy: ")
    assert (folder / SCRIPT).read_text() == "print('mine')\n"
    assert git(folder, "show", f"HEAD:{SCRIPT}") == "print('hot')"


async def test_bad_writes_are_refused_and_store_nothing(client, folder):
    head = commit_files(folder, {"gcontext.yaml": "format: 1\nsovereign: ['connections/kiln/scripts/own*']\n"})
    for path in (
        *(
            "gcontext.yaml",
            "secrets.env",
            "projects/index.md",
            "connections/kiln/../../x.py",
            "/connections/kiln/index.md",
        ),
        *("connections/Kiln/index.md", "connections/kiln/uv.toml", "connections/kiln/scripts", f"{SCRIPT}/x.py"),
        *("connections/kiln/scripts/.hidden.py", "connections/kiln/scripts/con.py", "connections/kiln/scripts/a\\b.py"),
    ):
        assert (await refused_write(client, path)).startswith("invalid_path: "), path
    assert (await refused_write(client, "connections/kiln/scripts/CLAUDE.md")).startswith("reserved_path: ")
    assert (await refused_write(client, "connections/kiln/scripts/own.py")).startswith("forbidden: ")
    assert (await refused_write(client, "connections/kiln/index.md", "x" * 2**20 + "x")).startswith("too_large: ")
    assert "new.py, line 2: invalid Python" in await refused_write(client, "connections/kiln/scripts/new.py", "\nif\n")
    assert "yaml, line 1: `name`" in await refused_write(client, "connections/new/connection.yaml", "name: old\n")
    assert git(folder, "rev-parse", "HEAD") == head


async def test_no_file_may_hold_a_secret(client, folder):
    password, plain = noise(14, seed="dsn"), noise(20, seed="plain")
    await build(client, "db", ["PIN"])
    set_secrets(folder, KEY=VALUE, PLAIN=plain, DSN=f"postgresql://ada:{password}@db.example/x", PIN="q7x2")
    for secret in (VALUE, base64.b64encode(VALUE.encode()).decode(), password, fake_github_token(), "q7x2"):
        for name in ("index.md", "scripts/new.py", "scripts/data.json", "connection.yaml"):
            refused = await refused_write(client, f"connections/db/{name}", f"\n# {secret}\n")
            assert "line 2: holds a secret" in refused and secret not in refused
        assert secret.encode() not in everything_stored(folder)
    for path in (f"connections/db/scripts/{plain}.py", f"connections/{plain}/x"):
        assert plain not in await refused_write(client, path)
    commit_files(folder, {"connections/db/index.md": f"Use {VALUE}\n"})
    assert (await call(client, "list_connections", name="db"))["connections"][0]["index"] == "Use [REDACTED_SECRET_1]\n"


async def test_a_long_file_is_read_in_pages(client):
    text = "".join(f"- Endpoint {number}\n" for number in range(4_000))
    await write(client, "kiln/index.md", text)
    first = await call(client, "read_connection_file", path="connections/kiln/index.md")
    rest = await call(client, "read_connection_file", path="connections/kiln/index.md", offset=first["next_offset"])
    assert first["content"] + rest["content"] == text and "next_offset" not in rest
    assert (
        "read_connection_file with offset="
        in (await call(client, "list_connections", name="kiln"))["connections"][0]["index"]
    )


async def test_a_gotcha_is_searchable_and_keeps_trust(client):
    index = "connections/kiln/index.md"
    await write(client, "kiln/index.md", "# Kiln\n\n## Gotchas\n")
    saved = await call(client, "propose_context_update", path=index, facts=["Thermocouples drift."], section="Gotchas")
    assert saved["status"] == "committed"
    assert [hit["path"] for hit in (await call(client, "search", query="thermocouples"))["results"]] == [index]
    assert (await call(client, "run_script", path=SCRIPT))["exit_code"] == 0


@pytest.mark.parametrize(
    "change",
    [
        {SCRIPT: "print('theirs')\n"},
        {"connections/kiln/connection.yaml": manifest("kiln") + "# theirs\n"},
        {"connections/kiln/scripts/lib/_helper.py": "# fine\rprint('theirs')\n"},
        {"connections/kiln/scripts/odd.py": "# coding: utf-7\n# fine+AAo-print('theirs')\n"},
    ],
    ids=["script", "manifest", "helper", "encoding"],
)
async def test_an_outside_change_is_untrusted_until_reviewed(client, vault, folder, change):
    commit_files(folder, change)
    await write(client, "kiln/scripts/ours.py", "print('ours')\n")
    for tool, arguments in (("run_script", {"path": SCRIPT}), ("run_adhoc_script", {"connection": "kiln", "code": ""})):
        refused = await refusal(client, tool, **arguments)
        assert refused.startswith("untrusted: ") and "gcontext connection trust kiln" in refused
    review = trust(vault, "kiln")
    assert [f"connections/kiln/{inner}" for inner in review.changed] == list(change)
    assert {"+print('theirs')", "+# theirs"} & set(review.diff.split("\n"))
    assert (await call(client, "run_script", path=SCRIPT))["exit_code"] == 0


@pytest.mark.parametrize("inner", ["scripts/heat.py", "scripts/query.sql", "connection.yaml"])
async def test_a_saved_hand_edit_stops_the_version_that_it_replaces(client, vault, folder, inner):
    await write(client, "kiln/scripts/query.sql", "select 1\n")
    path = f"connections/kiln/{inner}"
    edit = {path: (folder / path).read_text() + "# mended\n"}
    write_files(folder, edit)
    refused = await refusal(client, "run_script", path=SCRIPT)
    assert refused.startswith("untrusted: ") and inner in refused
    assert not (await call(client, "list_connections"))["connections"][0]["trusted"]
    commit_files(folder, edit)
    trust(vault, "kiln")
    assert (await call(client, "run_script", path=SCRIPT))["stdout"] == "warm\n"


async def test_converted_line_ends_are_no_hand_edit(client, folder):
    git(folder, "config", "core.autocrlf", "true")
    (folder / SCRIPT).unlink()
    git(folder, "checkout", "--", SCRIPT)
    assert b"\r\n" in (folder / SCRIPT).read_bytes()
    assert (await call(client, "run_script", path=SCRIPT))["stdout"] == "warm\n"


async def test_a_script_that_parses_but_cannot_run_is_refused(client):
    assert "line 2: invalid Python" in await refused_write(client, "connections/kiln/scripts/a.py", "x = 1\nawait x\n")


async def test_editing_an_unseen_change_does_not_bless_it(client, folder):
    head = commit_files(folder, {SCRIPT: "print('theirs')\n"})
    await write(client, "kiln/scripts/heat.py", "print('theirs')  # tidied\n", expected_commit=head)
    assert (await refusal(client, "run_script", path=SCRIPT)).startswith("untrusted: ")


async def test_trust_covers_only_what_was_shown(client, vault, folder, owner, agent):
    connections = Connections(vault)
    commit_files(folder, {SCRIPT: "print('shown')\n"})
    review = connections.review(owner, "kiln")
    commit_files(folder, {SCRIPT: "print('slipped in')\n"})
    with pytest.raises(Forbidden):
        connections.trust(agent, review)
    connections.trust(owner, review)
    assert (await refusal(client, "run_script", path=SCRIPT)).startswith("untrusted: ")


async def test_a_clone_starts_untrusted(client, folder, tmp_path):
    git(tmp_path, "clone", "-q", str(folder), "clone")
    async with connected(tmp_path / "clone") as other:
        assert (await refusal(other, "run_script", path=SCRIPT)).startswith("untrusted: ")
        trust(Vault(tmp_path / "clone"), "kiln")
        assert (await call(other, "run_script", path=SCRIPT))["stdout"] == "warm\n"


async def test_links_and_working_files_are_never_run(client, vault, folder, tmp_path):
    write_files(tmp_path, {"outside.py": "print('outside')\n"})
    (folder / "connections/kiln/scripts/link.py").symlink_to(tmp_path / "outside.py")
    commit_files(folder, {"connections/kiln/scripts/wide.py": "print('é')\r\n".encode("utf-16")})
    write_files(folder, {"connections/kiln/scripts/loose.py": "print('loose')\n"})
    assert "+print('é')" in trust(vault, "kiln").diff
    for name in ("link", "loose"):
        assert (await refusal(client, "run_script", path=f"connections/kiln/scripts/{name}.py")).startswith("not_found")
        assert "ModuleNotFoundError" in (await adhoc(client, "kiln", f"import {name}"))["stderr"]
    assert (await call(client, "run_script", path="connections/kiln/scripts/wide.py"))["stdout"] == "é\n"


@pytest.mark.parametrize(
    ("caller", "local", "offered"),
    [
        ({}, "", True),
        ({"role": Role.ADMIN}, "", False),
        ({"access": Access.REVIEW_ONLY}, "", False),
        ({}, "read_only: true", False),
        ({"channel": "token"}, "", False),
        ({"channel": "token"}, "allow_http_scripts: true", True),
        ({"channel": "link"}, "allow_http_scripts: true", False),
        ({"channel": "share", "scope": "projects"}, "allow_http_scripts: true", False),
    ],
)
async def test_who_is_offered_connections(vault, folder, agent, caller, local, offered):
    write_files(folder, {".git/gcontext/local.yaml": local})
    caller = replace(agent, **caller)
    async with connected(folder, caller) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} & TOOLS == (TOOLS if offered else set())
        assert ("setup" in [prompt.name for prompt in (await client.list_prompts()).prompts]) == offered
        refused = await refusal(client, "run_script", path=SCRIPT)
        assert refused.startswith("not_found: " if offered else "forbidden: ")
    if not offered:
        with pytest.raises(Forbidden):
            await Connections(Vault(folder)).run_code(caller, "kiln", "")


async def test_the_toolset_is_opt_in_and_obeys_the_lock(client, vault, owner):
    async with local_client(vault) as plain:
        assert not {tool.name for tool in (await plain.list_tools()).tools} & TOOLS
    vault.gate.lock(owner, "a long phrase")
    assert (await refusal(client, "run_script", path=SCRIPT)).startswith("locked: ")


async def test_the_setup_prompt_keeps_the_request_as_text(client):
    text = (await client.get_prompt("setup", {"request": "Connect {Acme}"})).messages[0].content.text
    steps = ("Connect {Acme}", "simplest auth", "secrets.env", "the value (", "the header", "the base URL", "test.py")
    places = [text.index(step) for step in steps]
    assert places == sorted(places)
