// Makes plugin.wasm. `tailrace plugin build` runs this in the project, from a copy of the SDK beside its tools.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { ORIGINS, frames } from "../stack.js";
import { Refusal, bundle } from "./bundler.js";

const HERE = fileURLToPath(new URL(".", import.meta.url));

async function main() {
  const manifest = JSON.parse(readFileSync("package.json", "utf8").replace(/^\uFEFF/, ""));
  const identity = { name: String(manifest.name ?? basename(resolve("."))), version: String(manifest.version ?? "") };
  const { code, kind, origins } = await bundle(identity);
  origins.lines.unshift("");
  const sourcePath = resolve(HERE, "bundle.js");
  const witPath = resolve(HERE, "wit");
  rmSync(witPath, { recursive: true, force: true });
  cpSync("sdk/wit", `${witPath}/deps/plugin`, { recursive: true });
  cpSync(`${HERE}/plugin.wit`, `${witPath}/plugin.wit`);
  writeFileSync(sourcePath, `globalThis["${ORIGINS}"] = ${JSON.stringify(origins)};\n${code}`);

  const { componentize } = await import("@bytecodealliance/componentize-js");
  try {
    const options = { sourcePath, witPath, worldName: `js-${kind}` };
    const { component } = await componentize({ ...options, disableFeatures: ["fetch-event"] });
    writeFileSync("plugin.wasm", component);
  } catch (thrown) {
    throw startFailure(thrown, origins);
  }
}

/**
 * A module's top level runs at the build, and the tool reports an exception in it among much else.
 * @param {unknown} thrown
 * @param {import("../stack.js").Origins} origins
 */
function startFailure(thrown, origins) {
  const report = String(thrown);
  const [, message] = /bundle\.js:\d+:\d+ (.*)/.exec(report) ?? [];
  return message ? new Refusal(["plugin.js failed as it was loaded:", message, ...frames(report, origins)].join("\n")) : thrown;
}

try {
  await main();
} catch (thrown) {
  console.error(thrown instanceof Refusal ? thrown.message : thrown);
  process.exitCode = 1;
}
