"""Chromium. A test with `page` also fails on an error in the browser's console or a request to another host."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "gpu", "quic", "background-networking", "component-update", "sync", "site-isolation-trials"
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def tab():
    """One for all tests, since opening it costs more than most of them. Each vault has its own port and cookie."""
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


@pytest.fixture
def page(tab):
    """`page.expected` lists the HTTP statuses and network errors that a test provokes, which Chromium logs."""
    page, errors, requested = tab, [], []
    page.expected = []
    page.set_viewport_size({"width": 1100, "height": 700})
    page.emulate_media(color_scheme="light")
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(str(error)),
        "request": lambda request: requested.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert [
        error
        for error in errors
        if not any(re.search(rf"(status of|net::) ?{cause}", error) for cause in page.expected)
    ] == []
    assert {urlsplit(url).hostname for url in requested if url.startswith("http")} == {"127.0.0.1"}
