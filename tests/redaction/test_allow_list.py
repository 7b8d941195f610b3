import pytest

from gcontext import Role, Vault
from gcontext.errors import Forbidden, InvalidArgument, NotFound
from gcontext.ledger import Ledger
from tests.ledger.helpers import new_context
from tests.support import cli_json, everything_stored, fake_github_token, git, run_cli, write_files

NOTE = "# Wifi\n\n- Guests see the hint password: blue4door\n"


def test_a_note_that_was_kept_out_gets_in_once_its_match_is_allowed(folder, tmp_path):
    write_files(folder, {"ops/wifi.md": NOTE})
    assert "gcontext allow" in run_cli(folder, "init").stderr
    vault = Vault(folder)
    git(folder, "add", "ops/wifi.md")
    git(folder, "commit", "-m", "Add the wifi note", check=False)
    assert git(folder, "ls-tree", "HEAD", "ops") == ""

    allowed = cli_json(folder, "allow", "ops/wifi.md:3")["id"]
    assert "blue4door" not in git(folder, "show", "HEAD")
    git(folder, "commit", "-m", "Add the wifi note")
    assert vault.read(vault.agent(), "ops/wifi.md") == NOTE
    run_cli(folder, "verify")

    git(tmp_path, "clone", "-q", str(folder), "clone")
    clone = Vault(tmp_path / "clone")
    assert clone.read(clone.agent(), "ops/wifi.md") == NOTE

    assert [row["id"] for row in cli_json(folder, "allow", "--list")["allowed"]] == [allowed]
    vault.allow_list.remove(vault.owner(), allowed)
    assert "blue4door" not in vault.read(vault.agent(), "ops/wifi.md")


def test_an_allowed_match_lets_nothing_else_through(vault, folder, owner, agent):
    ledger = Ledger.open(folder)
    vault.allow_list.add(owner, "token: blue4door")
    secret = fake_github_token()
    result = vault.propose(agent, "ops/a.md", [f"token: blue4door, password: blue4doors and {secret}"])
    assert result.redacted == 2
    assert "token: blue4door," in vault.read(agent, "ops/a.md")
    main = new_context(ledger)
    assert main.append("note", {"token": "blue4door", "password": "red5door"})["redacted"] == 1
    assert secret.encode() not in everything_stored(folder)


def test_only_an_owner_in_person_allows_and_only_one_match_at_a_time(vault, owner, agent):
    for caller in (agent, vault.agent(role=Role.ADMIN)):
        with pytest.raises(Forbidden):
            vault.allow_list.add(caller, "token: blue4door")
    with pytest.raises(InvalidArgument, match="2 matches"):
        vault.allow_list.add(owner, "token: blue4door\npassword: red5door")
    with pytest.raises(NotFound):
        vault.allow_list.add(owner, "blue4door")
