// Makes plugin.wasm. `tailrace plugin build` runs this in the project, and names the folder of its tools.

import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import process from "node:process";
import { ORIGINS, frames } from "../stack.js";
import { Refusal, bundle } from "./bundler.js";
import { TOOLS, componentize } from "./installed.js";
import { readJson } from "./unfit.js";

/** @import { Origins } from "../stack.js" */

const PROJECT = resolve(".");
const OUTPUT = "plugin.wasm";
/** Holds a digest of the last build's inputs and its output. */
const STAMP = join(TOOLS, "built");
/** tailrace shows this file as its error. Standard output won't do, since the plugin's top level can print there. */
const REFUSAL = join(TOOLS, "refusal");

async function main() {
  const manifest = readJson("package.json");
  const identity = { name: String(manifest.name ?? basename(PROJECT)), version: String(manifest.version ?? "") };
  const { code, kind, origins } = await bundle(identity);
  origins.lines.unshift("");
  const source = `globalThis["${ORIGINS}"] = ${JSON.stringify(origins)};\n${code}`;

  // No two components are alike to the byte, and the host would compile a new one for nothing.
  const stamp = () => {
    const files = ["sdk/build/plugin.wit", "sdk/build/package-lock.json", OUTPUT];
    return files.reduce((hash, file) => hash.update(readFileSync(file)), createHash("sha256").update(source)).digest();
  };
  if (existsSync(OUTPUT) && existsSync(STAMP) && readFileSync(STAMP).equals(stamp())) return;
  writeFileSync(`${OUTPUT}.new`, await makeComponent(source, kind, origins));
  renameSync(`${OUTPUT}.new`, OUTPUT);
  writeFileSync(STAMP, stamp());
}

/**
 * This works in a temporary folder, since ComponentizeJS can't take a path with a space in it.
 * @param {string} source
 * @param {string} kind
 * @param {Origins} origins
 */
async function makeComponent(source, kind, origins) {
  const folder = mkdtempSync(join(tmpdir(), "tailrace-"));
  const [sourcePath, witPath] = [join(folder, "bundle.js"), join(folder, "wit")];
  try {
    writeFileSync(sourcePath, source);
    cpSync("sdk/wit", `${witPath}/deps/plugin`, { recursive: true });
    cpSync("sdk/build/plugin.wit", `${witPath}/plugin.wit`);
    process.chdir(folder);
    const options = { sourcePath, witPath, worldName: `js-${kind}` };
    return (await componentize({ ...options, disableFeatures: ["fetch-event"] })).component;
  } catch (thrown) {
    throw startFailure(thrown, origins);
  } finally {
    process.chdir(PROJECT);
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * A module's top level runs at the build, and the tool reports a failure in it among much else.
 * @param {unknown} thrown
 * @param {Origins} origins
 */
function startFailure(thrown, origins) {
  const report = String(thrown);
  const heading = "plugin.js failed in its top level, which runs at the build:";
  if (/attempted to call an unknown imported function|unknown import/.test(report)) {
    const fault = "it called the host, as `env`, `log`, `fetch`, timers and `crypto`'s randomness do";
    return new Refusal(`${heading}\n${fault}. Move that to \`open\``);
  }
  const message = /bundle\.js:\d+:\d+ (.*)/.exec(report)?.[1];
  return message ? new Refusal([heading, message, ...frames(report, origins)].join("\n")) : thrown;
}

try {
  await main();
} catch (thrown) {
  if (!(thrown instanceof Refusal)) throw thrown;
  writeFileSync(REFUSAL, thrown.message);
}
