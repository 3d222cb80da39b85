// `fetch` on `wasi:http`. The engine's own can't tell a server that is down from one that is not granted, and leaves
// its handles to the garbage collector.

import { exchange } from "./exchange.js";
import { Fatal, Retry } from "./failures.js";

const LONGEST_DELAY = 3_600_000;
/** Each request holds a few of the host's handles, of which there are 2,048. */
const MOST_AT_ONCE = 64;

/** @type {(() => void)[]} */
const waiting = [];
let underWay = 0;

/**
 * The answers that have not come yet.
 * @type {Set<Promise<Response>>}
 */
export const unanswered = new Set();

globalThis.fetch = fetch;

/**
 * The standard `fetch`, which is also the global one. It follows no redirect, and reads the whole answer before it
 * returns. It throws `Retry` where no answer comes, or none within an `AbortSignal.timeout`, and `Fatal` for a server
 * that is not granted.
 * @param {string | URL | Request} resource
 * @param {RequestInit} [options]
 */
export async function fetch(resource, options) {
  const answer = ask(resource, options ?? {});
  unanswered.add(answer);
  try {
    return await answer;
  } finally {
    unanswered.delete(answer);
  }
}

/**
 * @param {string | URL | Request} resource
 * @param {RequestInit} options
 */
async function ask(resource, { signal, ...options }) {
  const url = resource instanceof Request ? resource.url : String(resource);
  const place = placeOf(url);
  if (!place) throw new TypeError("`fetch` needs a URL like https://host/path, without a user");
  const request = new Request(resource, options);
  const body = request.body && new Uint8Array(await request.arrayBuffer());
  if (underWay < MOST_AT_ONCE) underWay += 1;
  else await new Promise((resolve) => waiting.push(() => resolve(undefined)));
  try {
    if (signal?.aborted) throw signal.reason;
    const response = await exchange(request, body, place, signal ?? undefined);
    return Object.defineProperty(response, "url", { value: url });
  } catch (thrown) {
    const isLate = thrown instanceof DOMException && thrown.name === "TimeoutError";
    throw isLate ? new Retry(`no answer from ${place} in time`) : thrown;
  } finally {
    const next = waiting.shift();
    if (next) next();
    else underWay -= 1;
  }
}

/**
 * Returns a response with a status of 2xx. For 408, 429 and 5xx it throws `Retry`, with the delay of `Retry-After` up
 * to an hour, and for any other `Fatal`.
 * @param {Response} response
 */
export function ensureOk(response) {
  const { status } = response;
  if (response.ok) return response;
  const message = `${placeOf(response.url) ?? "the server"} answered ${status}`;
  if (status < 400) throw new Fatal(`${message}, and redirects are not followed; correct the URL`);
  if (status < 500 && status !== 408 && status !== 429) throw new Fatal(message);
  const after = response.headers.get("retry-after") ?? "";
  const delay = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  throw new Retry(message, { delay: delay > 0 ? Math.min(delay, LONGEST_DELAY) : undefined });
}

/**
 * `host:port`, if this is a URL that can be fetched.
 * @param {string} text
 */
export function placeOf(text) {
  try {
    const { protocol, username, password, hostname, port } = new URL(text);
    const usual = { "http:": 80, "https:": 443 }[protocol];
    return usual && !username && !password ? `${hostname}:${port || usual}` : undefined;
  } catch {
    return undefined;
  }
}
