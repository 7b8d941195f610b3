import threading

import pytest

from gcontext import Role
from gcontext.capture.prefill import END, START
from tests.extension.browser import draft, prefilled
from tests.extension.relay import HANG_UP
from tests.extension.sites import CHATGPT, CLAUDE, GEMINI, GROK, LAYOUTS
from tests.support import eventually

each_layout = pytest.mark.parametrize("site", LAYOUTS.values(), ids=LAYOUTS)


def other_editors(page):
    return page.evaluate("[...document.querySelectorAll('.other')].map((e) => e.value ?? e.textContent).join('')")


@each_layout
def test_each_new_chat_is_prefilled_once_in_its_own_box_and_not_sent(browser, site):
    page = browser.open(site)
    text = prefilled(page)
    assert "`glazes/`" in text and "never** glaze on <b>Fridays</b>" in text
    assert other_editors(page) == "" and page.evaluate("sent") == []

    page.keyboard.type("Hello")
    assert draft(page).endswith("\nHello")
    page.click("#send")
    page.evaluate("go(site.saved + 'older')")
    browser.idle()
    assert draft(page) == ""

    page.evaluate("go(site.new)")
    assert prefilled(page).split() == text.split()


@pytest.mark.parametrize("site", [CLAUDE, GROK], ids=["claude", "grok"])
def test_the_shortcut_puts_recalled_lines_in_place_of_the_map_and_the_site_cannot_press_it(browser, site):
    page = browser.open(site)
    prefilled(page)
    page.keyboard.type("Can I glaze on Fridays?")
    page.evaluate(
        "box().dispatchEvent(new KeyboardEvent('keydown', {code: 'KeyR', altKey: true, shiftKey: true, bubbles: true}))"
    )
    browser.idle()
    assert "`glazes/`" in draft(page)

    page.keyboard.press("Alt+Shift+KeyR")
    eventually(lambda: "may bear on my message" in draft(page))
    page.keyboard.type(" Thanks")
    notes, _, message = draft(page).partition(END)
    assert notes.count(START) == 1 and "<b>Fridays</b>" in notes and "`glazes/`" not in notes
    assert message.split() == ["Can", "I", "glaze", "on", "Fridays?", "Thanks"] and page.evaluate("sent") == []


def test_a_deleted_prefill_stays_deleted(browser):
    page = browser.open(CLAUDE)
    prefilled(page)
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    page.evaluate("drawComposer()")
    browser.idle()
    assert draft(page) == ""


def test_a_box_that_comes_late_or_is_redrawn_is_prefilled(browser):
    page = browser.open(GROK, before="bottom.replaceChildren()")
    browser.idle()
    assert other_editors(page) == ""
    page.evaluate("drawComposer()")
    text = prefilled(page)
    page.evaluate("drawComposer()")
    assert prefilled(page).split() == text.split()


def test_a_draft_is_left_alone(browser):
    page = browser.open(CLAUDE, before="box().textContent = 'My own words'")
    browser.idle()
    assert draft(page) == "My own words"


def test_what_is_typed_while_the_vault_answers_is_left_alone(browser, relay):
    asked, typed = threading.Event(), threading.Event()
    relay.fault = lambda path, body: asked.set() or (typed.wait(60) and None)
    browser.options.evaluate("chrome.storage.local.remove('context')")  # or it would be used after a short wait
    page = browser.open(CLAUDE)
    eventually(asked.is_set)
    page.locator(".box").press_sequentially("Quick")
    typed.set()
    eventually(lambda: "context" in browser.stored())
    browser.idle()
    assert draft(page) == "Quick"


def test_an_editor_in_use_keeps_its_focus_and_its_text(browser):
    page = browser.open(GROK, before="bottom.replaceChildren()")
    page.locator("aside .other").press_sequentially("ab")
    page.evaluate("drawComposer()")
    prefilled(page)
    page.keyboard.type("c")
    assert other_editors(page) == "abc"


def test_an_open_dialog_gets_nothing_and_only_delays_the_prefill(browser):
    dialog = "<dialog><div class='other ProseMirror' contenteditable='true'></div></dialog>"
    show = f'document.body.insertAdjacentHTML("beforeend", "{dialog}"); document.querySelector("dialog").showModal()'
    page = browser.open(GROK, before=show)
    browser.idle()
    page.evaluate("document.querySelector('dialog').close()")
    assert prefilled(page) and other_editors(page) == ""


