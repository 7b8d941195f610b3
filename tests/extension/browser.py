"""Driving the real extension in Chromium, as a person and the browser's clock would."""

from tests.support import eventually

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    # No name resolves, so no request can leave the machine.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_AGE = """async (ms) => {
  const all = await chrome.storage.local.get();
  for (const value of Object.values(all)) {
    for (const name of ["changedAt", "fetchedAt"]) if (value[name]) value[name] -= ms;
    if (value.refused) value.refused.at -= ms;
  }
  if (all.retryAt) all.retryAt -= ms;
  await chrome.storage.local.set(all);
}"""
_RING = """() => new Promise((resolve) => {
  chrome.alarms.onAlarm.addListener(function rung() { chrome.alarms.onAlarm.removeListener(rung); resolve(); });
  chrome.alarms.create("tick", {when: Date.now(), periodInMinutes: 600});
})"""
_SETTLE = """async () => {
  const tabs = await chrome.tabs.query({});
  const answers = await Promise.allSettled(tabs.map(({id}) => chrome.tabs.sendMessage(id, {type: "settle"})));
  await chrome.runtime.sendMessage({type: "settle"});
  return answers.filter(({value}) => value === true).length;
}"""


class Browser:
    """`options` is the options page, which also gives the tests the extension's storage and alarms."""

    def __init__(self, context):
        self.context = context
        self.strays = []
        context.route("https://**/*", self._refuse)
        self.options = eventually(self._page_opened_on_install)
        self.options.wait_for_selector("fieldset:not([disabled])")
        self.origin = self.options.evaluate("location.origin")
        eventually(lambda: self.options.evaluate("chrome.alarms.get('tick')"))
        self.first_alarm = self.options.evaluate("chrome.alarms.get('tick')")
        self.options.evaluate(_RING)  # from here on it rings only when a test says so
        self._opened = []

    def _page_opened_on_install(self):
        self.context.cookies()  # any call lets Playwright hear of new pages
        return next((page for page in self.context.pages if page.url.endswith("/options.html")), None)

    def _refuse(self, route):
        self.strays.append(route.request.url)
        route.abort()

    def reset(self):
        while self._opened:
            self._opened.pop().close()
        self.options.evaluate("chrome.runtime.sendMessage({type: 'save', body: {settings: null, drop: true}})")
        self.options.evaluate("chrome.storage.local.clear()")

    def connect(self, url, key):
        """What the options page's Save button does, without the form."""
        request = {"type": "save", "body": {"settings": {"url": url, "key": key}}}
        answer = self.options.evaluate("(request) => chrome.runtime.sendMessage(request)", request)
        assert answer == {"value": {"wouldDrop": 0}}

    def save_form(self, url, key):
        """Fill in the options page, and return what it says."""
        self.options.bring_to_front()
        self.options.get_by_label("Server URL").fill(url)
        self.options.get_by_label("Key").fill(key)
        self.options.get_by_role("button", name="Save").click()
        self.options.wait_for_selector("fieldset:not([disabled])")
        return self.options.inner_text("#status")

    def _new_page(self):
        self._opened.append(self.context.new_page())
        return self._opened[-1]

    def open(self, site, path=None, before=""):
        """`before` is a script that runs once the page is drawn, before the extension sees it."""
        page = self._new_page()
        page.route(f"{site.origin}/**", lambda route: route.fulfill(content_type="text/html", body=site.html))
        page.add_init_script(f"window.beforeExtension = () => {{ {before} }}")
        page.goto(site.origin + (path or site.new))
        return page

    def open_chat(self, site, name, *texts):
        """A saved chat, once the outbox holds its last message. The person and the assistant take turns."""
        page = self.open(site, site.saved + name)
        for position, text in enumerate(texts):
            say(page, "assistant" if position % 2 else "user", text)
        self.until_waiting(texts[-1])
        return page

    def popup(self):
        page = self._new_page()
        page.goto(f"{self.origin}/pages/popup.html")
        return page

    def idle(self):
        """Wait until each chat page and the worker say that they have acted on all that has happened."""
        chats = [page for page in self._opened if not page.is_closed() and page.url.startswith("https://")]
        eventually(lambda: self.options.evaluate(_SETTLE) == len(chats))

    def stored(self):
        return self.options.evaluate("chrome.storage.local.get()")

    def waiting(self):
        chats = (chat for key, chat in self.stored().items() if key.startswith("waiting:"))
        return {chat["id"]: [message["text"] for message in chat["messages"]] for chat in chats}

    def until_waiting(self, text):
        eventually(lambda: any(text in texts for texts in self.waiting().values()))

    def pass_minutes(self, minutes):
        """Move every stored time into the past, and ring the real alarm."""
        self.options.evaluate(_AGE, minutes * 60_000)
        self.options.evaluate(_RING)

    def deliver(self, minutes=5):
        self.pass_minutes(minutes)
        eventually(lambda: not self.waiting())

    def stop_worker(self):
        session = self.context.new_cdp_session(self.options)
        states = []
        session.on(
            "ServiceWorker.workerVersionUpdated",
            lambda event: states.extend(version["runningStatus"] for version in event["versions"]),
        )
        session.send("ServiceWorker.enable")
        session.send("ServiceWorker.stopAllWorkers")
        eventually(lambda: self.options.evaluate("true") and "stopped" in states)
        session.detach()


def say(page, role, text):
    page.evaluate("([role, text]) => say(role, text)", [role, text])


def draft(page):
    return page.inner_text(".box").strip()


def prefilled(page):
    return eventually(lambda: draft(page))
