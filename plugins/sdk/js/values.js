// Between the host's cells and natural values.

import { Decimal } from "./decimal.js";
import { parseJson, toJson } from "./json.js";

/** @import { Value } from "tailrace:plugin/data@1.0.0" */
/** @import { Cell, Column, Kind } from "./types.js" */

const MOMENT = /^(?<day>(?:\d{4}|[+-]\d{6})-\d\d-\d\d)(?:T(?<time>\d\d:\d\d:\d\d)(?:\.(?<fraction>\d+))?Z?)?$/;
const [DAY, CLOCK] = [/(\d{4}|[+-]\d{6,})-\d\d-\d\d/.source, /\d{2,3}:\d\d:\d\d(\.\d+)?/.source];
/**
 * The host takes any text for these kinds, and it would be a sink that fails on it, or reads another time zone.
 * @type {Partial<Record<Kind, RegExp>>}
 */
const FORMS = {
  date: new RegExp(`^(${DAY}|-?infinity)$`),
  time: new RegExp(`^-?${CLOCK}$`),
  datetime: new RegExp(`^(${DAY}T${CLOCK}|-?infinity)$`),
  timestamp: new RegExp(`^(${DAY}T${CLOCK}Z|-?infinity)$`),
  bits: /^[01]*$/,
  uuid: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i,
  interval: /^(P[-\d.YMWDTHS]+|-?infinity)$/,
};

/** A Date that remembers its text, so that its microseconds last until it is set to another time. */
class Moment extends Date {
  #text = "";
  #time = NaN;

  /**
   * The constructor stays Date's, since libraries make their results with `new date.constructor(…)`.
   * @param {string} text
   */
  static of(text) {
    const moment = new this(text);
    moment.#time = moment.getTime();
    moment.#text = text;
    return moment;
  }

  toJSON() {
    return this.getTime() === this.#time ? this.#text : super.toJSON();
  }
}

/** Bytes that are base64 in JSON, as in the native format. */
class Bytes extends Uint8Array {
  toJSON() {
    return Reflect.get(this, "toBase64").call(this);
  }
}

/** @type {Partial<Record<Kind, (text: string) => unknown>>} */
const READERS = {
  boolean: (text) => text === "true",
  integer: readInteger,
  unsigned: readInteger,
  float32: Number,
  float64: Number,
  decimal: (text) => new Decimal(text),
  date: readMoment,
  datetime: readMoment,
  timestamp: readMoment,
  json: parseJson,
  array: parseJson,
};

/**
 * @param {Cell} cell
 * @param {Kind} kind
 */
export function toNatural(cell, kind) {
  if (typeof cell !== "string") return cell && new Bytes(cell);
  const read = READERS[kind];
  return read ? read(cell) : cell;
}

/**
 * Each integer has one form, so that `===` compares it rightly: a number, or a BigInt where no number is exact.
 * @param {string} text
 */
function readInteger(text) {
  const number = +text;
  return text.length < 16 || Number.isSafeInteger(number) ? number : BigInt(text);
}

/**
 * One that no Date can hold, such as `infinity` or a zero date, stays text.
 * @param {string} text
 */
function readMoment(text) {
  // The engine's time zone is UTC. It takes 30 February for a day in March, and the month 0 for December.
  const moment = Moment.of(text);
  const at = text.indexOf("-", 1);
  const isInMonth = moment.getUTCMonth() + 1 === twoDigits(text, at + 1);
  return isInMonth && moment.getUTCDate() === twoDigits(text, at + 4) ? moment : text;
}

/**
 * @param {string} text
 * @param {number} at
 */
function twoDigits(text, at) {
  return (text.charCodeAt(at) - 48) * 10 + text.charCodeAt(at + 1) - 48;
}

/** A transaction's changes share their time, so its text is made once. */
let lastCommit = { microseconds: 0n, text: "1970-01-01T00:00:00Z" };

