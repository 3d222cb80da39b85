// The engine runs one bundle. This names the files and lines that the bundle was made from.

/**
 * For each line of the bundle, `COLUMN,FILE,LINE` of each stretch in it, with spaces between. Columns begin at 0.
 * @typedef {{ files: string[], lines: string[] }} Origins
 */

/** The global that holds the origins, which the build sets in the bundle's first line. */
export const ORIGINS = "tailrace:origins";

const MOST_FRAMES = 20;
const FRAME = /^\s*(.*?)@.*bundle\.js:(\d+):(\d+)$/;

/**
 * An exception's message and stack.
 * @param {unknown} thrown
 */
export function explain(thrown) {
  if (!(thrown instanceof Error)) return `it threw a value that is no Error: ${show(thrown)}`;
  const lines = [String(thrown), ...frames(String(thrown.stack), Reflect.get(globalThis, ORIGINS))];
  if (thrown.cause instanceof Error) lines.push(`caused by ${thrown.cause}`);
  return lines.join("\n");
}

/**
 * The frames of a stack that are the plugin's own or its dependencies'.
 * @param {string} stack
 * @param {Origins} origins
 */
export function frames(stack, origins) {
  const own = stack.split("\n").flatMap((frame) => {
    const [, caller, line, column] = FRAME.exec(frame) ?? [];
    const place = line && origin(Number(line), Number(column), origins);
    if (!place || place.startsWith("sdk/")) return [];
    const name = caller.replace(/^async\*|[/<]+$/g, "");
    return [name ? `    at ${name} (${place})` : `    at ${place}`];
  });
  return own.length > MOST_FRAMES ? [...own.slice(0, MOST_FRAMES), "    …"] : own;
}

/**
 * @param {number} line
 * @param {number} column
 * @param {Origins} origins
 */
function origin(line, column, { files, lines }) {
  if (!lines[line - 1]) return undefined;
  const stretches = lines[line - 1].split(" ").map((stretch) => stretch.split(",").map(Number));
  const [, file, original] = stretches.findLast(([start]) => start < column) ?? stretches[0];
  return `${files[file]}:${original}`;
}

/** @param {unknown} value */
function show(value) {
  try {
    return JSON.stringify(value) ?? String(value);
  } catch {
    return typeof value;
  }
}
