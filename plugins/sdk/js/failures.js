// What a plugin throws to tell the host what should happen next.

import { Failure } from "tailrace:plugin/host@1.0.0";
import { explain } from "./stack.js";

/** Nothing was lost: the same call is made again, after a back-off or after `delay` milliseconds. */
export class Retry extends Error {
  name = "Retry";

  /**
   * @param {string} message
   * @param {{ delay?: number }} [options]
   */
  constructor(message, { delay } = {}) {
    super(message);
    this.delay = delay;
  }
}

/** What a sink was given since its last flush is gone: it is opened anew, and given that again. */
export class BufferLost extends Error {
  name = "BufferLost";
}

/** This row is refused. It stops the run, or becomes a dead letter. Give no values in the message. */
export class Reject extends Error {
  name = "Reject";
}

/** The config is wrong at this key, which is a dotted path such as `columns.0`. */
export class BadConfig extends Error {
  name = "BadConfig";

  /**
   * @param {string} key
   * @param {string} message
   */
  constructor(key, message) {
    super(message);
    this.key = key;
  }
}

/** The run must stop. */
export class Fatal extends Error {
  name = "Fatal";
}

/**
 * The reason to reject the row on which this was thrown. What concerns the whole call is thrown on.
 * @param {unknown} thrown
 */
export function reasonToReject(thrown) {
  if (concernsTheCall(thrown)) throw thrown;
  return thrown instanceof Reject ? thrown.message : explain(thrown);
}

/**
 * What to throw in place of this, so that an exception says what the plugin was working on.
 * @param {unknown} thrown
 * @param {string} subject
 */
export function locate(thrown, subject) {
  if (concernsTheCall(thrown)) return thrown;
  const advice = thrown instanceof Reject ? "\nTo refuse one row, throw in `batch.forEach` or call `batch.reject`" : "";
  return new Fatal(`failed on ${subject}: ${explain(thrown)}${advice}`);
}

/** @param {unknown} thrown */
function concernsTheCall(thrown) {
  return [Retry, BufferLost, BadConfig, Fatal].some((kind) => thrown instanceof kind);
}

/**
 * Makes a function that the host can call, which answers with a failure where the given one throws.
 * @template {unknown[]} Arguments
 * @param {(...given: Arguments) => unknown} work
 */
export function exported(work) {
  return async (/** @type {Arguments} */ ...given) => {
    try {
      return { tag: "ok", val: await work(...given) };
    } catch (thrown) {
      return { tag: "err", val: failure(thrown) };
    }
  };
}

/** @param {unknown} thrown */
function failure(thrown) {
  if (thrown instanceof Retry) {
    // Without a delay the host backs off, which one of zero would prevent.
    const delay = Math.ceil(thrown.delay ?? 0);
    return Failure.retry(thrown.message, delay > 0 && Number.isFinite(delay) ? BigInt(delay) : undefined);
  }
  if (thrown instanceof BufferLost) return Failure.bufferLost(thrown.message);
  if (thrown instanceof BadConfig) return Failure.badConfig(String(thrown.key), thrown.message);
  return Failure.fatal(thrown instanceof Fatal ? thrown.message : explain(thrown));
}
