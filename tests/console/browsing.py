"""Helpers for tests in the browser."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe

MARKUP = """<img src=x onerror="document.title='run'"><b class=injected>"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


@contextmanager
def delayed(page, pattern):
    """The real server's answers to these addresses arrive only when the block ends. Yields the held requests."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    try:
        yield held
        while not held:
            page.wait_for_timeout(20)
    finally:
        for route in list(held):
            route.continue_()
        page.unroute(pattern)


def check_accessible(page):
    """At phone width in the dark, and at desktop width in the light."""
    for width, scheme in ((360, "dark"), (1100, "light")):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
        found = Axe().run(page).response["violations"]
        serious = [item for item in found if item["impact"] in ("serious", "critical")]
        assert not serious, (page.url, scheme, [(item["id"], item["nodes"][0]["html"]) for item in serious])
