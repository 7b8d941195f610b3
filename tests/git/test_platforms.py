"""What macOS and Windows do differently, imitated at the system call, so that it is checked on Linux too."""

import os
import sys
from types import SimpleNamespace

import pytest

from gcontext import files
from gcontext.git import checkout, journal
from gcontext.git.index import StagingIndex
from tests.support import git
from tests.sync.nodes import NOTE, Node


def test_on_macos_the_drive_is_flushed_before_and_after_the_branch_moves(vault, agent, monkeypatch):
    before, tips = vault.store.tip().commit, []
    full_flush = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda *_: tips.append(vault.store.tip().commit))
    monkeypatch.setattr(files, "fcntl", full_flush, raising=False)
    monkeypatch.setattr(journal, "_flush_data", files.flush)
    for module in (files, journal):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    written = vault.propose(agent, NOTE, ["Flushed"])
    assert (tips[0], tips[-1]) == (before, written.commit)


def test_on_windows_a_file_that_is_open_for_a_moment_is_waited_for(vault, folder, owner, monkeypatch):
    vault.propose(owner, NOTE, ["First"])
    refused = set()

    def busy_at_first(change):
        def attempt(*paths):
            if str(paths[-1]).endswith("kiln.md") and change not in refused:
                refused.add(change)
                raise PermissionError(13, "The process cannot access the file")
            change(*paths)

        return attempt

    monkeypatch.setattr(files, "_SHARING_RETRIES", 2)
    monkeypatch.setattr(os, "replace", busy_at_first(os.replace))
    monkeypatch.setattr(os, "unlink", busy_at_first(os.unlink))
    vault.propose(owner, NOTE, ["Second"])
    assert "Second" in (folder / NOTE).read_text()
    vault.move_note(owner, NOTE, "projects/oven.md")
    assert len(refused) == 2 and git(folder, "status", "--porcelain") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="one clone has to make such a name")
def test_on_windows_a_name_that_it_lacks_stops_a_sync_and_no_write(remote, tmp_path, monkeypatch):
    here, there = (Node.clone(remote, tmp_path / name) for name in ("here", "there"))
    there.commit({"why?.md": "Because.\n"})
    there.sync()
    monkeypatch.setattr(checkout, "sys", SimpleNamespace(platform="win32"))
    assert "Windows can't check out why?.md" in here.problem()
    assert here.write("Still works.").status == "committed"


def test_a_rename_that_only_changes_case_syncs_where_both_names_are_one_file(remote, tmp_path):
    here, there = (Node.clone(remote, tmp_path / name) for name in ("here", "there"))
    there.git("mv", NOTE, renamed := "projects/Kiln.md")
    there.commit({renamed: there.text() + "- Renamed.\n"})
    there.sync()
    if not (here.folder / renamed).exists():  # a second link makes them one file here
        os.link(here.folder / NOTE, here.folder / renamed)
        here.git("fetch", "-q")
        changes = here.store.repository.snapshot(there.head).changes_since(here.store.tip())
        here.store.repository.checkout_of(here.store.ref).check(StagingIndex(here.git_dir / "index"), changes)
        (here.folder / renamed).unlink()
    here.sync()
    assert "Renamed." in (here.folder / renamed).read_text() and here.git("status", "--porcelain") == ""
