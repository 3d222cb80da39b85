import { withBatch } from "./batch.js";
import { checkPlugin, lookUpIn } from "./common.js";
import { describe, readConfig } from "./config.js";
import { exported, locate } from "./failures.js";
import { Mapping } from "./mapping.js";
import { applyRows } from "./rows.js";
import { Table, TableEditor, takeTable } from "./table.js";

/** @import { Batch as RawBatch, Shape } from "tailrace:plugin/data@1.0.0" */
/** @import { Description } from "tailrace:plugin/host@1.0.0" */
/** @import { TransformSetup } from "tailrace:plugin/transform-host@1.0.0" */
/** @import { Identity } from "./config.js" */
/** @import { Config, Settings, Transform } from "./types.js" */

/**
 * Makes a transform, for plugin.js to export as its default. Each of its functions can be async.
 * @template {Settings} const S
 * @param {Transform<S>} plugin
 * @returns {unknown}
 */
export function transform(plugin) {
  checkPlugin(plugin, ["columns", "keepsState", "hidesValues", "open", "shape", "row", "apply"]);
  if (plugin.row && plugin.apply) throw new TypeError("a transform can have `row` or `apply`, but not both");
  /** @type {Config<S>} */
  let config;
  /** @type {Map<bigint, Mapping>} */
  const mappings = new Map();
  const mappingOf = lookUpIn(mappings);
  /**
   * Each table's last real schema and name.
   * @type {Map<bigint, [string, string]>}
   */
  const names = new Map();

  /** @param {TransformSetup} setup */
  async function open(setup) {
    config = readConfig(plugin, setup.config());
    await plugin.open?.(config, { tables: setup.tables().map(takeTable) });
  }

  /** @param {Shape} shape */
  async function mapShape(shape) {
    /** @type {Map<TableEditor, Shape>} */
    const editors = new Map();
    const [input, table] = [new Table(shape), new TableEditor(shape, editors)];
    const isInterim = shape.interim();
    if (!isInterim) names.set(input.id, [input.schema, input.name]);
    try {
      // While tables swap names, one must keep the columns that the author gave it by its real name.
      const real = names.get(input.id);
      if (isInterim && real) table.rename(...real);
      for (const [name, kind] of Object.entries(plugin.columns ?? {})) {
        if (!table.column(name)) table.addColumn(name, kind);
      }
      let outputs = [(await plugin.shape?.(table, config)) ?? table].flat();
      if (!outputs.every((output) => editors.has(output)) || new Set(outputs).size < outputs.length) {
        throw new TypeError("`shape` must return nothing, or a list of its table and copies of that, each once");
      }
      if (isInterim) {
        table.rename(table.schema, input.name);
        // Its copies end with its name, as at any rename, and must do so before another table makes them anew.
        outputs = outputs.filter((output) => output === table || output.isShared);
      }
      mappings.set(input.id, new Mapping(input, outputs));
      const given = outputs.map((output) => editors.get(output));
      outputs.forEach((output) => editors.delete(output));
      return given;
    } catch (thrown) {
      throw locate(thrown, `the shape of ${input}`);
    } finally {
      editors.forEach((unused) => unused[Symbol.dispose]());
      editors.clear();
    }
  }

  /** @param {RawBatch} raw */
  async function apply(raw) {
    const row = plugin.row?.bind(plugin);
    if (row) return applyRows(raw, mappingOf, (change) => row(change, config));
    if (!plugin.apply && raw.tables().some((id) => mappingOf(id).needsRows)) {
      return applyRows(raw, mappingOf, (change) => change);
    }
    /** @type {import("./batch.js").Loan} */
    const loan = { raw };
    try {
      await withBatch(loan, (id) => mappingOf(id).input, (batch) => plugin.apply?.(batch, config));
    } finally {
      loan.raw = undefined;
    }
  }

  const bind = (/** @type {Identity} */ identity) => ({
    describe: exported((/** @type {Description} */ about) => {
      if (plugin.keepsState) about.keepsState();
      if (plugin.hidesValues) about.hidesValues();
      describe(plugin, identity, about);
    }),
    open: exported(open),
    mapShape: exported(mapShape),
    apply: exported(apply),
  });
  return { kind: "transform", bind };
}
