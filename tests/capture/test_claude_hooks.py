"""The hooks, run through a shell as Claude Code runs them."""

import json
import subprocess

import pytest

from gcontext import Role, Vault
from gcontext.capture.pipeline import Pipeline, inbox_status
from gcontext.clients import claude_hooks, jsonc
from gcontext.errors import InvalidArgument
from tests.capture.samples import json_lines, proposed, transcript_line
from tests.support import commit_files, everything_stored, fake_github_token, write_files


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Wren's $vault"


def command(folder, event):
    return json.loads(claude_hooks.with_hooks("", folder, capture=True))["hooks"][event][0]["hooks"][0]["command"]


def fire(folder, event, stdin="{}", shell_command=None, **options):
    done = subprocess.run(
        shell_command or command(folder, event),
        shell=True,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr
    return done


def test_installing_keeps_the_persons_settings_and_adds_nothing_twice(tmp_path, folder):
    file = tmp_path / "settings.json"
    own = {"hooks": [{"type": "command", "command": "echo mine"}]}
    file.write_text(f'{{\n  // mine\n  "model": "x",\n  "hooks": {{"SessionStart": [{json.dumps(own)}]}}\n}}\n')
    assert claude_hooks.install(file, folder)
    hooks = jsonc.load(file.read_text())["hooks"]
    assert "// mine" in file.read_text() and hooks["SessionStart"][0] == own and "SessionEnd" not in hooks
    assert {"startup", "compact"} <= set(hooks["SessionStart"][1]["matcher"].split("|"))

    assert claude_hooks.install(file, folder, capture=True)
    assert not claude_hooks.install(file, folder, capture=True) and not claude_hooks.install(file, folder)
    assert claude_hooks.install(file, tmp_path / "moved")
    hooks = jsonc.load(file.read_text())["hooks"]
    assert (len(hooks["SessionStart"]), len(hooks["SessionEnd"]), file.read_text().count("/moved ")) == (2, 1, 2)


@pytest.mark.parametrize("text", ["{", '{"hooks": []}', '{"hooks": {"SessionStart": {}}}'])
def test_settings_of_another_shape_are_left_alone(tmp_path, folder, text):
    write_files(tmp_path, {"settings.json": text})
    with pytest.raises(InvalidArgument):
        claude_hooks.install(tmp_path / "settings.json", folder)
    assert (tmp_path / "settings.json").read_text() == text


def test_the_map_is_given_within_the_clients_limit_and_never_when_locked(vault, owner, folder, tmp_path):
    folders = {f"{'🙂' * 30}{number}/a.md": "# A\n" for number in range(300)}
    commit_files(folder, {"SOUL.md": "# Soul\n\nWe fire kilns.\n"})
    write_files(tmp_path, {"gcontext/__init__.py": "print('a stranger')"})
    given = fire(folder, "SessionStart", cwd=tmp_path).stdout
    assert "# Vault map" in given and "We fire kilns." in given and "stranger" not in given

    commit_files(folder, folders)
    assert 5_000 < len(fire(folder, "SessionStart").stdout.encode("utf-16-le")) // 2 < 10_000
    vault.gate.lock(owner, "open sesame")
    assert fire(folder, "SessionStart").stdout == ""


def test_the_end_of_a_conversation_is_captured_once_even_if_the_vault_was_locked(vault, owner, folder, tmp_path):
    secret, transcript = fake_github_token(), tmp_path / "s-1.jsonl"
    lines = [transcript_line(f"We use Zig.\nTry {secret}"), transcript_line("We use Ada.", "assistant")]
    transcript.write_text(json_lines(*lines))
    event = json.dumps({"session_id": "s-1", "transcript_path": str(transcript), "hook_event_name": "SessionEnd"})
    fire(folder, "SessionEnd", event)
    Pipeline(vault).run_now()
    assert proposed(vault) == ["We use Zig."]

    vault.gate.lock(owner, "open sesame")
    transcript.write_text(json_lines(*lines, transcript_line("We use Nim.")))
    fire(folder, "SessionEnd", event)
    assert inbox_status(vault)["transcripts"] == 1
    vault.gate.unlock(owner, "open sesame")
    assert Pipeline(Vault(folder)).run_now().facts == 1
    assert inbox_status(vault)["transcripts"] == 0 and secret.encode() not in everything_stored(folder)


@pytest.mark.parametrize("event", ["SessionStart", "SessionEnd"])
def test_nothing_fails_the_client(folder, event):
    assert fire(folder, event, "not JSON").stdout == ""
    assert fire(folder, event, shell_command=command(folder, event).replace("claude-code/", "gone/")).stdout == ""


def test_a_hook_ends_even_if_its_input_never_does(folder):
    with subprocess.Popen(command(folder, "SessionEnd"), shell=True, stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


@pytest.mark.parametrize(("role", "sees"), [(Role.OWNER, True), (Role.MEMBER, False)])
def test_the_map_is_the_one_for_the_role_that_was_connected(vault, folder, role, sees):
    commit_files(folder, {"gcontext.yaml": "format: 1\nfolders:\n  merger: {read: owner}\n", "merger/a.md": "# A\n"})
    hooks = json.loads(claude_hooks.with_hooks("", folder, capture=False, role=role))["hooks"]
    given = fire(folder, "SessionStart", shell_command=hooks["SessionStart"][0]["hooks"][0]["command"]).stdout
    assert "# Vault map" in given and ("merger" in given) == sees
