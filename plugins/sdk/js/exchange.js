// One request and its answer on `wasi:http`. Each handle is given back at once, since the host allows only so many.
// Messages name only a host and a port, since the rest of a URL may hold a secret.

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.0";
import { poll } from "wasi:io/poll@0.2.0";
import { Fatal, Retry } from "./failures.js";
import { fromUtf8, toUtf8 } from "./json.js";
import { sleep } from "./time.js";

/** @import { FutureIncomingResponse, IncomingResponse, Variant } from "wasi:http/types@0.2.0" */
/** @import { Pollable } from "wasi:io/poll@0.2.0" */

const PIECE = 65_536n;
const LONGEST_PAUSE = 20;
const WITHOUT_BODY = [204, 205, 304];

/**
 * @param {Request} request
 * @param {Uint8Array | null} bytes Its body.
 * @param {string} place
 * @param {AbortSignal | undefined} signal
 */
export async function exchange(request, bytes, place, signal) {
  const outgoing = prepare(request, bytes);
  const body = outgoing.body();
  using pending = start(outgoing, body, place);
  let isWhole = false;
  try {
    isWhole = !bytes || (await write(body, bytes, pending, signal));
  } finally {
    finish(body, isWhole);
  }
  // Other requests that are ready start meanwhile, and the host works on all of them while this one waits.
  await sleep(0);
  using answered = pending.subscribe();
  await until([answered], signal);
  const answer = pending.get().val;
  if (answer.tag === "err") throw failure(answer.val, place);
  using incoming = answer.val;
  const init = { status: incoming.status(), headers: headersOf(incoming) };
  const content = await read(incoming, place, signal);
  return new Response(WITHOUT_BODY.includes(init.status) ? null : content, init);
}

/**
 * Waits until one of these is ready. The engine can't do that and run its timers too, which a signal needs.
 * @param {Pollable[]} events
 * @param {AbortSignal | undefined} signal
 */
async function until(events, signal) {
  for (let pause = 1; signal && !events.some((event) => event.ready()); pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    // The engine's `throwIfAborted` ends the whole call.
    if (signal.aborted) throw signal.reason;
    await sleep(pause);
  }
  return poll(events);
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
    outgoing?.[Symbol.dispose]();
    throw new TypeError(`the request's ${outgoing ? "method or URL" : "headers"} can't be sent`, { cause });
  }
}

/**
 * @param {OutgoingRequest} outgoing
 * @param {OutgoingBody} body
 * @param {string} place
 */
function start(outgoing, body, place) {
  try {
    return handle(outgoing, undefined);
  } catch (thrown) {
    finish(body, false);
    throw failure(payloadOf(thrown), place);
  }
}

/**
 * Returns whether all was sent. It gives up once the answer has come, since the server may have stopped reading.
 * @param {OutgoingBody} body
 * @param {Uint8Array} bytes
 * @param {FutureIncomingResponse} pending
 * @param {AbortSignal | undefined} signal
 */
async function write(body, bytes, pending, signal) {
  using stream = body.write();
  using writable = stream.subscribe();
  using answered = pending.subscribe();
  let rest = bytes;
  try {
    while (rest.length > 0 && (await until([writable, answered], signal)).includes(0)) {
      const room = Number(stream.checkWrite());
      stream.write(rest.subarray(0, room));
      rest = rest.subarray(room);
    }
  } catch (thrown) {
    payloadOf(thrown);
  }
  return rest.length === 0;
}

/**
 * @param {OutgoingBody} body
 * @param {boolean} isWhole
 */
function finish(body, isWhole) {
  try {
    if (isWhole) OutgoingBody.finish(body, undefined);
    else body[Symbol.dispose]();
  } catch {
    // The host has taken the body back, and the answer will say what went wrong.
  }
}

/** @param {IncomingResponse} incoming */
function headersOf(incoming) {
  using fields = incoming.headers();
  const headers = new Headers();
  for (const [name, bytes] of fields.entries()) {
    headers.append(name, bytes.some((byte) => byte > 127) ? String.fromCharCode(...bytes) : fromUtf8(bytes));
  }
  return headers;
}

/**
 * @param {IncomingResponse} incoming
 * @param {string} place
 * @param {AbortSignal | undefined} signal
 */
async function read(incoming, place, signal) {
  using body = incoming.consume();
  using stream = body.stream();
  using readable = stream.subscribe();
  /** @type {Uint8Array[]} */
  const pieces = [];
  try {
    for (;;) {
      await until([readable], signal);
      pieces.push(stream.read(PIECE));
    }
  } catch (thrown) {
    if (payloadOf(thrown).tag !== "closed") throw new Retry(`the answer from ${place} broke off`);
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
  if (thrown.payload.tag === "last-operation-failed") thrown.payload.val[Symbol.dispose]();
  return thrown.payload;
}

/**
 * @param {Variant} code
 * @param {string} place
 */
function failure({ tag, val }, place) {
  if (tag === "HTTP-request-denied") return new Fatal(`it may not reach ${place}; add that to \`allow.http\``);
  return new Retry(`no answer from ${place}: ${typeof val === "string" ? val : tag.replaceAll("-", " ")}`);
}
