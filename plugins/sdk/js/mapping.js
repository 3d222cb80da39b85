// How one input table's rows are shown to a transform's `row`, and how what that returns becomes cells of its outputs.
// A value that is still the one that was shown goes out as the cell that it came from, so no conversion can alter it.

import { hasRow, keyOf } from "./changes.js";
import { TableEditor } from "./table.js";
import { isIntact, isSameMoment, toCell } from "./values.js";

/** @import { Shown } from "./changes.js" */
/** @import { Table } from "./table.js" */
/** @import { Cell, Column, Op, Row } from "./types.js" */

/**
 * @typedef {object} Made
 * @property {Op} op
 * @property {TableEditor} table
 * @property {Image | undefined} before
 * @property {Image | undefined} after
 */

/**
 * A change's images as they came. It has gaps if it is an update with omitted values.
 * @typedef {{ before: Shown | undefined, after: Shown | undefined, hasGaps: boolean }} Came
 */

/**
 * `edited` has the indexes of the cells that differ from what the host would carry over by itself.
 * @typedef {{ cells: Cell[], edited: number[] | undefined }} Image
 */

export class Mapping {
  /** For each output, the names that its columns have in a row. */
  #entries;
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
    const first = outputs.at(0);
    /** Rows are shown under the first output's name, and with its columns' names. */
    this.shown = first ?? input;
    const known = new Map(first?.columns.map((column) => [TableEditor.originOf(first, column), column.name]));
    /** A renamed column has its new name. A dropped one can still be read, unless another has taken its name. */
    this.names = input.columns.map(({ id, name }) => {
      if (!known.has(id) && !first?.column(name)) known.set(id, name);
      return known.get(id);
    });
    /** Whether the host would miss a column, since it moves a row into a copy by the names that it came with. */
    this.needsRows = this.shown.id !== input.id && input.columns.some(({ name }, at) => name !== this.names[at]);
    const indexes = new Map(this.names.map((name, index) => [name, index]));
    this.#entries = outputs.map((output) =>
      output.columns.map((column) => known.get(TableEditor.originOf(output, column)) ?? column.name),
    );
    this.#sources = this.#entries.map((entries) => entries.map((name) => indexes.get(name) ?? -1));
    this.#allowed = this.#entries.map((entries) => new Set([...this.names, ...entries]));
  }

  /**
   * The names that an output's key has in a row.
   * @param {number} nth
   */
  keyNames(nth) {
    const { key, columns } = this.outputs[nth];
    return key.map((name) => this.#entries[nth][columns.findIndex((column) => column.name === name)]);
  }

  /**
   * @param {any} change What `row` returned.
   * @param {Came} came
   * @returns {Made}
   */
  make(change, { before, after, hasGaps }) {
    const { op, schema, table: name } = change ?? {};
    if (!hasRow(op)) {
      throw new TypeError("`row` must return nothing, or changes whose `op` is read, insert, update or delete");
    }
    const isShown = name === this.shown.name && schema === this.shown.schema;
    const nth = isShown ? 0 : this.outputs.findIndex((output) => output.name === name && output.schema === schema);
    if (nth < 0) throw new TypeError(`\`shape\` has not made ${this.input} a table of the name that \`row\` gave`);
    const table = this.outputs[nth];
    const isKeyed = table.key.length > 0;
    let old = op === "update" || op === "delete" ? change.before : null;
    // A row that is turned into a delete has its key only in `after`, if at all in `before`.
    if (op === "delete" && change.after) {
      old = isKeyed ? { ...old, ...keyOf(this.keyNames(nth), old, change.after) } : (old ?? change.after);
    }
    if (op !== "delete" && !change.after) throw new TypeError(`a change of the op \`${op}\` needs \`after\``);
    if (!old && (op === "delete" || (op === "update" && !isKeyed))) {
      throw new TypeError(`a change of the op \`${op}\` needs \`before\``);
    }
    // What a plugin could not compute, for want of an omitted value, must not overwrite what the sinks have.
    return {
      op,
      table,
      before: old ? this.#image(nth, old, before, after, isKeyed) : undefined,
      after: op !== "delete" && change.after ? this.#image(nth, change.after, after, before, hasGaps) : undefined,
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
    const table = this.outputs[nth];
    const sources = this.#sources[nth];
    const entries = this.#entries[nth];
    /** @type {Image} */
    const image = { cells: new Array(sources.length), edited: undefined };
    let found = 0;
    for (let index = 0; index < sources.length; index++) {
      const column = table.columns[index];
      const at = sources[index];
      const value = Object.hasOwn(row, entries[index]) ? (found++, row[entries[index]]) : undefined;
      if (at >= 0 && own && this.#isUntouched(value, column, own, at)) {
        image.cells[index] = own.cells[at];
        continue;
      }
      if (value === undefined) image.cells[index] = isPartial ? undefined : toCell(null, column);
      else if (at >= 0 && other && this.#isUntouched(value, column, other, at)) image.cells[index] = other.cells[at];
      else image.cells[index] = toCell(value, column);
      // Left to itself, the host would give null to an added column that must stay omitted.
      (image.edited ??= []).push(index);
    }
    const names = Object.keys(row);
    const unknown = names.length === found ? undefined : names.find((name) => !this.#allowed[nth].has(name));
    if (unknown === undefined) return image;
    const entry = entries[table.columns.findIndex(({ name }) => name === unknown)];
    if (entry !== undefined) throw new TypeError(`in a row, the column \`${unknown}\` of ${table} is \`${entry}\``);
    throw new TypeError(`${table} has no column \`${unknown}\`; declare it in \`columns\`, or add it in \`shape\``);
  }

  /**
   * Whether the cell that came can stand for this value, in this column of the output.
   * @param {unknown} value
   * @param {Column} column
   * @param {Shown} shown
   * @param {number} at
   */
  #isUntouched(value, column, { cells, values }, at) {
    if (!Object.is(value, values[at]) && !isSameMoment(value, values[at])) return false;
    if (value === undefined || value === null) return true;
    const { kind } = this.input.columns[at];
    if (column.kind !== kind && column.kind !== "text") return false;
    return typeof value !== "object" || isIntact(values[at], cells[at], kind);
  }
}
