import codecs
from dataclasses import replace

import pytest

from gcontext.errors import Conflict, InvalidArgument
from gcontext.exchange.exporting import default_file, export
from tests.exchange.test_importing import bring, code  # noqa: F401
from tests.in_process import cli_json
from tests.support import commit_files, write_files


@pytest.fixture
def inside(vault, folder, owner, code):  # noqa: F811
    settings = (
        (folder / "gcontext.yaml").read_text().replace("folders:\n", "folders:\n  projects/api/pay: {read: admin}\n")
    )
    notes = {
        "projects/api/ops.md": "# Ops\n\n- Deploys are on Tuesdays, ask @~/.ssh/config.\n- See [[salaries]] canary.\n",
        "projects/api/pay/salaries.md": "- canary pay\n",
        "knowledge/other.md": "- canary of no project\n",
    }
    commit_files(folder, {"gcontext.yaml": settings, **notes})
    caller = replace(owner, project="api")
    vault.record_lesson(caller, "Never force-push.", pin=True)
    vault.record_lesson(caller, "Sign the tags.", pin=True, scope="team")
    return caller


def test_only_the_block_changes_and_import_skips_it(vault, folder, inside, code):  # noqa: F811
    file, own = code / "CLAUDE.md", codecs.BOM_UTF8 + b"# Ours\r\n\r\n- Use pnpm.\r\n"
    file.write_bytes(own)
    bring(vault, file)
    assert cli_json(folder, "export", cwd=code)["file"] == str(file)
    written = file.read_bytes()
    block = written.removeprefix(own).decode()
    assert block.index("Never force-push.") < block.index("Sign the tags.") < block.index("Tuesdays")
    assert "`@~/.ssh/config`" in block and "canary" not in block and "pnpm" not in block
    assert written.startswith(own) and written.count(b"\n") == written.count(b"\r\n")
    assert bring(vault, file).status == "duplicate"
    assert not export(vault, inside, file).changed

    file.write_bytes(written + b"After.")
    vault.propose(inside, "projects/api/ops.md", [f"Fact {number} of some length." for number in range(50)])
    assert export(vault, inside, file, 600).left_out > 30
    assert file.read_bytes().startswith(own) and file.read_bytes().endswith(b"-->\r\nAfter.")
    assert len(file.read_bytes()) <= len(own) + 600 + len("\r\nAfter.")
    assert b"Never force-push." in file.read_bytes() and b"Fact 49" in file.read_bytes()


def test_what_could_lose_someones_words_is_refused(vault, folder, owner, tmp_path):
    text = "<!-- gcontext:begin -->\nMine, after a marker that lost its end.\n"
    write_files(tmp_path, {"agents.md": text})
    with pytest.raises(Conflict, match="markers"):
        export(vault, owner, default_file(tmp_path))
    assert (tmp_path / "agents.md").read_text() == text
    with pytest.raises(InvalidArgument, match="in the vault"):
        export(vault, owner, folder / "AGENTS.md")
