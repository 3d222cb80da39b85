// Joins plugin.js, its dependencies and the SDK into one module.

import { resolve } from "node:path";
import { decode, esbuild } from "./installed.js";
import { findUnfit } from "./unfit.js";

/** @import { BuildFailure, Message, Metafile } from "esbuild" */

const EXPORT = "plugin.js must have `export default transform({ … })` or `export default sink({ … })`";

/** A fault of the project, whose message says it all. */
export class Refusal extends Error {}

/**
 * @param {{ name: string, version: string }} identity
 * @returns {Promise<{ code: string, kind: "transform" | "sink", origins: import("../stack.js").Origins }>}
 */
export async function bundle(identity) {
  const entry = `
    import { endLoading } from "./sdk/loading.js";
    import "tailrace";
    import plugin from "./plugin.js";
    if (!plugin?.bind || !plugin.kind) throw new Error(${JSON.stringify(EXPORT)});
    const bound = plugin.bind(${JSON.stringify(identity)});
    endLoading();
    export { bound as transformPlugin, bound as sinkPlugin };`;
  const unfit = findUnfit();
  const built = await esbuild
    .build({
      stdin: { contents: entry, resolveDir: resolve("."), sourcefile: "sdk/entry.js" },
      alias: { tailrace: "./sdk/index.js" },
      external: ["tailrace:*", "wasi:*"],
      plugins: [unfit.plugin],
      bundle: true,
      format: "esm",
      // Packages that have a build for browsers need nothing of Node's in it.
      platform: "browser",
      conditions: ["worker", "module"],
      define: { global: "globalThis" },
      target: "firefox128",
      outfile: "bundle.js",
      sourcemap: "external",
      sourcesContent: false,
      metafile: true,
      write: false,
      logLevel: "silent",
    })
    .catch((/** @type {BuildFailure} */ failure) => failure);
  if (unfit.faults().length > 0) throw new Refusal(unfit.faults().join("\n"));
  if (built instanceof Error) throw built.errors ? new Refusal(await show(built.errors, "error")) : built;
  if (built.warnings.length > 0) console.error(await show(built.warnings, "warning"));

  const output = (/** @type {string} */ end) => built.outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "";
  return { code: output(".js"), kind: kindOf(built.metafile), origins: originsOf(JSON.parse(output(".map"))) };
}

/**
 * @param {Message[]} messages
 * @param {"error" | "warning"} kind
 */
async function show(messages, kind) {
  const plain = messages.map((message) => {
    if (message.location?.file === "sdk/entry.js") return { ...message, text: EXPORT, location: null, notes: [] };
    const name = /^Could not resolve "((?:@[^/]+\/)?[^./][^"/]*)/.exec(message.text)?.[1];
    const note = { text: `To use the package, run \`npm install ${name}\`.`, location: null };
    return name ? { ...message, notes: [note] } : message;
  });
  return (await esbuild.formatMessages(plain, { kind })).join("").replace(/^\S+ \[ERROR\] /, "").trimEnd();
}

/**
 * The SDK's function that is not called is left out of the bundle.
 * @param {Metafile} metafile
 */
function kindOf({ outputs }) {
  const used = /** @type {const} */ (["transform", "sink"]).filter(
    (kind) => outputs["bundle.js"].inputs[`sdk/${kind}.js`]?.bytesInOutput > 0,
  );
  if (used.length === 1) return used[0];
  throw new Refusal(`${EXPORT}, and use only one of the two`);
}

/** @param {{ sources: string[], mappings: string }} map */
function originsOf({ sources, mappings }) {
  const lines = decode(mappings).map((segments) =>
    segments
      .filter(([, file, line], nth) => file !== undefined && (nth === 0 || line !== segments[nth - 1][2]))
      .map(([column, file, line = 0]) => `${column},${file},${line + 1}`)
      .join(" "),
  );
  return { files: sources, lines };
}
