import { Shape } from "tailrace:plugin/data@1.0.0";

/** @import { Column, Kind } from "./types.js" */

const KINDS = [
  ...["boolean", "integer", "unsigned", "float32", "float64", "decimal", "text", "bytes", "json", "array"],
  ...["date", "time", "datetime", "timestamp", "interval", "bits", "uuid"],
];

/** A table's name, columns and key at one point of the stream. */
export class Table {
  /** @param {Shape} shape */
  constructor(shape) {
    /** It lasts through renames. */
    this.id = shape.id();
    this.schema = shape.schema();
    this.name = shape.name();
    /** @type {readonly Column[]} */
    this.columns = shape.columns();
    /**
     * Column names; empty without a key.
     * @type {readonly string[]}
     */
    this.key = [...shape.key()].flatMap((id) => this.columns.find((column) => column.id === id)?.name ?? []);
  }

  /** @param {string} name */
  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  /** `schema.name` */
  toString() {
    return `${this.schema}.${this.name}`;
  }
}

/**
 * Gives the handle back to the host.
 * @param {Shape} shape
 */
export function takeTable(shape) {
  using taken = shape;
  return new Table(taken);
}

/** A table that a transform's `shape` can edit, until it returns. */
export class TableEditor extends Table {
  #shape;
  #open;
  /**
   * In a copy, the ids that its columns have in the table that `shape` was given.
   * @type {Map<number, number>}
   */
  #origins = new Map();
  /** Whether `share` was called. */
  isShared = false;

  /**
   * @param {Shape} shape
   * @param {Map<TableEditor, Shape>} open The editors that can still be used, which this one joins.
   */
  constructor(shape, open) {
    super(shape);
    this.#shape = shape;
    this.#open = open.set(this, shape);
  }

  /**
   * @param {string} schema
   * @param {string} name
   */
  rename(schema, name) {
    this.#edit((shape) => shape.rename(schema, name));
  }

  /**
   * @param {string} name
   * @param {Kind} kind
   */
  addColumn(name, kind, { nullable = true } = {}) {
    this.#edit((shape) => shape.addColumn(this.#unused(name), known(kind), nullable));
  }

  /** @param {string} name */
  dropColumn(name) {
    if (this.key.includes(name)) throw new Error(`\`${name}\` is in the key of ${this}; call \`setKey\` first`);
    const id = this.#idOf(name);
    this.#edit((shape) => shape.dropColumn(id));
    this.#origins.delete(id);
  }

  /**
   * @param {string} name
   * @param {string} to
   */
  renameColumn(name, to) {
    if (name !== to) this.#edit((shape) => shape.renameColumn(this.#idOf(name), this.#unused(to)));
  }

  /**
   * @param {string} name
   * @param {Kind} kind
   */
  retypeColumn(name, kind) {
    this.#edit((shape) => shape.retypeColumn(this.#idOf(name), known(kind)));
  }

  /** @param {readonly string[]} names */
  setKey(names) {
    this.#edit((shape) => shape.setKey(Uint32Array.from(names, (name) => this.#idOf(name))));
  }

  /** Says that other tables feed this one too, so that no truncate or drop of theirs is passed on to it. */
  share() {
    this.#edit((shape) => shape.share());
    this.isShared = true;
  }

  /**
   * Another table with the same columns and key, for `shape` to return.
   * @param {string} schema
   * @param {string} name
   */
  copy(schema, name) {
    this.#ensureOpen();
    const shape = new Shape(schema, name);
    const origins = new Map();
    for (const column of this.columns) {
      const id = shape.addColumn(column.name, column.kind, column.nullable);
      shape.setSourceType(id, column.sourceType, column.baseType);
      origins.set(id, TableEditor.originOf(this, column));
    }
    const copy = new TableEditor(shape, this.#open);
    copy.#origins = origins;
    copy.setKey(this.key);
    return copy;
  }

  /**
   * An id that a column shares with its copies, whatever each is renamed to.
   * @param {TableEditor} table
   * @param {Column} column
   */
  static originOf(table, { id }) {
    return table.#origins.get(id) ?? id;
  }

  /** @param {(shape: Shape) => void} edit */
  #edit(edit) {
    this.#ensureOpen();
    edit(this.#shape);
    Object.assign(this, new Table(this.#shape));
  }

  #ensureOpen() {
    if (!this.#open.has(this)) throw new Error(`${this} can be edited only within \`shape\``);
  }

  /** @param {string} name */
  #idOf(name) {
    const column = this.column(name);
    if (!column) throw new Error(`${this} has no column \`${name}\``);
    return column.id;
  }

  /** @param {string} name */
  #unused(name) {
    if (this.column(name)) throw new Error(`${this} has a column \`${name}\` already`);
    return name;
  }
}

/** @param {Kind} kind */
function known(kind) {
  if (!KINDS.includes(kind)) throw new TypeError(`there is no column kind \`${kind}\`; they are ${KINDS.join(", ")}`);
  return kind;
}
