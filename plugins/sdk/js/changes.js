// From the buffer that `batch.pack` gives, which wit/data.wit describes, to changes with natural values.

import { fromUtf8 } from "./json.js";
import { toNatural } from "./values.js";

/** @import { Batch } from "tailrace:plugin/data@1.0.0" */
/** @import { Table } from "./table.js" */
/** @import { Cell, Change, Column, Op, Row } from "./types.js" */

/**
 * A change as it came, with a cell for each column of its table.
 * @typedef {object} Packed
 * @property {Op} op
 * @property {bigint} table
 * @property {string} id
 * @property {bigint | undefined} time
 * @property {Cell[] | null} before
 * @property {Cell[] | null} after
 */

/**
 * How a table's changes are shown.
 * @typedef {object} View
 * @property {Table} input
 * @property {Pick<Table, "schema" | "name" | "key">} shown
 * @property {(string | undefined)[]} names For each column of the input, unless it is not shown.
 */

/** @type {Op[]} */
const OPS = ["read", "insert", "update", "delete", "truncate", "schema", "drop"];
const NONE = 0xffff_ffff;
const ABSENT = 0xffff_fffe;

/** @param {Op} op */
export const hasRow = (op) => op === "insert" || op === "update" || op === "read" || op === "delete";

/**
 * @param {Batch} batch
 * @param {(table: bigint) => readonly Column[]} columnsOf
 * @returns {Packed[]}
 */
export function unpack(batch, columnsOf) {
  const [bytes, times] = [batch.pack(), batch.times()];
  const numbers = new DataView(bytes.buffer, bytes.byteOffset);
  let at = 0;
  const length = () => numbers.getUint32((at += 4) - 4, true);
  const cell = (/** @type {Column} */ column) => {
    const size = length();
    if (size >= ABSENT) return size === NONE ? null : undefined;
    const own = bytes.subarray(at, (at += size));
    return column.kind === "bytes" ? own : fromUtf8(own);
  };
  return batch.ids().map((id, index) => {
    const [op, table] = [OPS[bytes[at]], numbers.getBigUint64(at + 1, true)];
    at += 9;
    const before = length() === NONE ? null : columnsOf(table).map(cell);
    const after = length() === NONE ? null : columnsOf(table).map(cell);
    return { op, table, id, time: times[index], before, after };
  });
}

/**
 * @param {Cell[] | null} cells
 * @param {Table} table
 */
export function naturalValues(cells, { columns }) {
  return cells && cells.map((cell, index) => toNatural(cell, columns[index].kind));
}

/**
 * @param {Packed} packed
 * @param {View} view
 * @param {unknown[] | null} oldValues
 * @param {unknown[] | null} newValues
 * @returns {Change}
 */
export function toChange({ op, id, time }, { shown, names }, oldValues, newValues) {
  const before = oldValues && toRow(oldValues, names);
  const after = newValues && toRow(newValues, names);
  const key = shown.key.length > 0 && hasRow(op) ? keyOf(shown.key, before, after) : null;
  const date = time === undefined ? null : new Date(Number(time / 1000n));
  return { op, schema: shown.schema, table: shown.name, id, time: date, key, before, after };
}

/**
 * @param {readonly string[]} names
 * @param {Row | null} before
 * @param {Row | null} after
 */
export function keyOf(names, before, after) {
  return toRow(names.map((name) => (before?.[name] === undefined ? after?.[name] : before[name])), names);
}

/**
 * It has no prototype, since a column can be named `constructor` or `__proto__`.
 * @param {unknown[]} values
 * @param {readonly (string | undefined)[]} names
 * @returns {Row}
 */
function toRow(values, names) {
  const row = Object.create(null);
  for (let index = 0; index < values.length; index++) {
    const name = names[index];
    if (name !== undefined && values[index] !== undefined) row[name] = values[index];
  }
  return row;
}
