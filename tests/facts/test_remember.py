"""Where `remember` puts a fact."""

from dataclasses import replace

import pytest

from gcontext import Access, Role, Vault
from gcontext.errors import Forbidden, InvalidArgument, TooLarge
from tests.support import call, commit_files, everything_stored, fake_github_token, git, local_client, write_files

NOTES = {
    "projects/Heron.md": "# Heron\n\n- Heron is the billing rewrite.\n",
    "people/ines-okafor.md": "# Ines Okafor\n\n- Runs the support desk.\n",
    "people/Mira.md": "# Mira\n\n- Prefers quiet mornings over meetings.\n- Keeps bees on the roof.\n",
    "knowledge/backups.md": "# Backups\n\n- Snapshots are copied to cold storage every night.\n",
    "kitchen/sourdough.md": "# Bread\n\n- Feed the starter with rye flour and warm water.\n",
    "clippings/Buy wisely.md": "Buy few things, and count the cost of each use.\n",
}
GLAZE = "- Celadon glaze needs a reduction firing.\n"


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furnished")
    vault = Vault.init(folder)
    commit_files(folder, NOTES)
    return vault


def route(vault, fact, caller=None):
    return vault.router.route(vault.store.view(caller or vault.agent()), fact)


@pytest.mark.parametrize(
    ("fact", "path"),
    [
        ("Heron now supports refunds in three more currencies.", "projects/Heron.md"),
        ("Ines is on leave until the middle of spring.", "people/ines-okafor.md"),
        ("Cold storage keeps snapshots for a year.", "knowledge/backups.md"),
        ("Rye flour makes the starter more sour.", "kitchen/sourdough.md"),
        ("We decided to drop the mobile app.", "decisions/Notes.md"),
        ("We chose Postgres as the database.", "decisions/Notes.md"),
        ("Tomas prefers short written updates.", "people/Notes.md"),
        ("Tomas prefers quiet mornings.", "people/Notes.md"),
        ("Ines prefers quiet mornings.", "people/ines-okafor.md"),
        ("Ines keeps bees on the roof.", "people/ines-okafor.md"),
        ("The staging server restarts on Sundays.", "knowledge/Notes.md"),
        ("The beta launch deadline is in June.", "projects/Notes.md"),
        ("Otters hold hands while asleep.", "inbox/Inbox.md"),
        ("It looks like the water in the lake will freeze early this winter.", "inbox/Inbox.md"),
        ("Search the vault before asking a person.", "inbox/Inbox.md"),
        ("The health endpoint returns status 503 during warmup.", "knowledge/Notes.md"),
        ("The quarterly report is in the shared drive.", "inbox/Inbox.md"),
        ("A memory leak leads to crashes.", "inbox/Inbox.md"),
        ("Buy new running shoes.", "inbox/Inbox.md"),
        ("???", "inbox/Inbox.md"),
    ],
)
def test_a_fact_goes_to_the_closest_note_or_by_rule_or_to_the_inbox(furnished, fact, path):
    assert route(furnished, fact) == path


@pytest.mark.parametrize(
    "path",
    [
        "studio/README.md",
        "studio/CLAUDE.md",
        "SOUL.md",
        "Lessons_And_Mistakes.md",
        "Templates/glaze.md",
        "connections/kiln/index.md",
        "studio/sovereign.md",
        "studio/ansi.md",
    ],
)
def test_some_notes_are_never_picked(folder, path):
    special = {"sovereign": ("---\nsovereign: true\n---\n" + GLAZE), "ansi": f"{GLAZE}é".encode("windows-1252")}
    write_files(folder, {path: special.get(path[7:-3], GLAZE)})
    vault, fact = Vault.init(folder), "Celadon glaze needs a slow reduction firing (青)."
    assert route(vault, fact) == "inbox/Inbox.md"
    commit_files(folder, {path: "Nothing.", "studio/plain.md": GLAZE})
    assert route(vault, fact) == "studio/plain.md"


def test_the_inbox_is_one_that_the_caller_can_reach(folder):
    policy = "format: 1\nfolders:\n  InBox: {read: admin}\n"
    write_files(folder, {"gcontext.yaml": policy, "InBox/inbox.md": "# In\n", "team/a.md": "A."})
    vault = Vault.init(folder)
    member = vault.agent(role=Role.MEMBER)
    guest = replace(member, channel="share", scope="team", access=Access.REVIEW_ONLY)
    assert vault.remember(vault.agent(), "Otters float.").path == "InBox/inbox.md"
    assert vault.remember(member, "Otters float.").path == "Inbox.md"
    assert vault.remember(guest, "Otters float.").path == "team/Inbox.md"


def test_a_rule_makes_its_folder(vault, agent, folder):
    commit_files(folder, {"gcontext.yaml": "format: 1\nfolders:\n  finance: {routing: 'Invoices, payroll'}\n"})
    result = vault.remember(agent, "Each invoice is due in thirty days.")
    assert (result.status, result.path) == ("committed", "finance/Notes.md")


def test_a_fact_is_never_saved_twice(vault, agent, owner, folder):
    vault.propose(agent, "kitchen/odd.md", ["We decided on GitHub."], section="Elsewhere")
    head = git(folder, "rev-parse", "HEAD")
    again = vault.remember(agent, "we decided on  github")
    assert (again.status, again.reason, again.path) == ("duplicate", "present", "kitchen/odd.md")
    assert git(folder, "rev-parse", "HEAD") == head

    waiting = vault.propose(agent, "kitchen/odd.md", ["Otters float."], confidence=0.2)
    assert vault.remember(agent, "Otters float.").reason == "pending"
    vault.quarantine.reject(owner, waiting.proposal_id)
    assert vault.remember(agent, "Otters float.").reason == "rejected"


@pytest.mark.anyio
async def test_the_tool_acts_like_a_proposal(vault, folder):
    token = fake_github_token()
    async with local_client(vault) as client:
        saved = await call(client, "remember", fact=f"The deploy key is {token}.", agent="scribe")
        unsure = await call(client, "remember", fact="Otters may float.", confidence=0.3)
        hits = await call(client, "search", query="deploy key")
    assert (saved["status"], saved["redacted"]) == ("committed", 1)
    assert (unsure["status"], unsure["reason"]) == ("quarantined", "low_confidence")
    assert hits["results"][0]["path"] == saved["path"]
    assert "Gcontext-Op: remember" in git(folder, "log", "-1", "--author=scribe")
    assert git(folder, "status", "--porcelain") == ""
    assert token.encode() not in everything_stored(folder)


def test_bad_calls_are_refused(furnished):
    agent = furnished.agent()
    with pytest.raises(Forbidden):
        furnished.remember(furnished.agent(access=Access.READ_ONLY), "Runs the support desk.")
    with pytest.raises(InvalidArgument):
        furnished.remember(agent, "  ")
    with pytest.raises(InvalidArgument):
        furnished.remember(agent, "Runs the support desk.", confidence=2)
    with pytest.raises(TooLarge):
        furnished.remember(agent, "x" * 8_001)
