// Watches a chat site. It holds no key and makes no request: the worker does both.

const LOOK_EVERY_MS = 250;
const RETRY_MS = 30_000;

/**
 * @param {string} type
 * @param {unknown} [body]
 */
async function askWorker(type, body) {
  const { value, error } = await chrome.runtime.sendMessage({ type, body });
  if (error) throw new Error(error);
  return value;
}

/** @param {{site: Site, markers: Markers}} setup */
function watch({ site, markers }) {
  const page = new ChatPage(site);
  const prefill = new Prefill(
    page,
    markers,
    () => askWorker("prefill"),
    (draft) => askWorker("recall", draft),
  );
  const capture = new Capture(
    page,
    (report) => askWorker("report", report),
    (id) => askWorker("retract", id),
  );
  const observer = new MutationObserver(lookSoon);
  let timer = 0;
  /** @type {Promise<unknown>} */
  let updates = Promise.resolve();

  /** @param {Prefill | Capture} part */
  function update(part) {
    // An updated or removed extension leaves its old scripts running in open tabs.
    if (!chrome.runtime?.id) return observer.disconnect();
    const done = part.update().catch(() => setTimeout(lookSoon, RETRY_MS));
    updates = updates.then(() => done);
  }

  function look() {
    timer = 0;
    update(capture);
    update(prefill);
  }

  /** Resolves once the page as it is now has been acted on. The second look sees what the first one did. */
  async function settle() {
    for (let looks = 0; looks < 2; looks++) {
      await updates;
      look();
    }
    await updates;
  }

  function lookSoon() {
    timer ||= setTimeout(look, LOOK_EVERY_MS);
  }

  observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
  // `navigate` comes just before the URL changes, which is the last chance to see the chat that is being left.
  navigation.addEventListener("navigate", look);
  navigation.addEventListener("currententrychange", lookSoon);
  addEventListener("pagehide", () => update(capture));
  chrome.runtime.onMessage.addListener((message, _sender, respond) => {
    if (message?.type === "settle") {
      settle().then(() => respond(true));
      return true;
    }
    /** @type {PageCheck} */
    const check = {
      site: site.id,
      composerFound: page.composer() !== null,
      isPrivate: page.isPrivate,
      messages: page.messages().length,
    };
    respond(check);
  });
  look();
}

askWorker("setup").then(watch);
