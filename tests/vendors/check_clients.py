"""The makers' own programs, with no account. Run by .ci/vendors, which cuts them off from the network."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from gcontext.clients import claude_hooks
from tests.console.support import running_console, shown
from tests.server.oauth_support import query
from tests.support import commit_files, eventually, git, noise, run_cli, sealed_environment, write_files

MODULES = Path(__file__).parent / "node_modules"
PROGRAMS = {
    "claude-code": next(MODULES.glob("@anthropic-ai/claude-code-*/claude"), "claude is not installed"),
    "codex": MODULES / ".bin/codex",
    "gemini": MODULES / ".bin/gemini",
}
SECRETS = {"SSH_AUTH_SOCK": "/nonexistent/agent", "GITHUB_TOKEN": noise(24), "UNRELATED_SECRET": noise(25)}
# Stands before git on PATH, and notes the environment of any stdio server that runs it.
SPY = """#!/bin/sh
if grep -qa -- --stdio /proc/$PPID/cmdline; then env >"{seen}.$$"; mv "{seen}.$$" "{seen}"; fi
exec {git} "$@"
"""


class Model(BaseHTTPRequestHandler):
    """Keeps each request, and refuses it so that the turn ends."""

    def do_POST(self):
        self.server.turns.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_error(400)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.turns, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def first_tools(model, said):
    """Each client nests or prefixes the names in its own way."""
    assert model.turns, said
    return set(re.findall(r'"name": "(?:mcp_+gcontext_+)?(\w+)"', json.dumps(model.turns[0]["tools"])))


class Machine:
    """A person's home, shell and code repository."""

    def __init__(self, root, vault_folder):
        self.vault_folder, self.project, self.seen = vault_folder, root / "project", root / "seen"
        self.home = root / "home"
        write_files(root, {"bin/git": SPY.format(seen=self.seen, git=shutil.which("git"))})
        (root / "bin/git").chmod(0o755)
        git(root, "init", "-q", "project")
        self.env = sealed_environment(self.home) | SECRETS | {"PATH": f"{root / 'bin'}:{os.environ['PATH']}"}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "BROWSER": "true", "TMPDIR": str(root)}

    def connect(self, client, *options):
        return run_cli(self.vault_folder, "connect", client, "--write", *options, env=self.env, cwd=self.project).stdout

    def start(self, client, *arguments):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = ["timeout", "180", PROGRAMS[client], *arguments]
        return subprocess.Popen(command, env=self.env, cwd=self.project, text=True, **streams)

    def run(self, client, *arguments):
        return self.start(client, *arguments).communicate()[0]

    def check_connected(self, client):
        """Both exit 0 either way."""
        said = self.run(client, "mcp", "list")
        assert re.search(r"gcontext.* Connected", said), said

    def passed_on(self):
        lines = eventually(lambda: self.seen.exists() and self.seen.read_text(), 10).splitlines()
        return {name for name, value in SECRETS.items() if f"{name}={value}" in lines}

    def codex_turn(self, model):
        provider = f'{{name="stand-in", base_url="{model.url}/v1", wire_api="responses"}}'
        settings = "-c", f"model_providers.local={provider}", "-c", "model_provider=local", "-m", "stand-in"
        said = self.run("codex", "exec", *settings, "What do we know?")
        return first_tools(model, said)


@pytest.fixture
def machine(vault, folder, tmp_path):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run .ci/vendors: these programs call home"
    return Machine(tmp_path, folder)


@pytest.mark.parametrize("moved", [False, True])
def test_claude_code_connects_over_stdio(machine, tmp_path, moved):
    machine.env |= {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")} if moved else {}
    trusted = {"projects": {str(machine.project): {"hasTrustDialogAccepted": True}}}
    write_files(tmp_path / "moved" if moved else machine.home, {".claude.json": json.dumps(trusted)})
    machine.connect("claude-code")
    machine.check_connected("claude-code")
    assert machine.passed_on() == SECRETS.keys()


@pytest.mark.parametrize("moved", [False, True])
def test_geminis_first_turn_has_the_tools(machine, model, tmp_path, moved):
    """Not by `gemini mcp list`, which gives up after 5 s and so would time the machine."""
    machine.env |= {"GEMINI_CLI_HOME": str(tmp_path / "moved")} if moved else {}
    machine.env |= {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "none"}
    by_key = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    write_files(tmp_path / "moved" if moved else machine.home, {".gemini/settings.json": json.dumps(by_key)})
    machine.connect("gemini")
    # With nobody to ask, it leaves out the tools of a server that isn't allowed.
    said = machine.run("gemini", "--allowed-mcp-server-names", "gcontext", "-m", "stand-in", "-p", "What do we know?")
    assert "get_master_map" in first_tools(model, said)
    assert machine.passed_on() == {"SSH_AUTH_SOCK", "GITHUB_TOKEN"}


@pytest.mark.parametrize("client", ["claude-code", "gemini"])
def test_it_connects_over_http(machine, vault, client):
    with running_console(vault) as console:
        machine.env["GCONTEXT_LISTEN"] = console.url
        machine.connect(client, "--http")
        machine.check_connected(client)


@pytest.mark.parametrize("as_on_windows", [False, True])
def test_claude_codes_first_turn_has_the_map(machine, model, folder, monkeypatch, as_on_windows):
    commit_files(folder, {"quokkas/Diet.md": "# Diet\n\n- They eat leaves.\n"})
    machine.connect("claude-code")
    if as_on_windows:
        monkeypatch.setattr(claude_hooks, "is_windows", lambda: True)
        assert claude_hooks.install(machine.home / ".claude/settings.json", folder)
    machine.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "none"}
    said = machine.run("claude-code", "-p", "What do we know?")
    assert "quokkas" in json.dumps(model.turns), said


def test_codex_waits_for_the_tools_and_passes_on_what_sync_needs(machine, model):
    machine.connect("codex")
    assert "get_master_map" in machine.codex_turn(model)
    assert machine.passed_on() == {"SSH_AUTH_SOCK", "GITHUB_TOKEN"}


def test_codex_still_starts_once_the_vault_is_gone(machine, model, folder):
    machine.connect("codex")
    shutil.rmtree(folder)
    assert "get_master_map" not in machine.codex_turn(model)


def test_codex_signs_in_by_oauth(machine, model, vault):
    with running_console(vault) as console:
        machine.env["GCONTEXT_LISTEN"] = console.url
        machine.connect("codex")  # so that this one has a stdio entry to replace
        machine.connect("codex", "--oauth")
        person = console.person()
        # Otherwise it names a metadata document on the internet.
        with machine.start("codex", "mcp", "login", "gcontext", "--oauth-client-registration", "dcr") as login:
            address = next(found[0] for line in login.stdout if (found := re.search(r"http\S+/authorize\S+", line)))
            asked = person.get(address)
            assert asked.status_code == 302, (address, shown(asked, "problem"))
            answer = person.submit("/consent", decision="allow", access="read-only", **query(asked))
            person.get(answer.headers["location"])
            assert login.wait() == 0, login.stdout.read()
        tools = machine.codex_turn(model)
    assert "get_master_map" in tools and "propose_context_update" not in tools
