// @ts-check
// Numbers as the page words them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const count = (number) => compact.format(number < 10 ? Math.round(number * 10) / 10 : Math.round(number));

/** @param {number} number @param {string} one @param {string} many */
export const plural = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1) * 1.024) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, number, string][]} */
  const units = [[172800, 86400, "d"], [7200, 3600, "h"], [120, 60, "min"], [1, 1, "s"]];
  const [, unit, name] = units.find(([least]) => seconds >= least) ?? [0, 0.001, "ms"];
  return `${Number((seconds / unit).toFixed(seconds / unit < 10 ? 1 : 0))} ${name}`;
}
