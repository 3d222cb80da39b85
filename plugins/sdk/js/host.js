// The host's small services.

import * as host from "tailrace:plugin/host@1.0.0";
import * as stored from "tailrace:plugin/state@1.0.0";
import { getEnvironment } from "wasi:cli/environment@0.2.0";
import { fromUtf8, parseJson, toJson, toUtf8 } from "./json.js";

/** @param {Parameters<typeof host.log>[0]} level */
const at = (level) => (/** @type {string} */ message) => host.log(level, String(message));

/** Writes to the host's log, as `console` does at `info`. Name a row by its table and id, never by its values. */
export const log = { trace: at("trace"), debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };

/**
 * Adds to one of the plugin's counters, which `tailrace status` shows.
 * @param {string} name
 */
export function count(name, amount = 1) {
  if (amount < 0) throw new RangeError("a counter can only rise");
  host.count(name, BigInt(amount));
}

/**
 * An environment variable that `allow.env` lists.
 * @param {string} name
 */
export function env(name) {
  return getEnvironment().find(([key]) => key === name)?.[1];
}

/** The values of a transform that says `keepsState`. They are stored as JSON, and committed with the position. */
export const state = {
  /**
   * @param {string} key
   * @returns {any} `undefined` if there is none.
   */
  get(key) {
    const bytes = stored.get(key);
    return bytes && parseJson(fromUtf8(bytes));
  },

  /**
   * @param {string} key
   * @param {unknown} value
   */
  set(key, value) {
    stored.set(key, toUtf8(toJson(value)));
  },

  /** @param {string} key */
  delete(key) {
    stored.delete(key);
  },
};
