// Runs a transform's `row` over a batch, and tells the host the outcome in the cheapest way that says it all.

import { hasRow, show, toChange, unpack } from "./changes.js";
import { isPending } from "./common.js";
import { reasonToReject } from "./failures.js";
import { toValue } from "./values.js";

/** @import { Batch } from "tailrace:plugin/data@1.0.0" */
/** @import { Packed } from "./changes.js" */
/** @import { Came, Made, Mapping } from "./mapping.js" */
/** @import { Change } from "./types.js" */

/** @typedef {{ packed: Packed, mapping: Mapping, made: Made[] }} Outcome */

/**
 * @param {Batch} batch
 * @param {(table: bigint) => Mapping} mappingOf
 * @param {(change: Change) => unknown} row
 */
export async function applyRows(batch, mappingOf, row) {
  const corrects = batch.corrects();
  const all = unpack(batch, (table) => mappingOf(table).input.columns);
  /** @type {Outcome[]} */
  const outcomes = [];
  for (let index = 0; index < all.length; index++) {
    const packed = all[index];
    const mapping = mappingOf(packed.table);
    /** @type {Outcome} */
    const outcome = (outcomes[index] = { packed, mapping, made: [] });
    if (!hasRow(packed.op) || mapping.outputs.length === 0) continue;
    try {
      const before = show(packed.before, mapping.input);
      const after = show(packed.after, mapping.input);
      const came = { before, after, hasGaps: packed.op === "update" && packed.after?.includes(undefined) === true };
      let answer = row(toChange(packed, mapping, before, after));
      if (isPending(answer)) answer = await answer;
      outcome.made = make(answer, mapping, came);
      if (corrects && packed.op === "read" && outcome.made.length === 0) {
        outcome.made = await deletions(packed, mapping, row);
      }
    } catch (thrown) {
      batch.reject(index, reasonToReject(thrown));
    }
  }
  if (outcomes.every(isEdit)) edit(batch, outcomes);
  else replace(batch, outcomes);
}

/**
 * @param {unknown} answer What `row` returned.
 * @param {Mapping} mapping
 * @param {Came} came
 */
function make(answer, mapping, came) {
  if (Array.isArray(answer)) return answer.map((each) => mapping.make(each, came));
  return answer === undefined || answer === null ? [] : [mapping.make(answer, came)];
}

/**
 * For a key that was read again to correct the sinks' copy, which may hold the row that is now left out. The delete
 * goes through the transform as any other would, since that may change its key, but it can't be left out.
 * @param {Packed} read
 * @param {Mapping} mapping
 * @param {(change: Change) => unknown} row
 */
async function deletions(read, mapping, row) {
  const keys = mapping.outputs.map((_, nth) => mapping.keyNames(nth));
  const isKey = mapping.names.map((name) => keys.some((key) => key.some((each) => each === name)));
  if (!read.after || !isKey.includes(true)) return [];
  const cells = read.after.map((cell, at) => (isKey[at] ? cell : undefined));
  const before = show(cells, mapping.input);
  const came = { before, after: undefined, hasGaps: false };
  const deletion = () => toChange({ ...read, op: "delete" }, mapping, before, undefined);
  const made = make(await row(deletion()), mapping, came);
  mapping.outputs.forEach((table, nth) => {
    const change = { ...deletion(), schema: table.schema, table: table.name };
    const hasKey = keys[nth].length > 0 && keys[nth].every((name) => change.before?.[name] !== undefined);
    if (hasKey && !made.some((each) => each.table === table)) made.push(mapping.make(change, came));
  });
  return made;
}

/**
 * Whether the change is left out, or is the same one with at most other values.
 * @param {Outcome} outcome
 */
function isEdit({ packed, mapping, made }) {
  if (made.length !== 1) return made.length === 0;
  const { op, table, before } = made[0];
  return op === packed.op && table.id === packed.table && mapping.outputs.length === 1 && !before === !packed.before;
}

/**
 * Only the columns in which some value was edited cross to the host.
 * @param {Batch} batch
 * @param {Outcome[]} outcomes
 */
function edit(batch, outcomes) {
  for (const [{ input, outputs }, own] of Map.groupBy(outcomes, (outcome) => outcome.mapping)) {
    for (const side of /** @type {const} */ (["before", "after"])) {
      const images = own.map(({ made }) => made[0]?.[side]);
      /** @type {Set<number>} */
      const edited = new Set();
      images.forEach((image) => image?.edited?.forEach((index) => edited.add(index)));
      for (const index of edited) {
        const values = images.map((image) => toValue(image?.cells[index]));
        batch.setColumn(input.id, outputs[0].columns[index].id, side, values);
      }
    }
  }
  const isLeftOut = (/** @type {Outcome} */ { packed, made }) => made.length === 0 && hasRow(packed.op);
  if (outcomes.some(isLeftOut)) {
    batch.route(outcomes.map((outcome) => (isLeftOut(outcome) ? undefined : outcome.mapping.outputs[0]?.id)));
  }
}

/**
 * @param {Batch} batch
 * @param {Outcome[]} outcomes
 */
function replace(batch, outcomes) {
  const rows = outcomes.flatMap(({ packed, mapping, made }, origin) => {
    if (!hasRow(packed.op)) {
      return mapping.outputs.filter((table) => !table.isShared).map(({ id }) => ({ op: packed.op, table: id, origin }));
    }
    return made.map(({ op, table, before, after }) => {
      return { op, table: table.id, before: before?.cells.map(toValue), after: after?.cells.map(toValue), origin };
    });
  });
  batch.replace(rows);
}
