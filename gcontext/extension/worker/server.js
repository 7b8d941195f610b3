// Requests to the gcontext server.

const TIMEOUT_MS = 20_000; // the browser stops a worker whose request takes 30 s
const LONGEST_PAUSE_SECONDS = 3_600;

export class ServerError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 when no answer came from gcontext.
   * @param {number} retrySeconds
   */
  constructor(message, status = 0, retrySeconds = 0) {
    super(message);
    this.status = status;
    this.retrySeconds = retrySeconds;
  }
}

/**
 * @param {string} base
 * @param {string} path
 * @param {(answer: any) => boolean} isExpected A proxy or a sign-in page can answer 200 too.
 * @param {RequestInit} [options]
 */
async function request(base, path, isExpected, options) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(base + path, {
    ...options,
    signal,
    cache: "no-store",
    credentials: "omit",
    redirect: "error",
  }).catch(() => {
    throw new ServerError(`No gcontext server answers at ${base}. Check the address, and that it is running.`);
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer && isExpected(answer)) return answer;
  const { status } = response;
  if (status === 429) {
    const seconds = Math.min(Number(response.headers.get("Retry-After")) || 60, LONGEST_PAUSE_SECONDS);
    throw new ServerError("The server asked for a pause.", status, seconds);
  }
  if (answer?.error && typeof answer.message === "string") {
    const sentence = answer.message.replace(/^\w+: /, "");
    throw new ServerError(sentence.charAt(0).toUpperCase() + sentence.slice(1), status);
  }
  const other = `No gcontext server is at ${base}: something else answered, with status ${status}.`;
  throw new ServerError(status === 500 ? "The server failed (status 500)." : other, response.ok ? 0 : status);
}

/**
 * Asked without the key, so that a mistyped address never receives it.
 * @param {string} url
 */
export async function checkHealth(url) {
  await request(url, "/health", (answer) => answer.service === "gcontext");
}

/**
 * @param {Settings} settings
 * @returns {Promise<VaultContext>}
 */
export async function getContext({ url, key }) {
  const { text, paused, capture } = await request(
    url,
    "/api/context",
    (answer) => typeof answer.text === "string" && Array.isArray(answer.paused),
    { headers: { Authorization: `Bearer ${key}` } },
  );
  return { text, paused, capture: capture === true, fetchedAt: Date.now() };
}

/**
 * @param {Settings} settings
 * @param {string} draft
 * @returns {Promise<string | null>}
 */
export async function postRecall({ url, key }, draft) {
  const answer = await request(url, "/api/recall", ({ text }) => text === null || typeof text === "string", {
    method: "POST",
    headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
    body: JSON.stringify({ draft }),
  });
  return answer.text;
}

/**
 * Returns only once the server has said that it stored the messages.
 * @param {Settings} settings
 * @param {WaitingChat} chat
 */
export async function postCapture({ url, key }, { site, id, title, messages }) {
  await request(url, "/api/capture", (answer) => answer.ok === true && Number.isInteger(answer.stored), {
    method: "POST",
    headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
    body: JSON.stringify({ site, id, title, messages: messages.map(({ role, text }) => ({ role, text })) }),
  });
}
