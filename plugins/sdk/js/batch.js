import { hasRow, show, toChange, unpack } from "./changes.js";
import { isPending } from "./common.js";
import { Fatal, locate, reasonToReject } from "./failures.js";
import { fromUtf8 } from "./json.js";

/** @import { Batch as RawBatch } from "tailrace:plugin/data@1.0.0" */
/** @import { Table } from "./table.js" */
/** @import { Change, Format } from "./types.js" */

/**
 * The SDK's side of a batch. It takes `raw` away when the handle goes back to the host.
 * @typedef {{ raw?: RawBatch, isKept?: boolean, inHand?: Change, walks?: number }} Loan
 */

const FORMATS = ["native", "pretty", "debezium", "debezium-schema", "maxwell"];

/** Changes to any number of tables, in commit order. They stay in the host until they are asked for. */
export class Batch {
  #loan;
  /** @type {Change[] | undefined} */
  #changes;
  /** @type {Map<string, number> | undefined} */
  #indexes;

  /**
   * @param {Loan} loan
   * @param {(id: bigint) => Table} tableOf
   */
  constructor(loan, tableOf) {
    this.#loan = loan;
    /** Those that have changes here, as they came in. */
    this.tables = Array.from(this.raw.tables(), tableOf);
    /** The number of changes. */
    this.length = this.raw.len();
  }

  /** The `batch` of wit/data.wit, for the column calls. */
  get raw() {
    if (!this.#loan.raw) throw new Error("this batch is gone; a sink's `batch.keep()` keeps one until the next flush");
    return this.#loan.raw;
  }

  /** All of them, also those without a row: `schema`, `truncate` and `drop`. */
  changes() {
    return [...this.#decoded()];
  }

  /** This list stays in the batch's order, whatever the plugin does to its own. */
  #decoded() {
    if (this.#changes) return this.#changes;
    const views = Object.fromEntries(
      this.tables.map((input) => [input.id, { input, shown: input, names: input.columns.map(({ name }) => name) }]),
    );
    return (this.#changes = unpack(this.raw, (id) => views[String(id)].input.columns).map((packed) => {
      const view = views[String(packed.table)];
      return toChange(packed, view, show(packed.before, view.input), show(packed.after, view.input));
    }));
  }

  /** Goes through `changes()`, so that an exception meanwhile can name its row. */
  *[Symbol.iterator]() {
    for (const change of this.#decoded()) yield (this.#loan.inHand = change);
    this.#loan.inHand = undefined;
  }

  /**
   * Calls the function for each change in turn, and waits for it. A row on which it throws is rejected.
   * @param {(change: Change) => unknown} work
   */
  async forEach(work) {
    this.#loan.walks = (this.#loan.walks ?? 0) + 1;
    try {
      await this.#walk(work);
    } finally {
      this.#loan.walks -= 1;
    }
  }

  /** @param {(change: Change) => unknown} work */
  async #walk(work) {
    const changes = this.#decoded();
    for (let index = 0; index < changes.length; index++) {
      try {
        const answer = work(changes[index]);
        if (isPending(answer)) await answer;
      } catch (thrown) {
        if (!hasRow(changes[index].op)) throw thrown;
        this.raw.reject(index, reasonToReject(thrown));
      }
    }
  }

  /**
   * The batch as lines that each end in a line feed, in UTF-8. This is the quickest way to send it.
   * @param {Format} format
   */
  bytes(format = "native") {
    if (!FORMATS.includes(format)) {
      throw new TypeError(`there is no format \`${format}\`; they are ${FORMATS.join(", ")}`);
    }
    using encoded = this.raw.encode(format);
    return encoded.read(0n, Number(encoded.size()));
  }

  /**
   * The same as strings, without their line feeds.
   * @param {Format} format
   */
  lines(format = "native") {
    return fromUtf8(this.bytes(format)).split("\n").slice(0, -1);
  }

  /**
   * Refuses one of `changes()`, which stops the run or becomes a dead letter. Give no values in the reason.
   * @param {Change} change
   * @param {string} reason
   */
  reject(change, reason) {
    // By its id, since a change may be a copy, or one that was kept from an earlier try of this batch.
    const index = (this.#indexes ??= new Map(this.raw.ids().map((id, index) => [id, index]))).get(change.id);
    if (index === undefined) throw new Error("the change to reject is not one of this batch's");
    this.raw.reject(index, reason);
  }

  /** Lets a sink use the batch after `write`, until its next flush ends. It counts toward `flush.bytes` meanwhile. */
  keep() {
    this.#loan.isKept = true;
  }
}

/**
 * An exception that ends the work can't be laid on one row, so it names the row that was in hand, or else the batch.
 * @param {Loan} loan
 * @param {(id: bigint) => Table} tableOf
 * @param {(batch: Batch) => unknown} work
 */
export async function withBatch(loan, tableOf, work) {
  const batch = new Batch(loan, tableOf);
  try {
    await work(batch);
    if (loan.walks) throw new Fatal("it returned before `batch.forEach` had ended; `await` that");
  } catch (thrown) {
    if (loan.inHand) {
      const { op, schema, table, id } = loan.inHand;
      throw locate(thrown, `the ${op} of ${schema}.${table}${id && ` with id ${id}`}`);
    }
    const ids = batch.raw.ids().filter(Boolean);
    const range = ids.length > 1 ? `, ids ${ids[0]} to ${ids.at(-1)}` : ids.length > 0 ? `, id ${ids[0]}` : "";
    throw locate(thrown, `a batch of ${batch.tables.join(", ")}${range}`);
  }
}
