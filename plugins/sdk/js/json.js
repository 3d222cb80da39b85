// JSON and UTF-8 that lose nothing: no digit of a long number, and no byte order mark at the start of a text.

import { Decimal } from "./decimal.js";

/** @type {(text: string) => unknown} */
const rawJson = Reflect.get(JSON, "rawJSON");
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const encoder = new TextEncoder();
/** A double holds any 15 digits, with any exponent of two. */
const MAY_LOSE_DIGITS = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;

// `JSON.stringify` would throw, and only once a table's numbers had grown large.
Object.defineProperty(BigInt.prototype, "toJSON", {
  configurable: true,
  writable: true,
  value() {
    return rawJson(String(this));
  },
});

/** One that was a number in its document, and stays one. */
class JsonDecimal extends Decimal {
  toJSON() {
    return rawJson(this.text);
  }
}

export const fromUtf8 = (/** @type {Uint8Array} */ bytes) => decoder.decode(bytes);
export const toUtf8 = (/** @type {string} */ text) => encoder.encode(text);

/**
 * A number that a double can't hold becomes a BigInt or a Decimal.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  return MAY_LOSE_DIGITS.test(text) ? JSON.parse(text, exactly) : JSON.parse(text);
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source: string }} [context]
 */
function exactly(_key, value, context) {
  if (typeof value !== "number" || !context || !MAY_LOSE_DIGITS.test(context.source)) return value;
  if (/^-?\d+$/.test(context.source)) return Number.isSafeInteger(value) ? value : BigInt(context.source);
  // Written out, a number with such an exponent would take the plugin's time and memory.
  if (/e[+-]?\d{4}/i.test(context.source)) return rawJson(context.source);
  const exact = new JsonDecimal(context.source);
  return exact.equals(value) ? value : exact;
}

/**
 * A number that is not finite as a string, as in the native format. `JSON.stringify` would make it null.
 * @param {unknown} value
 */
export const spelled = (value) => (typeof value === "number" && !Number.isFinite(value) ? String(value) : value);

/** @param {unknown} value */
export function toJson(value) {
  const text = JSON.stringify(value);
  if (text === undefined) throw new TypeError(`JSON can't hold a value of the type ${typeof value}`);
  return text.includes("null") ? JSON.stringify(value, (_, inner) => spelled(inner)) : text;
}
