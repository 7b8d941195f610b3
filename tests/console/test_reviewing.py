"""No decision that the reviewer didn't make, and the Activity page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.browsing import button, check_accessible, delayed
from tests.console.support import hold, running_console, team_vault
from tests.support import commit_files, git, write_files

NOTE = "kiln/Firing.md"


@pytest.fixture(scope="module")
def console(tmp_path_factory, tab):
    with running_console(team_vault(tmp_path_factory.mktemp("review") / "vault")) as console:
        tab.goto(console.link())
        yield console
        tab.goto("about:blank")


@pytest.fixture
def vault(console):
    yield console.vault
    for proposal in console.vault.quarantine.waiting(console.vault.owner()):
        git(console.vault.repository.folder, "branch", "-D", proposal.branch)


@pytest.fixture
def queue(page, console, vault):
    """Has these facts wait, opens the quarantine, and returns their cards."""

    def show(*facts, **options):
        held = [hold(vault, fact, section="Notes", **options) for fact in facts]
        page.goto(f"{console.url}/quarantine")
        return [page.locator(f"#proposal-{name}") for name in held]

    return show


def waiting(vault):
    return [fact for proposal in vault.quarantine.waiting(vault.owner()) for fact in proposal.facts]


def note(vault):
    return vault.read(vault.owner(), NOTE)


def tick(*cards):
    for card in cards:
        card.get_by_label("Select").check()


def test_enter_decides_nothing_and_a_bulk_rejection_can_be_taken_back(page, vault, queue):
    facts = ["Mitts are red.", "Mitts are wool.", "Mitts are new."]
    cards = queue(*facts)
    tick(*cards[:2])
    page.keyboard.press("Enter")
    expect(button(page, "Reject selected")).to_have_text("Reject selected2")
    check_accessible(page)
    page.keyboard.press("r")
    page.keyboard.type("a jest\n")
    expect(page.get_by_role("dialog")).to_contain_text("Reject 2 proposals?")
    assert waiting(vault) == facts
    button(page.get_by_role("dialog"), "Reject").click()
    expect(page.locator("#notices")).to_contain_text("2 rejected.")
    assert waiting(vault) == facts[2:]
    check_accessible(page)
    button(page, "Take back 2 rejected").click()
    expect(page.locator("#waiting")).to_have_text("3")
    button(page.locator(".proposal", has_text="wool"), "Approve").click()
    expect(page.locator("#waiting")).to_have_text("2")
    assert "wool" in note(vault) and sorted(waiting(vault)) == sorted(facts[::2])


def test_a_late_answer_leaves_the_focus_in_the_field(page, vault, queue):
    cards = queue(*(f"Rack {number} is full." for number in range(4)))
    tick(*cards[:2])
    with delayed(page, "**/approve"):
        button(page, "Approve selected").click()
        button(cards[3], "Reject").click()
        page.keyboard.type("a bad ")
    expect(page.locator("#waiting")).to_have_text("2")
    page.keyboard.type("banana")
    expect(cards[3].get_by_label("Reason")).to_have_value("a bad banana")
    assert len(waiting(vault)) == 2


def test_a_double_click_decides_one_card_however_soon_the_answer_comes(page, vault, queue):
    first, second = queue("Wedge " + "the clay well and " * 40 + "rest.", "Wedge less.")
    place, below = button(first, "Approve").bounding_box(), second.bounding_box()
    page.mouse.click(place["x"] + 9, place["y"] + 9)
    expect(first).to_contain_text("Approved.")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("a")
    assert second.bounding_box() == below
    page.reload()
    assert waiting(vault) == ["Wedge less."]


def test_approving_a_selection_uses_an_open_edit(page, vault, queue):
    cards = queue("Slip is blue.", "Slip is thin.")
    button(cards[0], "Edit").click()
    cards[0].get_by_label("Facts").fill("Slip is white.")
    tick(*cards)
    button(page, "Approve selected").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert re.findall("Slip.*", note(vault)) == ["Slip is white.", "Slip is thin."]


def test_keys_act_on_the_selection(page, vault, queue):
    queue(*(f"Bat {number} is flat." for number in range(4)))
    for key in "jxjxjxja":
        page.keyboard.press(key)
    expect(page.locator("#waiting")).to_have_text("1")
    assert waiting(vault) == ["Bat 3 is flat."]


def test_an_edit_that_was_refused_can_be_sent_again(page, vault, queue):
    folder, (card,) = vault.repository.folder, queue("Grog is fine.")
    write_files(folder, {NOTE: note(vault).replace("# Firing", "# Firing pots")})
    git(folder, "add", NOTE)
    button(card, "Edit").click()
    card.get_by_label("Facts").fill("Grog is coarse.")
    button(card, "Save and approve").click()
    expect(card.get_by_role("alert")).to_contain_text("uncommitted edits")
    git(folder, "commit", "-qm", "Retitle")
    button(card, "Save and approve").click()
    expect(card).to_contain_text("Approved.")
    assert "Grog is coarse." in note(vault)


def test_rivals_name_each_other_and_the_counts_follow(page, console, vault, queue):
    vault.propose(vault.agent("unsure"), NOTE, ["Cones are cheap."], confidence=0.1)
    vault.propose(vault.agent("potter"), NOTE, ["We fire in March."])
    june, july = queue("We fire in June.", "We fire in July.", replaces=["We fire in March."])
    expect(june.locator(".rival")).to_contain_text("We fire in July.")
    expect(july.locator(".rival")).to_contain_text("We fire in June.")
    button(june, "Approve").click()
    expect(page.locator(".chip")).to_have_text(["All 2", "Review-only 1", "Low confidence 1"])
    page.reload()
    expect(july).to_contain_text("has been replaced since by “We fire in June.”")
    button(july, "Edit").click()
    button(july, "Save and approve").click()
    expect(july).to_contain_text("Approved.")
    assert re.findall("We fire.*", note(vault)) == ["We fire in July."]


def test_a_branch_with_a_slash_has_a_page(page, console, vault):
    folder = vault.repository.folder
    git(folder, "switch", "-qc", "quarantine/pat/idea")
    commit_files(folder, {"kiln/Idea.md": "- Try soda.\n"})
    git(folder, "switch", "-q", "main")
    page.goto(f"{console.url}/quarantine/pat/idea")
    button(page, "Reject").click()
    button(page, "Reject proposal").click()
    button(page, "Take back").click()
    button(page, "Approve").click()
    expect(page.locator(".verdict")).to_have_text("Approved.")
    assert "soda" in vault.read(vault.owner(), "kiln/Idea.md")


def test_activity_says_what_happened(page, console, vault):
    folder, owner = vault.repository.folder, vault.owner()
    commit_files(
        folder, {"projects/Teapots.md": "- Spouts drip.\n", "projects/Teacups.md": "- Rims chip.\n"}, "Plan tea"
    )
    written = vault.propose(vault.agent("lister"), "glaze/Glazes.md", [f"Tile {number} ran." for number in range(6)])
    page.goto(f"{console.url}/activity/undo?commit={written.commit}")
    button(page, "Undo this change").click()
    vault.quarantine.reject(owner, hold(vault, "Lead is tasty."), "Unsafe")
    page.goto(console.link("Ada"))
    page.goto(f"{console.url}/activity")
    undone = page.locator(".change", has_text="lister")
    expect(undone.locator(".tag")).to_have_text("Undone")
    undone.get_by_text("and 2 more").click()
    expect(undone.get_by_text("Tile 5 ran.")).to_be_visible()
    expect(page.locator(".change", has_text="Spouts drip.")).to_contain_text("Plan tea")
    expect(page.locator(".change").first).to_contain_text(re.compile("Lead is tasty.*Unsafe", re.DOTALL))
    check_accessible(page)
    button(page.locator(".change").first, "Take back").click()
    expect(page.locator(".proposal")).to_contain_text("Lead is tasty.")
    both = ["Rims chip.", "Spouts drip."]
    for typed, lines in (("/projects/", both), ("tea", both), ("teapots", both[1:]), ("no such", [])):
        page.goto(f"{console.url}/activity?path={typed}")
        assert page.locator(".lines li").all_inner_texts() == lines, typed
