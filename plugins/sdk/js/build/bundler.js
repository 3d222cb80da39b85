// Joins plugin.js, its dependencies and the SDK into one module.

import { existsSync } from "node:fs";
import { isBuiltin } from "node:module";
import { resolve } from "node:path";
import { decode } from "@jridgewell/sourcemap-codec";
import * as esbuild from "esbuild";

/** What a package with native code loads it with. */
const LOADERS = /^(bindings|node-gyp-build(-optional-packages)?|(@mapbox\/)?node-pre-gyp)$/;

/** A fault of the project, whose message says it all. */
export class Refusal extends Error {}

/**
 * @param {{ name: string, version: string }} identity
 * @returns {Promise<{ code: string, kind: "transform" | "sink", origins: import("../stack.js").Origins }>}
 */
export async function bundle(identity) {
  const entry = `
    import "tailrace";
    import plugin from "./plugin.js";
    if (!plugin?.bind || !plugin.kind) throw new Error("plugin.js must end in \`export default transform({ … })\` or \`sink\`");
    const bound = plugin.bind(${JSON.stringify(identity)});
    export { bound as transformPlugin, bound as sinkPlugin };`;
  /** @type {Map<string, string>} */
  const unfit = new Map();
  const built = await esbuild
    .build({
      stdin: { contents: entry, resolveDir: resolve("."), sourcefile: "sdk/entry.js" },
      alias: { tailrace: "./sdk/index.js" },
      external: ["tailrace:*", "wasi:*"],
      plugins: [{ name: "sandbox", setup: (build) => noteUnfit(build, unfit) }],
      bundle: true,
      format: "esm",
      // Packages that have a build for browsers need nothing of Node's in it.
      platform: "browser",
      target: "firefox128",
      outfile: "bundle.js",
      sourcemap: "external",
      sourcesContent: false,
      metafile: true,
      write: false,
      logLevel: "silent",
    })
    .catch((/** @type {esbuild.BuildFailure} */ failure) => failure);
  if (unfit.size > 0) throw new Refusal([...unfit.values()].join("\n"));
  if (built instanceof Error) throw built.errors ? new Refusal(await show(built.errors, "error")) : built;
  if (built.warnings.length > 0) console.error(await show(built.warnings, "warning"));

  const [map, code] = [".map", ".js"].map((end) => built.outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "");
  return { code, kind: kindOf(built.metafile), origins: originsOf(JSON.parse(map)) };
}

/**
 * @param {esbuild.Message[]} messages
 * @param {"error" | "warning"} kind
 */
async function show(messages, kind) {
  const plain = messages.map((message) => {
    const [, name] = /^Could not resolve "([^./][^"]*)"/.exec(message.text) ?? [];
    const note = { text: `To use the package ${name}, add it to "dependencies" in package.json.`, location: null };
    return name ? { ...message, notes: [note] } : message;
  });
  return (await esbuild.formatMessages(plain, { kind })).join("").trimEnd();
}

/**
 * Notes, for each package or file of the project, why it can't run in the sandbox.
 * @param {esbuild.PluginBuild} build
 * @param {Map<string, string>} unfit
 */
function noteUnfit(build, unfit) {
  build.onResolve({ filter: /./ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
    const [, folder, name] = /^(.*node_modules\/((?:@[^/]+\/)?[^/]+))/.exec(importer.replaceAll("\\", "/")) ?? [];
    const subject = name ? `the package \`${name}\`` : importer.slice(resolve(".").length + 1);
    const isNative = path.endsWith(".node") || LOADERS.test(path);
    if (isNative || (isBuiltin(path) && folder && existsSync(`${folder}/binding.gyp`))) {
      unfit.set(subject, `${subject} has native code, which can't run in a plugin. Use one in plain JavaScript.`);
      return { external: true };
    }
    if (pluginData || !isBuiltin(path)) return undefined;
    // An installed package can have a built-in's name, and a package can say that browsers do without one.
    const found = await build.resolve(path, { importer, kind, resolveDir, pluginData: true });
    if (found.errors.length === 0) return undefined;
    const advice = "A plugin has the web's APIs, so use what also runs in a browser.";
    if (!unfit.has(subject)) unfit.set(subject, `${subject} needs Node's built-in module \`${path}\`. ${advice}`);
    return { external: true };
  });
}

/**
 * The SDK's function that is not called is left out of the bundle.
 * @param {esbuild.Metafile} metafile
 */
function kindOf({ outputs }) {
  const used = /** @type {const} */ (["transform", "sink"]).filter(
    (kind) => outputs["bundle.js"].inputs[`sdk/${kind}.js`]?.bytesInOutput > 0,
  );
  if (used.length === 1) return used[0];
  throw new Refusal('plugin.js must import either `transform` or `sink` from "tailrace" by name, and export its result');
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
