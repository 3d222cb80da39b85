// Keeps the rows of your own staff and test accounts from the sinks, by the domain of their email address.

import { getDomain } from "tldts";
import { BadConfig, count, transform } from "tailrace";

export default transform({
  config: {
    domains: { type: "array", items: { type: "string" }, description: "Such as example.co.uk, with its subdomains" },
    column: { type: "string", default: "email", description: "Tables without this column pass as they are" },
  },

  open({ domains }) {
    const at = domains.findIndex((domain) => getDomain(domain) !== domain);
    if (at >= 0) throw new BadConfig(`domains.${at}`, "must be a registered domain in lower case, like example.com");
  },

  row(change, { domains, column }) {
    const isOurs = (/** @type {unknown} */ email) =>
      typeof email === "string" && domains.includes(getDomain(email.slice(email.lastIndexOf("@") + 1)) ?? "");
    const { op, before, after } = change;
    // `before` may hold only the key, and `after` lacks what the log omitted.
    const was = isOurs(before?.[column]);
    const is = after && column in after ? isOurs(after[column]) : was;

    // The sinks may hold a row that an update moves out of sight, and lack one that it brings in.
    if (op === "update" && was !== is) return { ...change, op: is ? "delete" : "insert" };
    if (!is) return change;
    count("left_out");
  },
});
