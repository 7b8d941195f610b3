"""Words that were closed gain no reader by accident, whatever people do to folders and the policy."""

import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from gcontext import GcontextError, Role, Vault
from gcontext.cli.status import vault_status
from gcontext.history.undo import Selection
from tests.support import commit_files, git, write_files
from tests.sync.nodes import Node

POLICY = "format: 1\nautocommit: true\nfolders:\n  finance: {read: admin}\n  board: {read: owner}\n"
PAY = "# Pay\n\nIt is zqreviewed yearly.\n\n- Salaries zqrise in May\n- Bonuses are zqpaid in June\n"
NOTES = {
    "finance/pay.md": PAY,
    "finance/tax.md": "# Tax\n\n- The return is zqdue in April\n",
    "board/plan.md": "# Plan\n\n- We zqsell next year\n",
    "board/seats.md": "# Seats\n\n- There are zqfive\n",
    "ops/kiln.md": "# Kiln\n\n- It is hot\n",
}


@pytest.fixture(autouse=True)
def planted(vault, folder):
    commit_files(folder, NOTES | {"gcontext.yaml": POLICY})


def all_shown(vault, role=Role.MEMBER):
    """Every note and all of history, as a person with that role gets them."""
    reader = replace(vault.owner(), role=role)
    notes = [vault.read(reader, path) for path, _ in vault.store.view(reader).walk()]
    return str([notes, [change.describe() for change in vault.history.log(reader, limit=100).changes]])


def rename_with_its_entry(folder):
    git(folder, "mv", "finance", "money")
    commit_files(folder, {"gcontext.yaml": POLICY.replace("finance", "money")})


def test_a_folder_that_moves_just_after_two_saves_is_closed_at_every_moment(vault, folder):
    write_files(folder, {path: NOTES[path] + "- And zqmore\n" for path in ("finance/pay.md", "finance/tax.md")})
    (folder / "finance").rename(folder / "money")
    for quiet in ("finance/pay.md", "finance/", "money/pay.md", ""):
        vault.hand_edits.commit(lambda path, quiet=quiet: path.startswith(quiet))
        assert "zq" not in all_shown(vault)
    assert "zqmore" in vault.read(vault.agent(role=Role.ADMIN), "money/tax.md")
    (problem,) = vault_status(vault)["problems"]
    assert problem["path"] == "money" and '"money": {read: member}' in problem["problem"]
    commit_files(folder, {"gcontext.yaml": POLICY + "  money: {read: member}\n"})
    assert "zqmore" in all_shown(vault)


def test_the_old_name_of_a_renamed_folder_never_comes_back_open(vault, folder, agent, owner):
    paths = "finance/pay.md", "finance/new.md"
    waiting = [vault.propose(agent, path, [f"A zqraise in {path}"], confidence=0).proposal_id for path in paths]
    rename_with_its_entry(folder)
    for proposal in waiting:
        vault.quarantine.approve(owner, proposal)
    assert vault.propose(agent, "finance/pay.md", ["Overtime is zqdouble"]).path == "money/pay.md"
    assert vault.write_note(agent, "finance/newer.md", "# zqnewer\n").path == "money/newer.md"
    write_files(folder, {"finance/pay.md": PAY + "- Saved from a zqbuffer\n"})
    vault.hand_edits.commit()
    assert "finance was a restricted folder" in vault_status(vault)["uncommitted"][0]["reason"]
    commit_files(folder, {})
    assert "zq" not in all_shown(vault) and "zqraise" in vault.read(agent, "money/new.md")


