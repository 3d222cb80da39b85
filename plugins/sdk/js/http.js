// `fetch` on `wasi:http`. The engine's own can't tell a server that is down from one that is not granted, and leaves
// its handles to the garbage collector. Messages name only a host and a port, since the rest may hold a secret.

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.0";
import { poll } from "wasi:io/poll@0.2.0";
import { Fatal, Retry } from "./failures.js";
import { borrow, dispose } from "./handles.js";
import { fromUtf8, toUtf8 } from "./json.js";

/** @import { FutureIncomingResponse, IncomingResponse, Variant } from "wasi:http/types@0.2.0" */

const LONGEST_DELAY = 3_600_000;
const PIECE = 65_536n;
/** Each request holds a few of the host's handles, of which there are 2,048. */
const MOST_AT_ONCE = 64;
const WITHOUT_BODY = [204, 205, 304];

/** @type {(() => void)[]} */
const waiting = [];
let underWay = 0;

globalThis.fetch = fetch;

/**
 * The standard `fetch`, which is also the global one. It follows no redirect, reads the whole answer before it returns,
 * and waits as long as the plugin's `timeout` lets it. No answer throws `Retry`, and a server that is not granted `Fatal`.
 * @param {string | URL | Request} resource
 * @param {RequestInit} [options]
 */
export async function fetch(resource, options) {
  const url = resource instanceof Request ? resource.url : String(resource);
  const place = placeOf(url);
  if (!place) throw new TypeError("`fetch` needs a URL like https://host/path, without a user");
  const request = new Request(resource, options);
  const body = request.body && new Uint8Array(await request.arrayBuffer());
  if (underWay < MOST_AT_ONCE) underWay += 1;
  else await new Promise((resolve) => waiting.push(() => resolve(undefined)));
  try {
    const pending = send(request, body, place);
    // Other requests that are ready start meanwhile, and the host works on all of them while this one waits.
    await new Promise((resolve) => setTimeout(resolve));
    const response = borrow(pending, () => receive(pending, place));
    return Object.defineProperty(response, "url", { value: url });
  } finally {
    const next = waiting.shift();
    if (next) next();
    else underWay -= 1;
  }
}

/**
 * Returns a response with a status of 2xx. For 408, 429 and 5xx it throws `Retry`, with the delay of `Retry-After` up to
 * an hour, and for any other `Fatal`.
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

/**
 * @param {Request} request
 * @param {Uint8Array | null} bytes
 * @param {string} place
 */
function send(request, bytes, place) {
  const outgoing = prepare(request, bytes);
  const body = outgoing.body();
  let pending;
  try {
    pending = handle(outgoing, undefined);
  } catch (thrown) {
    dispose(body);
    throw failure(payloadOf(thrown), place);
  }
  try {
    if (!bytes || write(body, bytes, pending)) OutgoingBody.finish(body, undefined);
    else dispose(body);
  } catch {
    // The host has taken the body back, and the answer will say what went wrong.
  }
  return pending;
}

/**
 * @param {Request} request
 * @param {Uint8Array | null} bytes
 */
function prepare({ url, method, headers }, bytes) {
  const { protocol, host, pathname, search } = new URL(url);
  const entries = [...headers].filter(([name]) => name !== "content-length");
  if (bytes || ["POST", "PUT", "PATCH"].includes(method)) entries.push(["content-length", String(bytes?.length ?? 0)]);
  let outgoing;
  try {
    outgoing = new OutgoingRequest(Fields.fromList(entries.map(([name, value]) => [name, toUtf8(value)])));
    outgoing.setMethod({ tag: "other", val: method });
    outgoing.setScheme({ tag: protocol === "https:" ? "HTTPS" : "HTTP" });
    outgoing.setAuthority(host);
    outgoing.setPathWithQuery(pathname + search);
    return outgoing;
  } catch (cause) {
    if (outgoing) dispose(outgoing);
    throw new TypeError(`the request's ${outgoing ? "method or URL" : "headers"} can't be sent`, { cause });
  }
}

/**
 * Returns whether all was sent. It gives up once the answer has come, since the server may have stopped reading.
 * @param {OutgoingBody} body
 * @param {Uint8Array} bytes
 * @param {FutureIncomingResponse} pending
 */
function write(body, bytes, pending) {
  const stream = body.write();
  const signals = [stream.subscribe(), pending.subscribe()];
  let rest = bytes;
  try {
    while (rest.length > 0 && poll(signals).includes(0)) {
      const room = Number(stream.checkWrite());
      stream.write(rest.subarray(0, room));
      rest = rest.subarray(room);
    }
  } catch (thrown) {
    payloadOf(thrown);
  } finally {
    [...signals, stream].forEach(dispose);
  }
  return rest.length === 0;
}

/**
 * @param {FutureIncomingResponse} pending
 * @param {string} place
 */
function receive(pending, place) {
  borrow(pending.subscribe(), (answered) => answered.block());
  const answer = pending.get().val;
  if (answer.tag === "err") throw failure(answer.val, place);
  return borrow(answer.val, (incoming) => {
    const [status, headers] = [incoming.status(), new Headers()];
    const entries = borrow(incoming.headers(), (fields) => fields.entries());
    for (const [name, bytes] of entries) {
      headers.append(name, bytes.some((byte) => byte > 127) ? String.fromCharCode(...bytes) : fromUtf8(bytes));
    }
    const body = read(incoming, place);
    return new Response(WITHOUT_BODY.includes(status) ? null : body, { status, headers });
  });
}

/**
 * @param {IncomingResponse} incoming
 * @param {string} place
 */
function read(incoming, place) {
  const [body, pieces] = [incoming.consume(), /** @type {Uint8Array[]} */ ([])];
  const stream = body.stream();
  try {
    for (;;) pieces.push(stream.blockingRead(PIECE));
  } catch (thrown) {
    if (payloadOf(thrown).tag !== "closed") throw new Retry(`the answer from ${place} broke off`);
  } finally {
    [stream, body].forEach(dispose);
  }
  const whole = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  pieces.reduce((offset, piece) => (whole.set(piece, offset), offset + piece.length), 0);
  return whole;
}

/**
 * What the host answered in place of a result, less any handle in it. Other exceptions are thrown on.
 * @param {any} thrown
 * @returns {Variant}
 */
function payloadOf(thrown) {
  if (!thrown?.payload) throw thrown;
  if (thrown.payload.tag === "last-operation-failed") dispose(thrown.payload.val);
  return thrown.payload;
}

/**
 * @param {Variant} code
 * @param {string} place
 */
function failure({ tag, val }, place) {
  if (tag === "HTTP-request-denied") return new Fatal(`it is not allowed to reach ${place}`);
  return new Retry(`no answer from ${place}: ${typeof val === "string" ? val : tag.replaceAll("-", " ")}`);
}
