// The tools, from the folder that the command line names.

import { resolve } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";

export const TOOLS = resolve(process.argv[2]);

/** @type {typeof import("./tools.js")} */
export const { componentize, decode, esbuild } = await import(pathToFileURL(resolve(TOOLS, "tools.js")).href);
