// Many transforms in one component, which takes long to compile. Without a `probe` in the config it is the template's.

import { Decimal, Reject, count, ensureOk, env, sleep, state, transform } from "tailrace";
import template from "./template.js";

// Packages do this as they are loaded, which is at the build. It must not fix what instances get.
Math.random(performance.now());

function share(total, parts) {
  if (parts === 0) throw new RangeError("no parts");
  return total.dividedBy(parts, 2);
}

const endless = () => endless() + 1;

const probes = {
  types: {
    columns: { types: "json" },
    row(change) {
      const classes = [Decimal, Date, Uint8Array, Array];
      const typeOf = (value) => classes.find((each) => value instanceof each)?.name ?? typeof value;
      const types = Object.values(change.after).map((value) => (value === null ? null : typeOf(value)));
      change.after.types = types;
      // The second change makes all values cross back to the host.
      return [change, { ...change, op: "delete" }];
    },
  },

  compute: {
    columns: { later: "timestamp", same: "timestamp", hash: "bytes" },
    async row(change) {
      const row = change.after;
      row.total = share(row.total.plus("0.10"), 3);
      row.big += 1n;
      row.doc.seen = true;
      [row.later, row.same] = [new Date(row.at.getTime() + 1000), row.at];
      row.hash = new Uint8Array(await crypto.subtle.digest("SHA-1", new TextEncoder().encode("abc"))).slice(0, 3);
      return change;
    },
  },

  reshape: {
    shape(table) {
      if (table.name === "logs") return [];
      table.renameColumn("name", "title");
      table.dropColumn("secret");
      table.addColumn("length", "integer");
      return [table, table.copy("audit", table.name)];
    },
    row(change) {
      if (change.after?.secret !== undefined) change.after.length = change.after.secret.length;
      return change.op === "delete" ? [change, { ...change, schema: "audit" }] : change;
    },
  },

  fail: {
    row(change) {
      const row = change.after;
      if (row.id === 1) share(new Decimal(1), 0);
      if (row.id === 2) throw new Reject("not this one");
      if (row.id === 3) row.id = 1.5;
      if (row.id === 4) row.typo = 1;
      if (row.id === 5) endless();
      return change;
    },
  },

  world: {
    columns: { answer: "json" },
    async row(change, { url }) {
      const [start, nth] = [Date.now(), (state.get("rows") ?? 0) + 1];
      state.set("rows", nth);
      await sleep(30);
      const request = { method: "POST", body: JSON.stringify(change.key), signal: AbortSignal.timeout(3_600_000) };
      const reply = await ensureOk(await fetch(url, request)).json();
      count("asked");
      const random = [Math.random(), crypto.randomUUID()];
      change.after.answer = { nth, reply, region: env("REGION"), start, end: Date.now(), random };
      return change;
    },
  },

  // As agreement.rs describes it.
  agree: {
    shape(table) {
      if (table.name === "accounts") {
        table.dropColumn("card");
        table.addColumn("made", "text");
      }
      if (table.name !== "prices") return;
      const copy = table.copy(table.schema, "copies");
      table.renameColumn("price", "net");
      copy.renameColumn("price", "cost");
      return [table, copy];
    },
    row(change) {
      if (change.table === "prices") return [change, { ...change, table: "copies" }];
      if (change.after?.note === "reject") throw new Reject("it was told to");
      for (const row of [change.before, change.after]) if (row?.email) row.email = row.email.toLowerCase();
      return change.after?.note === "leave out" ? null : change;
    },
  },

  rowless: {
    shape(table) {
      table.renameColumn("id", "number");
      return [table.copy("audit", table.name)];
    },
  },

  awkward: {
    columns: { text: "text", list: "json", next: "json" },
    row(change) {
      const row = change.after;
      if (row.id === 2) row.at = "2026-03-04T05:06:07+02:00";
      row.text = JSON.stringify([change.time, row]);
      row.list = [row.f, null];
      // As date-fns and lodash make their results.
      row.next = { at: new row.at.constructor(+row.at + 1000) };
      if (row.id === 1) row.at = structuredClone(row.at);
      row.__proto__ += "\0b";
      return change;
    },
  },

  // More than the host has handles for, were any kept.
  chatty: {
    async open({ url }) {
      const ask = async () => ensureOk(await fetch(url, { signal: AbortSignal.timeout(3_600_000) }));
      await Promise.all(Array.from({ length: 2100 }, ask));
    },
  },
};

let chosen = template;

export default transform({
  config: {
    ...template.config,
    probe: { type: "string", enum: Object.keys(probes), optional: true },
    url: { type: "string", optional: true },
  },
  keepsState: true,
  needs: ({ url }) => ({ http: [url], env: [url && "REGION"] }),
  open(config) {
    chosen = probes[config.probe] ?? template;
    return chosen.open?.(config);
  },
  get columns() {
    return chosen.columns;
  },
  shape: (table) => chosen.shape?.(table),
  get row() {
    return chosen.row;
  },
});