/** @param {bigint} microseconds Since 1970. */
export function toCommitTime(microseconds) {
  if (microseconds !== lastCommit.microseconds) {
    const fraction = ((microseconds % 1_000_000n) + 1_000_000n) % 1_000_000n;
    const seconds = new Date(Number((microseconds - fraction) / 1000n)).toISOString().slice(0, -5);
    lastCommit = { microseconds, text: `${seconds}${`.${String(fraction).padStart(6, "0")}`.replace(/\.?0*$/, "")}Z` };
  }
  return Moment.of(lastCommit.text);
}

/**
 * Whether it is a copy of a Date that was shown, as `structuredClone` makes, which lacks only the microseconds.
 * @param {unknown} value
 * @param {unknown} shown
 */
export function isSameMoment(value, shown) {
  return shown instanceof Moment && value instanceof Date && value.getTime() === shown.getTime();
}

/**
 * Whether an object that `toNatural` made of this cell still says the same.
 * @param {unknown} value
 * @param {Cell} cell
 * @param {Kind} kind
 */
export function isIntact(value, cell, kind) {
  // Writing bytes back is quicker than comparing them.
  if (typeof cell !== "string") return false;
  if (value instanceof Moment) return value.toJSON() === cell;
  if (value instanceof Decimal) return true;
  const text = toJson(value);
  return text === cell || text === toJson(toNatural(cell, kind));
}

/**
 * @param {unknown} value
 * @param {Column} column
 * @returns {Cell}
 */
export function toCell(value, { name, kind, nullable }) {
  if (value === null && nullable) return null;
  const cell = value === null ? undefined : write(value, kind);
  if (cell !== undefined) return cell;
  const what = value === null ? "null" : `this ${Object.getPrototypeOf(value)?.constructor?.name ?? "Object"}`;
  throw new TypeError(`the ${kind} column \`${name}\` can't hold ${what}`);
}

/**
 * @param {unknown} value
 * @param {Kind} kind
 * @returns {Cell} `undefined` if it does not fit.
 */
function write(value, kind) {
  if (kind === "json") return toJson(value);
  if (kind === "array") return Array.isArray(value) ? toJson(value) : undefined;
  if (kind === "bytes") return value instanceof Uint8Array ? value : undefined;
  if (kind === "text" && typeof value === "string") return value;
  if (kind === "text" && value instanceof Uint8Array) return new Bytes(value).toJSON();
  if (value instanceof Date) return writeMoment(value, kind);
  const isNumber = typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;
  if (!isNumber && typeof value !== "string" && typeof value !== "boolean") return undefined;
  const text = String(value);
  switch (kind) {
    case "text":
      return text;
    case "boolean":
      return text === "true" || text === "false" ? text : undefined;
    case "integer":
    case "unsigned": {
      const [least, limit] = kind === "integer" ? [-(2n ** 63n), 2n ** 63n] : [0n, 2n ** 64n];
      const digits = /^(-?\d+)(?:\.0+)?$/.exec(text)?.[1];
      const isExact = typeof value !== "number" || Number.isSafeInteger(value);
      return digits && isExact && least <= BigInt(digits) && BigInt(digits) < limit ? digits : undefined;
    }
    case "float32":
    case "float64":
    case "decimal":
      if (!/^(-?(\d+(\.\d+)?(e[+-]?\d{1,4})?|Infinity)|NaN)$/.test(text)) return undefined;
      return kind === "decimal" ? new Decimal(text).text : text;
    default:
      return typeof value === "string" && FORMS[kind]?.test(value) !== false ? value : undefined;
  }
}

/**
 * @param {Date} date
 * @param {Kind} kind
 */
function writeMoment(date, kind) {
  const { day, time = "00:00:00", fraction = "" } = MOMENT.exec(date.toJSON() ?? "")?.groups ?? {};
  if (!day) return undefined;
  const clock = time + `.${fraction}`.replace(/\.?0*$/, "");
  /** @type {Partial<Record<Kind, string>>} */
  const forms = { date: day, time: clock, datetime: `${day}T${clock}`, timestamp: `${day}T${clock}Z` };
  return kind === "text" ? date.toJSON() : forms[kind];
}

/**
 * @param {Cell} cell
 * @returns {Value}
 */
export function toValue(cell) {
  if (typeof cell === "string") return { tag: "text", val: cell };
  return cell ? { tag: "bytes", val: cell } : { tag: cell === null ? "null" : "absent" };
}
