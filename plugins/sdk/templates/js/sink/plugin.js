import { ensureOk, fetch, sink } from "tailrace";

// Posts changes as JSON lines.
export default sink({
  config: { url: { type: "string", optional: true, description: "Where to post. Without it, changes go to the log" } },
  needs: ({ url }) => ({ http: [url] }),

  // For one change at a time, with natural values: `for (const change of batch) { … }`
  async write(batch, { url }) {
    if (url) {
      const headers = { "content-type": "application/x-ndjson" };
      // After a 429, a 5xx or no answer, tailrace calls `write` again with this batch.
      ensureOk(await fetch(url, { method: "POST", headers, body: batch.bytes() }));
    } else {
      for (const line of batch.lines()) console.log(line);
    }
  },

  // A sink that holds changes back must send them in `flush`, whose success tells tailrace that they are safe.
  async flush() {},
});
