// How one input table's rows are shown to a transform's `row`, and how what that returns becomes cells of its outputs.
// A value that is still the one that was shown goes out as the cell that it came from, so no conversion can alter it.

import { hasRow, keyOf } from "./changes.js";
import { isIntact, toCell } from "./values.js";

/** @import { Table, TableEditor } from "./table.js" */
/** @import { Cell, Change, Op, Row } from "./types.js" */

/**
 * An image as it came, and the values that were shown for it.
 * @typedef {{ cells: Cell[], values: unknown[] }} Shown
 */

/**
 * @typedef {object} Made
 * @property {Op} op
 * @property {TableEditor} table
 * @property {Image | undefined} before
 * @property {Image | undefined} after
 */

/**
 * `edited` has the indexes of the cells that differ from what the host would carry over by itself.
 * @typedef {{ cells: Cell[], edited: number[] }} Image
 */

export class Mapping {
  /** For each output, the input column that each of its columns comes from, or -1. */
  #sources;
  /** For each output, the names that a row can have. */
  #allowed;

  /**
   * @param {Table} input
   * @param {TableEditor[]} outputs
   */
  constructor(input, outputs) {
    this.input = input;
    this.outputs = outputs;
    const same = outputs.find((output) => output.id === input.id);
    /** Rows are shown under the first output's name. */
    this.shown = outputs[0] ?? input;
    /** A renamed column has its new name. A dropped one can still be read, unless another has taken its name. */
    this.names = input.columns.map(({ id, name }) => {
      const kept = same?.columns.find((column) => column.id === id);
      return kept?.name ?? (same?.column(name) ? undefined : name);
    });
    const indexes = new Map(this.names.map((name, index) => [name, index]));
    this.#sources = outputs.map(({ columns }) => columns.map(({ name }) => indexes.get(name) ?? -1));
    this.#allowed = outputs.map(({ columns }) => new Set([...this.names, ...columns.map(({ name }) => name)]));
  }

  /**
   * @param {Change} change What `row` returned.
   * @param {Shown | undefined} before
   * @param {Shown | undefined} after
   * @returns {Made}
   */
  make(change, before, after) {
    const { op, schema, table: name } = change ?? {};
    if (!hasRow(op)) {
      throw new TypeError("`row` must return nothing, or changes whose `op` is read, insert, update or delete");
    }
    const nth = this.outputs.findIndex((output) => output.name === name && output.schema === schema);
    if (nth < 0) throw new TypeError(`\`shape\` has not made ${this.input} a table of the name that \`row\` gave`);
    const table = this.outputs[nth];
    const isKeyed = table.key.length > 0;
    let old = op === "update" || op === "delete" ? change.before : null;
    // A row that is turned into a delete has its key only in `after`, if at all in `before`.
    if (op === "delete" && change.after) {
      old = isKeyed ? { ...old, ...keyOf(table.key, old, change.after) } : (old ?? change.after);
    }
    if (op !== "delete" && !change.after) throw new TypeError(`a change of the op \`${op}\` needs \`after\``);
    if (!old && (op === "delete" || (op === "update" && !isKeyed))) {
      throw new TypeError(`a change of the op \`${op}\` needs \`before\``);
    }
    return {
      op,
      table,
      before: old ? this.#image(nth, old, before, after, isKeyed) : undefined,
      after: op !== "delete" && change.after ? this.#image(nth, change.after, after, before, false) : undefined,
    };
  }

  /**
   * @param {number} nth The output.
   * @param {Row} row
   * @param {Shown | undefined} own The same image as it came.
   * @param {Shown | undefined} other The other one, from which values may have been taken.
   * @param {boolean} isPartial Whether a value that is missing is omitted, and not null.
   * @returns {Image}
   */
  #image(nth, row, own, other, isPartial) {
    const [table, sources, allowed] = [this.outputs[nth], this.#sources[nth], this.#allowed[nth]];
    for (const name in row) {
      if (allowed.has(name)) continue;
      throw new TypeError(`${table} has no column \`${name}\`; declare it in \`columns\`, or add it in \`shape\``);
    }
    /** @type {Image} */
    const image = { cells: [], edited: [] };
    for (let index = 0; index < sources.length; index++) {
      const column = table.columns[index];
      const at = sources[index];
      const value = Object.hasOwn(row, column.name) ? row[column.name] : undefined;
      if (at >= 0 && own && this.#isUntouched(value, own, at)) {
        image.cells.push(own.cells[at]);
        continue;
      }
      let cell;
      if (value === undefined) cell = isPartial ? undefined : toCell(null, column);
      else cell = at >= 0 && other && this.#isUntouched(value, other, at) ? other.cells[at] : toCell(value, column);
      image.cells.push(cell);
      if (at >= 0 || value !== undefined) image.edited.push(index);
    }
    return image;
  }

  /**
   * @param {unknown} value
   * @param {Shown} shown
   * @param {number} at
   */
  #isUntouched(value, { cells, values }, at) {
    if (!Object.is(value, values[at])) return false;
    return typeof value !== "object" || value === null || isIntact(value, cells[at], this.input.columns[at].kind);
  }
}
