// The service worker: the only part that holds the key or talks to the server.

import { markers, sites } from "./data.js";
import { deliver, QUIET_MS } from "./delivery.js";
import { add, discard, waitingChats } from "./outbox.js";
import { save } from "./settings.js";
import { read } from "./storage.js";
import { prefillFor, recallFor, refresh, refreshIfStale } from "./vault.js";

const ALARM = "tick";
/** @type {Promise<unknown>} */
let ticks = Promise.resolve();

/** What a chat site's content script may ask. @type {Record<string, (site: Site, body: any) => Promise<unknown>>} */
const forSites = {
  setup: async (site) => ({ site, markers: await markers }),
  prefill: prefillFor,
  recall: (_site, draft) => recallFor(String(draft)),
  report: add,
  retract: (site, id) => discard({ site: site.id, id }),
};

/** What the options page and the popup may ask. @type {Record<string, (body: any) => Promise<unknown>>} */
const forOwnPages = {
  settings: async () => (await read("settings")).settings,
  save,
  status,
  refresh,
  discard,
  settle: () => ticks.then(() => true),
  sendNow: () => deliver({ now: true }),
};

/** @typedef {Awaited<ReturnType<typeof status>>} Status */

async function status() {
  const { settings, context, problem, full } = await read("settings", "context", "problem", "full");
  return {
    url: settings?.url,
    problem,
    full,
    capture: context?.capture,
    paused: context?.paused ?? [],
    siteNames: Object.fromEntries((await sites).map(({ id, name }) => [id, name])),
    waiting: (await waitingChats()).map(({ site, id, title, messages, changedAt, refused }) => ({
      site,
      id,
      title,
      count: messages.length,
      dueAt: changedAt + QUIET_MS,
      refused: refused?.why,
    })),
  };
}

/**
 * @param {{type: string, body: unknown}} message
 * @param {chrome.runtime.MessageSender} sender
 */
async function answer({ type, body }, { origin }) {
  if (origin === location.origin && Object.hasOwn(forOwnPages, type)) return forOwnPages[type](body);
  const site = (await sites).find((candidate) => candidate.origin === origin);
  if (site && Object.hasOwn(forSites, type)) return forSites[type](site, body);
  throw new Error(`${origin} may not ask for ${type}.`);
}

async function keepAlarm() {
  // Creating it again would put it off, and a worker that starts often would then never send.
  if (!(await chrome.alarms.get(ALARM))?.periodInMinutes) await chrome.alarms.create(ALARM, { periodInMinutes: 1 });
}

chrome.runtime.onMessage.addListener((message, sender, respond) => {
  answer(message, sender).then(
    (value) => respond({ value }),
    (error) => respond({ error: error.message }),
  );
  return true;
});
chrome.alarms.onAlarm.addListener(() => {
  const tick = refreshIfStale().finally(deliver);
  ticks = Promise.allSettled([ticks, tick]).then(() => {});
});
chrome.runtime.onStartup.addListener(keepAlarm);
chrome.runtime.onInstalled.addListener(async ({ reason }) => {
  if (reason === "install" && !(await read("settings")).settings) await chrome.runtime.openOptionsPage();
});
keepAlarm();
