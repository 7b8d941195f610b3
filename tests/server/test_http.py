"""One real server, and what it answers at the door."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import httpx2
import pytest

from gcontext import Access, Role, Vault
from tests.support import cli_json, eventually, http_server, run_cli

LOCAL = "public_url: https://memory.example.com\nallowed_hosts: [vault.internal]\nrate_limit: {token: 30, share: 3}\n"
INTEROP = Path(__file__).parents[1] / "interop"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    vault = Vault.init(tmp_path_factory.mktemp("served") / "vault")
    (vault.repository.state_dir / "local.yaml").write_text(LOCAL)
    return vault


@pytest.fixture
def folder(vault):
    return vault.repository.folder


@pytest.fixture(scope="module")
def server(vault):
    with http_server(vault.repository.folder, command=("--verbose", "serve")) as server:
        yield server


@pytest.fixture(scope="module")
def http(server):
    with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        yield client


def post(http, token=None, route="/mcp", tool="get_master_map", arguments=None, **headers):
    headers |= {"Accept": "application/json, text/event-stream"} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments or {}},
    }
    return http.post(route, json=message, headers=headers)


def test_bad_tokens_all_get_401(http, vault, owner, tmp_path):
    good, revoked = vault.tokens.create(owner, "good").token, vault.tokens.create(owner, "revoked")
    assert post(http, good).status_code == post(http, revoked.token).status_code == 200
    vault.tokens.revoke(owner, revoked.record.id)
    other = Vault.init(tmp_path / "other")
    bad = [
        *(None, "gctx_", good[:-1], good[:60], good + "A", revoked.token),
        *(good[:at] + ("A" if good[at] != "A" else "B") + good[at + 1 :] for at in (10, 50, len(good) - 1)),
        vault.tokens.create(owner, "expired", days=1e-9).token,
        other.tokens.create(other.owner(), "other").token,
        vault.keyring.sign("another purpose", vault.keyring.verify("api", good), time.time() + 600),
    ]
    replies = [post(http, token) for token in bad]
    assert {(reply.status_code, reply.text) for reply in replies} == {(401, replies[0].text)}


def test_a_link_works_in_a_url_and_a_full_token_never_does(http, server, vault, folder, owner):
    link, full = cli_json(folder, "token", "create", "chat", "--link"), vault.tokens.create(owner, "full").token
    assert link["url"] == f"https://memory.example.com/api/mcp/k/{link['token']}"
    saved = post(http, route=f"/api/mcp/k/{link['token']}", tool="remember", arguments={"fact": "Marzipan matters."})
    assert saved.json()["result"]["structuredContent"]["reason"] == "review_only"
    assert post(http, route=f"/api/mcp/k/{full}").status_code == 401
    audit = vault.audit.path.read_text()
    assert not [text for text in (link["token"][5:], full[5:], "Marzipan") if text in audit + server.log]
    [line] = [line for line in map(json.loads, audit.splitlines()) if line["caller"] == link["id"]]
    assert line.keys() >= {"time", "duration_ms"} and (line["tool"], line["outcome"], len(line["payload_sha256"])) == (
        "remember",
        "ok",
        64,
    )


def test_each_link_has_its_own_rate_and_guests_are_not_agent_activity(http, vault, folder, owner):
    busy, other = (vault.share(owner, "projects") for _ in range(2))
    replies = [post(http, route=busy.mcp_url("")) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 61
    assert "forbidden" in post(http, route=other.mcp_url(""), tool="ctx_open").text
    own = vault.tokens.create(owner, "counted", role=Role.MEMBER, access=Access.READ_ONLY)
    served = post(http, own.token).json()["result"]["content"][0]["text"]
    eventually(lambda: own.record.id in vault.usage.read())
    [listed] = [item for item in cli_json(folder, "token", "list") if item["id"] == own.record.id]
    assert (listed["calls"], listed["tokens_served"]) == (1, -(-len(served) // 4)) and listed["last_used"]
    assert busy.record.id in vault.usage.read() and busy.record.id not in vault.usage.agents()


@pytest.mark.parametrize("route", ["/mcp", "/health", "/", "/share/x", "/api/capture", "/nothing"])
def test_every_route_checks_host_and_origin(http, route):
    assert http.post(route, headers={"Host": "rebound.example.net"}).status_code == 421
    assert http.post(route, headers={"Origin": "https://elsewhere.example.net"}).status_code == 403


def test_named_hosts_are_served_and_large_bodies_refused(http, vault, owner):
    token = vault.tokens.create(owner, "large").token
    assert post(http, token, Host="memory.example.com", Origin="https://memory.example.com").status_code == 200
    assert post(http, token, Host="vault.internal:8080").status_code == 200
    for route, megabytes in (("/mcp", 25), ("/api/capture", 5)):
        for body in (b" " * (megabytes << 20), iter([b" " * (1 << 20)] * megabytes)):
            assert http.post(route, content=body, headers={"Authorization": f"Bearer {token}"}).status_code == 413


def test_a_locked_vault_answers_423_until_it_is_unlocked(http, vault, folder, owner, agent):
    token = vault.tokens.create(owner, "locked out").token
    assert '"locked": true' in run_cli(folder, "lock", "--json", stdin="open sesame\n").stdout
    assert (post(http, token).status_code, http.get("/health").status_code) == (423, 200)
    assert "locked" in run_cli(folder, "read", "SOUL.md", expect=1).stderr
    assert "not the passphrase" in run_cli(folder, "unlock", stdin="guess\n", expect=1).stderr
    run_cli(folder, "unlock", stdin="open sesame\r\n")
    assert post(http, token).status_code == 200


needs_node = pytest.mark.skipif(
    not (shutil.which("node") and (INTEROP / "node_modules").is_dir()), reason="needs `npm ci` in tests/interop"
)


@needs_node
def test_the_typescript_sdk_client(server, vault, owner):
    token = vault.tokens.create(owner, "typescript").token
    done = subprocess.run(
        ["node", INTEROP / "client.mjs", f"{server.url}/mcp"], input=token, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"status": "committed", "hit": "projects/typescript.md", "title": "typescript"}


@needs_node
@pytest.mark.parametrize(
    "scenario",
    ["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"],
)
def test_conformance(server, vault, owner, scenario, tmp_path):
    url = vault.tokens.create(owner, scenario, link=True).mcp_url(server.url)
    command = [INTEROP / "node_modules/.bin/conformance", "server", "--url", url, "--scenario", scenario]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0 and " 0 failed" in done.stdout, done.stdout + done.stderr