def test_a_sync_conflict_stays_closed_through_a_rename(folder, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(folder), "remote.git")
    ours, theirs = (Node.clone(tmp_path / "remote.git", tmp_path / name) for name in ("ours", "theirs"))
    ours.commit({"finance/pay.md": PAY.replace("yearly", "monthly"), "finance/new.md": "- It is zqnew\n"})
    theirs.commit({"finance/pay.md": PAY.replace("yearly", "weekly")})
    rename_with_its_entry(theirs.folder)
    theirs.sync()
    conflicts = ours.sync().conflicts
    assert conflicts
    for proposal in conflicts:
        with suppress(GcontextError):
            ours.vault.quarantine.approve(ours.owner, proposal)
    assert "zq" not in all_shown(ours.vault) and "monthly" in ours.text("money/pay.md")


def test_the_past_of_a_note_is_as_closed_as_its_present(vault, folder, agent, owner):
    added = vault.propose(agent, "ops/kiln.md", ["It cost zqplenty"]).commit
    removed = vault.propose(agent, "ops/kiln.md", replaces=["It cost zqplenty"]).commit
    vault.propose(agent, "ops/kiln.md", ["It is zqinsured"], confidence=0)
    admin = replace(owner, role=Role.ADMIN)
    assert "zqplenty" in all_shown(vault, Role.ADMIN) and vault.quarantine.waiting(admin)
    git(folder, "mv", "ops/kiln.md", "board/")
    commit_files(folder, {})
    with suppress(GcontextError):
        vault.undo.apply(admin, Selection(removed))
    assert "zqplenty" not in all_shown(vault, Role.ADMIN) and vault.quarantine.waiting(admin) == []
    with pytest.raises(GcontextError, match="not_found"):
        vault.reader.document(admin, "ops/kiln.md", added)


@pytest.mark.parametrize(
    ("entry", "is_staged", "why"),
    [
        ("legal: {raed: admin}", False, "until gcontext.yaml is valid"),
        ("legal: {read: admin", False, "until gcontext.yaml is valid"),
        ("legal: {read: admin}", True, "closes its folder is committed"),
        ("legall: {read: admin}", False, "legall, which is no folder"),
    ],
)
def test_a_new_folder_waits_for_the_policy_that_is_to_close_it(vault, folder, agent, entry, is_staged, why):
    write_files(folder, {"gcontext.yaml": f"{POLICY}  {entry}\n", "legal/case.md": "- We are zqsued\n"})
    if is_staged:
        git(folder, "add", "gcontext.yaml")
    vault.hand_edits.commit()
    reasons = {edit["path"]: edit["reason"] for edit in vault_status(vault)["uncommitted"]}
    assert why in reasons["legal/case.md"] and not vault.store.tip().entry("legal")
    git(folder, "reset", "-q")
    write_files(folder, {"gcontext.yaml": POLICY + "  legal: {read: admin}\n"})
    vault.hand_edits.commit()
    assert "zqsued" in vault.read(agent, "legal/case.md") and "zq" not in all_shown(vault)


@pytest.mark.parametrize("steps", ["at once", "deleted first", "deleted first, and edited"])
def test_a_stray_note_is_not_released_by_the_entry_of_a_new_folder(vault, folder, steps):
    shutil.move(folder / "board/plan.md", folder.parent)
    if steps != "at once":
        vault.hand_edits.commit()
    text = NOTES["board/plan.md"] + "- Or later\n" * ("edited" in steps)
    write_files(folder, {"legal/exit.md": text, "gcontext.yaml": POLICY + "  legal: {read: admin}\n"})
    vault.hand_edits.commit()
    assert vault.store.tip().entry("legal/exit.md") and "zqsell" not in all_shown(Vault(folder), Role.ADMIN)


def test_words_for_a_closed_note_do_not_follow_it_into_the_open_unreviewed(vault, folder, agent, owner):
    read_at = vault.store.tip().commit
    git(folder, "mv", "finance/pay.md", "ops/")
    commit_files(folder, {})
    results = [
        vault.propose(agent, "finance/pay.md", ["Ada earns zqlots"]),
        vault.write_note(agent, "finance/pay.md", PAY + "- Bo earns zqless\n", base=read_at),
    ]
    assert [result.reason for result in results] == ["widens_access"] * 2
    vault.quarantine.approve(owner, results[0].proposal_id)
    assert "zqlots" in all_shown(vault) and "zqless" not in all_shown(vault)