@pytest.mark.parametrize("path", ["/settings/profile", "/new?q=hello"])
def test_other_pages_are_not_prefilled(browser, path):
    page = browser.open(CLAUDE, path)
    browser.idle()
    assert draft(page) == ""


@each_layout
def test_temporary_chats_are_neither_prefilled_nor_captured(browser, site):
    page = browser.open(site, before="setPrivate(true)")
    browser.idle()
    assert draft(page) == ""
    page.fill(".box", "Off the record")
    page.click("#send")
    # As on the real sites, the address changes while the old messages are still on the page.
    page.evaluate("setPrivate(false, site.saved + 'ordinary')")
    browser.idle()
    page.evaluate("thread.replaceChildren(); say('user', 'On the record')")
    browser.until_waiting("On the record")
    assert browser.waiting() == {"ordinary": ["On the record"]}


@pytest.mark.parametrize(("site", "typed"), [(CHATGPT, ""), (GEMINI, "Mine")], ids=["chatgpt", "gemini"])
def test_switching_to_a_temporary_chat_takes_the_prefill_back(browser, site, typed):
    page = browser.open(site)
    prefilled(page)
    page.keyboard.type(typed)
    page.evaluate("setPrivate(true)")
    eventually(lambda: draft(page) == typed)


def test_a_prefill_that_the_site_restores_in_a_temporary_chat_is_taken_out(browser):
    restored = f"setPrivate(true); box().textContent = '{START} The map {END}Mine'"
    page = browser.open(CLAUDE, before=restored)
    eventually(lambda: draft(page) == "Mine")


def test_the_cached_map_serves_while_the_server_is_away(browser, relay):
    relay.fault = lambda path, body: HANG_UP
    assert "Larkspur" in prefilled(browser.open(CLAUDE))


def test_a_link_in_use_pauses_the_prefill_on_chatgpt_alone_and_never_capture(browser, served):
    link = served.mint("chatgpt", link=True)
    served.use_over_mcp(link)
    try:
        page = browser.open(CHATGPT)
        eventually(lambda: browser.stored()["context"]["paused"])
        assert prefilled(browser.open(GROK))
        assert draft(page) == ""
        browser.open_chat(CHATGPT, "paused", "I fire the kiln on Mondays.")
        browser.deliver()
        assert served.received("paused") == ["I fire the kiln on Mondays."]
    finally:
        served.vault.tokens.revoke(served.vault.owner(), link.record.id)
    assert prefilled(browser.open(CHATGPT))


def test_a_locked_vault_is_not_prefilled_its_map_is_dropped_and_captures_wait(browser, served):
    with served.locked():
        page = browser.open(CLAUDE)
        eventually(lambda: "Larkspur" not in str(browser.stored()))
        browser.open_chat(CLAUDE, "locked", "I keep the spare key with Odo.")
        browser.pass_minutes(5)
        browser.idle()
        assert draft(page) == ""
        assert "locked" in browser.stored()["problem"] and list(browser.waiting()) == ["locked"]
    browser.deliver(1)
    assert served.received("locked") == ["I keep the spare key with Odo."]
    assert prefilled(browser.open(CLAUDE))


def test_a_revoked_key_loses_the_map_with_no_chat_open(browser, served, relay):
    minted = served.mint()
    browser.connect(relay.url, minted.token)
    assert "Larkspur" in str(browser.stored())
    served.vault.tokens.revoke(served.vault.owner(), minted.record.id)
    browser.pass_minutes(5)
    eventually(lambda: "Larkspur" not in str(browser.stored()))


def test_a_members_key_only_prefills_and_only_what_members_may_read(browser, served, relay):
    browser.connect(relay.url, served.mint(role=Role.MEMBER).token)
    page = browser.open(CLAUDE)
    text = prefilled(page)
    assert "glazes" in text and "payroll" not in text
    page.keyboard.type("I am a member.")
    page.click("#send")
    browser.idle()
    assert browser.waiting() == {}
