// `tailrace plugin build` copies this beside the packages that it installs, which is where Node can find them.

export { componentize } from "@bytecodealliance/componentize-js";
export { decode } from "@jridgewell/sourcemap-codec";
export * as esbuild from "esbuild";
