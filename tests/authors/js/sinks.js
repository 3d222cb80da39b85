// Several sinks in one component, which takes long to compile. Without a `probe` in the config it is the template's.

import { ensureOk, sink, sleep } from "tailrace";
import template from "./template.js";

let sent = 0;
const kept = [];

function check({ after }) {
  if (after?.id === 0) throw new RangeError("no zero");
}

const probes = {
  // Posts at the flush, and counts its rows in its state.
  keep: {
    write(batch) {
      batch.keep();
      kept.push(batch);
    },
    async flush({ url }) {
      const rows = [];
      for (const batch of kept) {
        await batch.forEach((change) => {
          check(change);
          if (change.after) rows.push(change.after);
        });
      }
      if (rows.length > 0) ensureOk(await fetch(url, { method: "POST", body: JSON.stringify({ sent, rows }) }));
      kept.length = 0;
      return { sent: (sent += rows.length) };
    },
  },

  hasty: {
    write(batch, { url }) {
      fetch(url, { method: "POST", body: batch.bytes() });
    },
  },

  careless: {
    write(batch) {
      batch.forEach(() => sleep(1));
    },
  },

  // It uses up its list, and so must not be going by the indexes in that.
  picky: {
    write(batch) {
      const rest = batch.changes().reverse();
      while (rest.length > 0) {
        const change = rest.pop();
        if (change.after?.id === 4) batch.reject({ ...change }, "not four");
      }
    },
  },

  loop: {
    write(batch) {
      for (const change of batch) check(change);
    },
  },
};

export default sink({
  ...template,
  config: { ...template.config, probe: { type: "string", optional: true } },
  open(_, setup) {
    sent = setup.state?.sent ?? 0;
  },
  write: (batch, config) => (probes[config.probe] ?? template).write(batch, config),
  flush: (config) => (probes[config.probe] ?? template).flush?.(config),
});
