// What transforms and sinks have in common.

import { checkSettings } from "./config.js";

/**
 * Throws at a mistake in what was given to `transform` or `sink`, so that the build shows it.
 * @param {import("./types.js").Plugin<import("./types.js").Settings>} plugin
 * @param {string[]} keys Those of its kind.
 */
export function checkPlugin(plugin, keys) {
  const known = ["config", "needs", ...keys];
  const unknown = Object.keys(plugin).find((key) => !known.includes(key));
  if (unknown) throw new TypeError(`a plugin of this kind has no \`${unknown}\`; it can have ${known.join(", ")}`);
  checkSettings(plugin.config ?? {});
}

/**
 * Whether it must be awaited. Libraries have promises of their own.
 * @param {any} answer
 */
export const isPending = (answer) => typeof answer?.then === "function";

/**
 * The host announces each table before its first change.
 * @template Known
 * @param {Map<bigint, Known>} tables
 * @returns {(id: bigint) => Known}
 */
export function lookUpIn(tables) {
  return (id) => {
    const known = tables.get(id);
    if (!known) throw new Error(`a batch has changes of the table ${id}, which was never announced`);
    return known;
  };
}
