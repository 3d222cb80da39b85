import { transform } from "tailrace";

export default transform({
  config: { column: { type: "string", default: "email", description: "The column to put in lower case" } },

  // Return the change, a list of changes, or nothing to filter it out.
  row(change, { column }) {
    for (const row of [change.before, change.after]) {
      if (typeof row?.[column] === "string") row[column] = row[column].toLowerCase();
    }
    return change;
  },
});