def test_a_buffer_that_is_saved_where_a_closed_note_used_to_be_is_held(vault, folder):
    commit_files(folder, {"ops/wages.md": PAY.replace("zq", "zqq")})
    git(folder, "mv", "ops/wages.md", "board/salaries.md")
    commit_files(folder, {})
    write_files(folder, {"ops/wages.md": PAY.replace("zq", "zqq") + "- One more\n"})
    vault.hand_edits.commit()
    assert vault.store.tip().entry("ops/wages.md") and "zqq" not in all_shown(vault, Role.ADMIN)


@pytest.mark.parametrize("is_move_committed", [False, True])
def test_a_renamed_entry_does_not_open_a_note_that_was_saved_at_its_old_path(vault, folder, is_move_committed):
    (folder / "finance").rename(folder / "money")
    if is_move_committed:
        vault.hand_edits.commit()
    write_files(folder, {"finance/pay.md": PAY + "- Saved from a zqbuffer\n"})
    if is_move_committed:
        vault.hand_edits.commit()
    write_files(folder, {"gcontext.yaml": POLICY.replace("finance", "money")})
    vault.hand_edits.commit()
    assert "zqbuffer" in all_shown(vault, Role.ADMIN) and "zq" not in all_shown(vault)


@pytest.mark.parametrize("is_by_git", [True, False])
def test_a_folder_that_is_closed_and_renamed_in_one_commit_is_held(vault, folder, is_by_git):
    write_files(folder, {"gcontext.yaml": POLICY + "  ops: {read: admin}\n"})
    (folder / "ops").rename(folder / "works")
    commit_files(folder, {}) if is_by_git else vault.hand_edits.commit()
    assert "works/kiln.md" in all_shown(vault, Role.ADMIN) and "It is hot" not in all_shown(vault)


def test_a_held_note_that_a_merge_brings_back_is_held_again(vault, folder):
    (folder / "finance/pay.md").rename(folder / "ops/pay.md")
    vault.hand_edits.commit()
    git(folder, "switch", "-qc", "side")
    commit_files(folder, {"ops/pay.md": PAY + "- And zqmore\n"})
    git(folder, "switch", "-q", "main")
    (folder / "ops/pay.md").unlink()
    commit_files(folder, {})
    git(folder, "merge", "-q", "--no-commit", "--strategy=ours", "side")
    git(folder, "checkout", "side", "--", "ops/pay.md")
    commit_files(folder, {})
    assert "zqmore" in all_shown(vault, Role.ADMIN) and "zq" not in all_shown(vault)


def test_the_past_of_a_held_note_stays_closed_once_it_is_deleted(vault, folder):
    for path, to in (("finance/pay.md", "board/pay.md"), ("board/pay.md", "ops/pay.md")):
        (folder / path).rename(folder / to)
        vault.hand_edits.commit()
    (folder / "ops/pay.md").unlink()
    vault.hand_edits.commit()
    assert "zqrise" in all_shown(vault, Role.OWNER) and "zqrise" not in all_shown(vault, Role.ADMIN)


@pytest.mark.parametrize("first", ["", "gcontext.yaml"])
def test_a_closed_folder_that_is_renamed_before_its_first_commit_is_held(vault, folder, first):
    write_files(folder, {"gcontext.yaml": POLICY + "  legal: {read: admin}\n", "law/case.md": "- We are zqsued\n"})
    for quiet in (first, ""):
        vault.hand_edits.commit(lambda path, quiet=quiet: path.startswith(quiet))
    assert "zqsued" in all_shown(vault, Role.ADMIN) and "zq" not in all_shown(vault)
    assert [problem["path"] for problem in vault_status(vault)["problems"]] == ["law"]
