"""Review on a real Gitea. The tests share one instance, and each has a repository of its own."""

import shutil
import time

import pytest

from gcontext.review.decisions import REJECTIONS
from gcontext.sync.state import pull_request_url
from tests.support import cli_json, eventually, run_cli
from tests.sync.forges import real_gitea
from tests.sync.nodes import KILN, NOTE, Node

pytestmark = [
    pytest.mark.skipif(not shutil.which("gitea"), reason="gitea is not on PATH; conda-forge has it"),
    pytest.mark.xdist_group("gitea"),
]


@pytest.fixture(scope="module")
def gitea():
    with real_gitea() as running:
        yield running


class Project:
    """`here` has the forge in its local.yaml, and `there` is a second clone without."""

    def __init__(self, gitea, seed, folder):
        self.gitea, self.env = gitea, {"GITEA_TOKEN": gitea.token, "no_proxy": "*"}
        self.path, url = f"/repos/reviewer/{folder.name}", gitea.create(folder.name, seed)
        self.here = Node.clone(url, folder / "here", "forge: gitea", self.env)
        self.there = Node.clone(url, folder / "there")

    def pull(self, number):
        return self.gitea.call("GET", f"{self.path}/pulls/{number}")

    def merge(self, number, style):
        def merged():  # Gitea answers 405 while it is still checking for conflicts
            time.sleep(0.2)
            body = {"Do": style, "delete_branch_after_merge": style == "squash"}
            return self.gitea.http.post(f"{self.path}/pulls/{number}/merge", json=body).is_success

        eventually(merged)


@pytest.fixture
def project(gitea, seeded_origin, tmp_path):
    return Project(gitea, seeded_origin, tmp_path)


def test_proposed_here_merged_there_and_found_on_a_second_clone(project):
    here, there = project.here, project.there
    proposal = here.propose("Cones are in the drawer.", reason="Seen on Monday", agent="scribe")
    first, second = (cli_json(here.folder, "quarantine", "publish", env=project.env) for _ in range(2))
    (pull,) = project.gitea.call("GET", f"{project.path}/pulls?state=all")
    assert first == [{"id": proposal, "branch": f"quarantine/{proposal}", "url": pull["html_url"], "opened": True}]
    assert second == [first[0] | {"opened": False}]
    assert all(text in pull["body"] for text in ("Cones are in the drawer.", "Seen on Monday", "scribe"))
    project.merge(1, "merge")
    assert here.sync().approved == [proposal]
    run_cli(there.folder, "sync", env=project.env)
    assert NOTE in run_cli(there.folder, "search", "cones drawer").stdout
    assert here.waiting() == there.waiting() == {}
    assert "reviewer (Gitea)" in run_cli(there.folder, "why", NOTE, "Cones").stdout


def test_pull_requests_for_one_section_all_merge_in_any_style(project):
    here, there = project.here, project.there
    facts = {
        here.propose(fact, agent="scribe"): fact
        for fact in ("Use cone nine.", "Open the flue.", "Wear gloves.", "Sweep up.", "Lock up.", "Go home.")
    }
    opened = here.sync().opened
    there.sync()
    left = list(opened)
    seen = here.waiting()[left[-1]].commit
    project.gitea.call("PATCH", project.path, has_pull_requests=True, allow_fast_forward_only_merge=True)
    for number, style in enumerate(("squash", "rebase", "rebase-merge", "fast-forward-only", "merge"), 1):
        project.merge(number, style)
        report = here.sync()
        assert (report.approved, report.refreshed) == ([left.pop(0)], left)
    here.vault.quarantine.approve(here.owner, left[0], reviewed=seen)
    here.sync()
    there.sync()
    assert there.text() == KILN + "".join(f"- {facts[name]}\n" for name in opened)
    assert here.waiting() == there.waiting() == {} and "quarantine" not in here.git("ls-remote", "--heads")
    for fact in list(facts.values())[:-1]:
        account = run_cli(there.folder, "why", NOTE, fact).stdout
        assert "scribe" in account and "reviewer (Gitea)" in account


def test_a_decision_on_either_side_reaches_the_other(project):
    here, there, call = project.here, project.there, project.gitea.call
    call("PATCH", project.path, has_pull_requests=True, allow_manual_merge=True)
    facts = {here.propose(fact): fact for fact in ("Use cone nine.", "Open the flue.", "Wear gloves.")}
    closed, rejected, approved = here.sync().opened
    call("PATCH", f"{project.path}/pulls/1", state="closed")
    call("DELETE", f"{project.path}/branches/quarantine/{closed}")
    (here.git_dir / "gcontext" / "pull-requests.json").unlink()  # so it has to be found by its deleted branch
    assert here.sync().rejected == [closed]
    assert pull_request_url(here.store.repository, rejected) == project.pull(2)["html_url"]
    run_cli(here.folder, "quarantine", "reject", rejected, env=project.env)
    assert (project.pull(2)["state"], project.pull(2)["merged"]) == ("closed", False)
    there.sync()
    there.vault.quarantine.approve(there.owner, approved)
    there.sync()
    assert here.sync().rejected == []
    eventually(lambda: project.pull(3)["state"] == "closed")
    assert REJECTIONS.all(here.store.tip()).keys() == {closed, rejected}
    assert here.text() == KILN + f"- {facts[approved]}\n"
    here.propose("Approved here.")
    (last,) = here.sync().opened
    here.vault.quarantine.approve(here.owner, last)
    assert here.sync().closed == [last] and project.pull(4)["merged"]


def test_an_agents_text_closes_nothing_and_a_protected_main_is_explained(project):
    here, call = project.here, project.gitea.call
    call("POST", f"{project.path}/issues", title="Unrelated")
    call("POST", f"{project.path}/branch_protections", rule_name="main", enable_push=False)
    here.write("Wear gloves.")
    here.propose("``` fixes #1, says @reviewer", reason=f"Closes {project.gitea.url}{project.path[6:]}/issues/1")
    assert "protected branch" in here.problem()
    body = project.pull(2)["body"]
    project.gitea.http.post(f"{project.path}/pulls/2/merge", json={"Do": "squash", "MergeMessageField": body})
    if not project.pull(2)["merged"]:
        project.merge(2, "squash")
    assert len(here.engine.run().approved) == 1
    assert call("GET", f"{project.path}/issues/1")["state"] == "open"
    assert "pull_ref" not in [event["type"] for event in call("GET", f"{project.path}/issues/1/timeline") or ()]
