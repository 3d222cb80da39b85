import { withBatch } from "./batch.js";
import { checkPlugin, lookUpIn } from "./common.js";
import { describe, readConfig } from "./config.js";
import { Fatal, exported } from "./failures.js";
import { log } from "./host.js";
import { unanswered } from "./http.js";
import { fromUtf8, parseJson, toJson, toUtf8 } from "./json.js";
import { explain } from "./stack.js";
import { takeTable } from "./table.js";

/** @import { Batch as RawBatch, Shape } from "tailrace:plugin/data@1.0.0" */
/** @import { Description } from "tailrace:plugin/host@1.0.0" */
/** @import { SinkSetup } from "tailrace:plugin/sink-host@1.0.0" */
/** @import { Loan } from "./batch.js" */
/** @import { Identity } from "./config.js" */
/** @import { Table } from "./table.js" */
/** @import { Config, Settings, Sink } from "./types.js" */

/**
 * Makes a sink, for plugin.js to export as its default. Each of its functions can be async.
 * @template {Settings} const S
 * @param {Sink<S>} plugin
 * @returns {unknown}
 */
export function sink(plugin) {
  checkPlugin(plugin, ["flushInterval", "wholeTransactions", "open", "learn", "write", "flush", "close"]);
  if (!plugin.write) throw new TypeError("a sink needs a `write` function");
  /** @type {Config<S>} */
  let config;
  /** @type {Uint8Array} */
  let state;
  /** @type {Map<bigint, Table>} */
  const tables = new Map();
  /** @type {Loan[]} */
  const kept = [];

  /** @param {SinkSetup} setup */
  async function open(setup) {
    config = readConfig(plugin, setup.config());
    state = setup.state() ?? new Uint8Array();
    setup.preferInterval(BigInt(plugin.flushInterval ?? 0));
    if (plugin.wholeTransactions) setup.wholeTransactions();
    await plugin.open?.(config, {
      state: state.length > 0 ? parseJson(fromUtf8(state)) : undefined,
      pipeline: setup.pipeline(),
      name: setup.name(),
      source: setup.source(),
      partitions: setup.partitions(),
      resumeFrom: (watermark) => setup.resumeFrom(watermark),
    });
  }

  /** @param {Shape} shape */
  async function learn(shape) {
    const table = takeTable(shape);
    tables.set(table.id, table);
    await plugin.learn?.(table, config);
  }

  /** @param {RawBatch} raw */
  async function write(raw) {
    /** @type {Loan} */
    const loan = { raw };
    try {
      await withBatch(loan, lookUpIn(tables), (batch) => plugin.write(batch, config));
    } finally {
      if (loan.isKept) kept.push(loan);
      else giveBack(loan);
    }
  }

  /** @param {Uint8Array} watermark */
  async function flush(watermark) {
    const newState = await plugin.flush?.(config, watermark);
    // Success would acknowledge changes that may never arrive.
    if (unanswered.size > 0) throw new Fatal("a `fetch` has no answer yet at the end of a flush; `await` it");
    if (newState !== undefined) state = toUtf8(toJson(newState));
    kept.splice(0).forEach(giveBack);
    return state;
  }

  async function close() {
    try {
      await plugin.close?.(config);
    } catch (thrown) {
      // The host's `close` has no way to fail, and all that counts has been flushed.
      log.error(explain(thrown));
    }
  }

  const bind = (/** @type {Identity} */ identity) => ({
    describe: exported((/** @type {Description} */ about) => describe(plugin, identity, about)),
    open: exported(open),
    learn: exported(learn),
    write: exported(abandoning(write)),
    flush: exported(abandoning(flush)),
    close,
  });
  return { kind: "sink", bind };
}

/**
 * A call that fails, as when one of `Promise.all` does, is made again, so its other requests no longer count.
 * @template Given
 * @param {(given: Given) => Promise<unknown>} call
 */
function abandoning(call) {
  return (/** @type {Given} */ given) =>
    call(given).catch((thrown) => {
      unanswered.clear();
      throw thrown;
    });
}

/** @param {Loan} loan */
function giveBack(loan) {
  loan.raw?.[Symbol.dispose]();
  loan.raw = undefined;
}
