// Finds what a bundle would need that the sandbox lacks: native code, and Node's built-in modules.

import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { relative } from "node:path";

/** What a package with native code loads it with. */
const LOADERS = /^(bindings|node-gyp-build(-optional-packages)?|(@mapbox\/)?node-pre-gyp)$/;
const PACKAGE = /^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))/;

/** An esbuild plugin that notes these, by package or by file of the project, and lets the bundling go on. */
export function findUnfit() {
  /** @type {Set<string>} */
  const native = new Set();
  /** @type {Map<string, string>} */
  const builtIns = new Map();

  /** @param {import("esbuild").PluginBuild} build */
  function setup(build) {
    build.onResolve({ filter: /./ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      if (path.endsWith(".node") || LOADERS.test(path)) {
        native.add(ownerOf(importer));
        return { external: true };
      }
      if (pluginData || !isBuiltin(path)) return undefined;
      // An installed package can have a built-in's name, and a package can say that browsers do without one.
      const found = await build.resolve(path, { importer, kind, resolveDir, pluginData: true });
      if (found.errors.length === 0) return undefined;
      if (isInNativePackage(importer)) native.add(ownerOf(importer));
      else builtIns.set(ownerOf(importer), path);
      return { external: true };
    });
    build.onLoad({ filter: /\.node$/ }, ({ path }) => {
      native.add(ownerOf(path));
      return { contents: "" };
    });
  }

  /** A native package's helpers need built-ins too, which is then beside the point. */
  function faults() {
    const advice = "A plugin has the web's APIs, so use what also runs in a browser.";
    const lines = native.size > 0
      ? [...native].map((owner) => `${owner} has native code, which can't run in a plugin. Use plain JavaScript.`)
      : [...builtIns].map(([owner, name]) => `${owner} needs Node's built-in module \`${name}\`. ${advice}`);
    return lines.sort();
  }

  return { plugin: { name: "sandbox", setup }, faults };
}

/** @param {string} file */
function ownerOf(file) {
  const name = PACKAGE.exec(file)?.[2];
  return name ? `the package \`${name}\`` : relative(".", file);
}

/**
 * Such a package often works out its binary's name as it runs, so that no import shows it.
 * @param {string} file
 */
function isInNativePackage(file) {
  const folder = PACKAGE.exec(file)?.[1];
  if (!folder || !existsSync(`${folder}/package.json`)) return false;
  const manifest = readJson(`${folder}/package.json`);
  const hasBinaries = Object.keys(manifest.optionalDependencies ?? {}).some((name) => /linux-(x64|arm64)/.test(name));
  return hasBinaries || "napi" in manifest || existsSync(`${folder}/binding.gyp`);
}

/** @param {string} file */
export function readJson(file) {
  return JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
}
