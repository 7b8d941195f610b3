"""The ledger's pages as events arrive, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.console.browsing import MARKUP, check_accessible, delayed
from tests.console.support import open_context, running_console, team_vault


@pytest.fixture(scope="module")
def console(tmp_path_factory, tab):
    with running_console(team_vault(tmp_path_factory.mktemp("following") / "vault")) as console:
        tab.goto(console.link())
        yield console


@pytest.fixture(autouse=True)
def stop_polling(page):
    yield
    page.goto("about:blank")


def test_the_list_of_contexts_is_live_and_says_when_it_is_not(page, console):
    page.goto(f"{console.url}/ledger")
    context, _ = open_context(console.vault, title="Smoke")
    row = page.get_by_role("link", name="Smoke")
    row.focus()
    top = row.bounding_box()["y"]
    context.append("note", "Seen")
    open_context(console.vault, title="Sparks")
    expect(page.get_by_role("link", name="Sparks")).to_be_attached()
    expect(row).to_contain_text("1 event")
    expect(row).to_be_focused()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    with delayed(page, "**/ledger?*"):
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        expect(page.get_by_text("Live", exact=True)).to_be_hidden()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_rows_hold_still_and_urgent_events_stay_in_sight(page, console):
    context, join = open_context(console.vault)
    context.append("alert", f"Fire {MARKUP}", urgent=True)
    for number in range(2, 46):
        context.append("tick", f"Tick {number}")
    address = f"{console.url}/ledger/{context.context_id}"
    page.goto(address)
    link = page.locator("#seq-7")
    link.focus()
    page.locator("#event-7 .payload").select_text()
    link.focus()
    top = link.bounding_box()["y"]
    newcomer = join("newcomer")
    for number in range(46, 50):
        newcomer.append("other", f"Tick {number}", urgent=number == 47)
    expect(page.locator("#event-49")).to_be_attached()
    expect(link).to_be_focused()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=1)
    assert page.evaluate("String(getSelection())") == "Tick 7"
    expect(page.locator("#pinned a")).to_contain_text(["Tick 47", MARKUP])
    expect(page.locator("#pinned")).to_be_in_viewport()

    for step, newest in (("Older", 9), ("Newer", 49), ("First", 40), ("Latest", 49)):
        page.get_by_role("link", name=step, exact=True).click()
        expect(page.locator(".event").first).to_have_id(f"event-{newest}")
        expect(page.get_by_text("Live", exact=True)).to_have_count(int(step == "Latest"))
    page.get_by_role("link", name="Urgent 2").click()
    expect(page.locator(".event .payload")).to_have_text(["Tick 47", f"Fire {MARKUP}"])
    page.goto(f"{address}?kind=other")
    check_accessible(page)


def test_a_fact_leads_to_its_event_and_on_to_the_evidence(page, console):
    vault, (context, _) = console.vault, open_context(console.vault)
    evidence = context.register_evidence("noon,1100\n", name="kiln log.csv", media_type="text/csv")["evidence_id"]
    context.append("finding", "Too hot", evidence_ids=[evidence])
    vault.propose(vault.agent("potter"), "kiln/Firing.md", ["The kiln overshoots."], source=f"{context.context_id}#1")
    page.goto(f"{console.url}/vault/kiln/Firing.md")
    page.locator(".prose li", has_text="overshoots").get_by_role("link", name="Ledger event 1").click()
    page.get_by_role("link", name="kiln log.csv").click()
    expect(page.locator(".card header")).to_contain_text("kiln log.csvtext/csv")
    answer = page.request.get(console.url + page.get_by_role("link", name="Download").get_attribute("href"))
    assert answer.headers["content-type"].startswith("text/csv")
    assert answer.headers["content-disposition"].endswith("kiln%20log.csv")
    assert "/ledger/" not in console.person("Ada").text("/authors/kiln/Firing.md")


def test_the_search_box_recalls_events_for_owners(page, console):
    owner, (context, _) = console.person(), open_context(console.vault, title="Damper")
    assert "Nothing found" in owner.text("/search?q=flue+blocked")
    context.append("finding", "The flue is blocked by a nest")
    context.close()
    page.goto(f"{console.url}/search?q=flue+blocked")
    expect(page.locator(f'a[href="/ledger/{context.context_id}/events/1"]')).to_be_visible()
    assert "nest" not in console.person("Ada").text("/search?q=flue+blocked")
