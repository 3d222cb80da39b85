// From the buffer that `batch.pack` gives, which wit/data.wit describes, to changes with natural values.
//
// The engine is an interpreter, in which `for…of`, `map` and destructuring a list cost microseconds each. So what runs
// for every row, here and in mapping.js and rows.js, has plain loops.

import { fromUtf8, spelled } from "./json.js";
import { toCommitTime, toNatural } from "./values.js";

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
 * An image as it came, and the values that are shown for it.
 * @typedef {{ cells: Cell[], values: unknown[] }} Shown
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
  const [bytes, ids, times] = [batch.pack(), batch.ids(), batch.times()];
  const numbers = new DataView(bytes.buffer, bytes.byteOffset);
  let at = 0;

  /** @param {bigint} table */
  function image(table) {
    at += 4;
    if (numbers.getUint32(at - 4, true) === NONE) return null;
    const columns = columnsOf(table);
    /** @type {Cell[]} */
    const cells = new Array(columns.length);
    for (let index = 0; index < columns.length; index++) {
      const size = numbers.getUint32(at, true);
      at += 4;
      if (size >= ABSENT) {
        cells[index] = size === NONE ? null : undefined;
        continue;
      }
      const own = bytes.subarray(at, (at += size));
      cells[index] = columns[index].kind === "bytes" ? own : fromUtf8(own);
    }
    return cells;
  }

  return ids.map((id, index) => {
    const op = OPS[bytes[at]];
    const table = numbers.getBigUint64(at + 1, true);
    at += 9;
    return { op, table, id, time: times[index], before: image(table), after: image(table) };
  });
}

/**
 * @param {Cell[] | null} cells
 * @param {Table} table
 * @returns {Shown | undefined}
 */
export function show(cells, { columns }) {
  if (!cells) return undefined;
  const values = new Array(cells.length);
  for (let index = 0; index < cells.length; index++) values[index] = toNatural(cells[index], columns[index].kind);
  return { cells, values };
}

/**
 * @param {Packed} packed
 * @param {View} view
 * @param {Shown | undefined} oldImage
 * @param {Shown | undefined} newImage
 * @returns {Change}
 */
export function toChange({ op, id, time }, { shown, names }, oldImage, newImage) {
  const before = oldImage ? toRow(oldImage.values, names) : null;
  const after = newImage ? toRow(newImage.values, names) : null;
  const key = shown.key.length > 0 && hasRow(op) ? keyOf(shown.key, before, after) : null;
  const date = time === undefined ? null : toCommitTime(time);
  return { op, schema: shown.schema, table: shown.name, id, time: date, key, before, after };
}

/**
 * @param {readonly string[]} names
 * @param {Row | null} before
 * @param {Row | null} after
 */
export function keyOf(names, before, after) {
  const values = new Array(names.length);
  for (let index = 0; index < names.length; index++) {
    const old = before?.[names[index]];
    values[index] = old === undefined ? after?.[names[index]] : old;
  }
  return toRow(values, names);
}

/**
 * It has no prototype, since a column can be named `constructor` or `__proto__`.
 * @param {unknown[]} values
 * @param {readonly (string | undefined)[]} names
 * @returns {Row}
 */
function toRow(values, names) {
  const row = Object.create(null);
  let isFinite = true;
  for (let index = 0; index < values.length; index++) {
    const name = names[index];
    const value = values[index];
    if (name === undefined || value === undefined) continue;
    row[name] = value;
    if (typeof value === "number" && value - value !== 0) isFinite = false;
  }
  return isFinite || names.includes("toJSON") ? row : Object.defineProperty(row, "toJSON", { value: spelledRow });
}

/** @this {Row} */
function spelledRow() {
  return Object.fromEntries(Object.entries(this).map(([name, value]) => [name, spelled(value)]));
}
