// The SDK for tailrace's plugins, imported as "tailrace". The types of what it hands to a plugin are in types.d.ts.

/// <reference path="./bindings.d.ts" />

export { Decimal } from "./decimal.js";
export { BadConfig, BufferLost, Fatal, Reject, Retry } from "./failures.js";
export { count, env, log, state } from "./host.js";
export { ensureOk, fetch } from "./http.js";
export { sink } from "./sink.js";
export { sleep } from "./time.js";
export { transform } from "./transform.js";

/** @typedef {import("./batch.js").Batch} Batch */
/** @typedef {import("./table.js").Table} Table */
/** @typedef {import("./table.js").TableEditor} TableEditor */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Row} Row */
