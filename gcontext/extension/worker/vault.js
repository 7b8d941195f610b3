// What is known about the vault: its cached map, what the key may do, and the last thing that went wrong.

import { getContext, postRecall, ServerError } from "./server.js";
import { exclusively, read, remove, sameSettings, write } from "./storage.js";

const STALE_MS = 5 * 60_000;
const PATIENCE_MS = 3_000;
const BAD_KEY = 401;
const FORBIDDEN = 403;
export const LOCKED = 423;

/**
 * Store an outcome, unless the person has changed vaults since it was asked for.
 * @param {Settings} settings
 * @param {() => Promise<void>} store
 */
function ifStillCurrent(settings, store) {
  return exclusively(async () => {
    if (sameSettings(settings, (await read("settings")).settings)) await store();
  });
}

/**
 * @param {Settings} settings
 * @param {ServerError} error
 * @param {boolean} closed Whether the vault itself said no, in which case its map must go too.
 */
export function noteFailure(settings, error, closed = [BAD_KEY, LOCKED].includes(error.status)) {
  return ifStillCurrent(settings, async () => {
    const { context } = await read("context");
    if (closed && context) await write({ context: { ...context, text: null } });
    if (error.retrySeconds) await write({ retryAt: Date.now() + error.retrySeconds * 1000 });
    await write({ problem: error.message });
  });
}

/** @param {Settings} settings */
export function noteSuccess(settings) {
  return ifStillCurrent(settings, () => remove("problem"));
}

export async function refresh() {
  const { settings } = await read("settings");
  if (!settings) return;
  try {
    const context = await getContext(settings);
    await ifStillCurrent(settings, () => write({ context }));
    await noteSuccess(settings);
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    await noteFailure(settings, error, [BAD_KEY, FORBIDDEN, LOCKED].includes(error.status));
  }
}

export async function refreshIfStale() {
  const { context, retryAt = 0 } = await read("context", "retryAt");
  if (Date.now() >= retryAt && (!context?.text || Date.now() - context.fetchedAt >= STALE_MS)) await refresh();
}

/**
 * The server is asked first, so that a lock holds at once. The cache serves when it is slow or away.
 * @param {Site} site
 */
export async function prefillFor(site) {
  const { context: cached } = await read("context");
  const fresh = refresh().catch(console.warn);
  await (cached?.text ? Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]) : fresh);
  const { context } = await read("context");
  return context && !context.paused.includes(site.id) ? context.text : null;
}

/**
 * The lines that bear on a draft. Neither is kept.
 * @param {string} draft
 */
export async function recallFor(draft) {
  const { settings } = await read("settings");
  if (!settings) return null;
  try {
    return await postRecall(settings, draft);
  } catch (error) {
    if (!(error instanceof ServerError)) throw error;
    await noteFailure(settings, error);
    return null;
  }
}
