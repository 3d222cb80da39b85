// A plugin's settings: their JSON Schema, the checking of a config against them, and the access that it needs.

import { BadConfig } from "./failures.js";
import { placeOf } from "./http.js";
import { parseJson } from "./json.js";

/** @import { Description } from "tailrace:plugin/host@1.0.0" */
/** @import { Config, Plugin, Setting, Settings } from "./types.js" */

/** @typedef {{ name: string, version: string }} Identity */

/** @type {Record<Setting["type"], [string, (value: unknown) => boolean]>} */
const TYPES = {
  string: ["a string", (value) => typeof value === "string"],
  integer: ["a whole number", Number.isSafeInteger],
  number: ["a number", (value) => typeof value === "number"],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  array: ["a list", Array.isArray],
  object: ["a table", (value) => typeof value === "object" && value !== null && !Array.isArray(value)],
};

/**
 * @template {Settings} S
 * @param {Plugin<S>} plugin
 * @param {Identity} identity
 * @param {Description} about
 */
export function describe(plugin, { name, version }, about) {
  about.setName(name, version);
  about.setConfigSchema(JSON.stringify(schemaOf({ type: "object", properties: plugin.config ?? {} })));
  const text = about.config();
  if (text === undefined) return;
  const config = readConfig(plugin, text);
  const { http = [], env = [], stdout } = plugin.needs?.(config) ?? {};
  for (const url of http) {
    if (url === undefined) continue;
    const place = placeOf(url);
    const key = Object.keys(config).find((key) => config[key] === url) ?? "";
    if (!place) throw new BadConfig(key, "must be a URL like https://host/path, without a user");
    about.needsHttp(place);
  }
  env.forEach((variable) => variable === undefined || about.needsEnv(variable));
  if (stdout) about.needsStdout();
}

/**
 * Throws at a mistake in the settings themselves, so that the build shows it.
 * @param {Settings} settings
 */
export function checkSettings(settings, path = "config") {
  for (const [key, setting] of Object.entries(settings)) {
    if (!Object.hasOwn(TYPES, setting?.type)) {
      throw new TypeError(`\`${path}.${key}\` needs a \`type\`, which is one of ${Object.keys(TYPES).join(", ")}`);
    }
    checkSettings({ ...setting.properties, ...(setting.items && { items: setting.items }) }, `${path}.${key}`);
  }
}

/**
 * @template {Settings} S
 * @param {Plugin<S>} plugin
 * @param {string} text
 * @returns {Config<S>}
 */
export function readConfig(plugin, text) {
  return read({ type: "object", properties: plugin.config ?? {} }, parseJson(text), []);
}

/** @param {Setting} setting */
const isRequired = (setting) => !setting.optional && setting.default === undefined;

/**
 * @param {Setting} setting
 * @returns {object}
 */
function schemaOf({ optional: _, secret, items, properties, ...rest }) {
  const entries = Object.entries(properties ?? {});
  const object = properties && {
    properties: Object.fromEntries(entries.map(([key, setting]) => [key, schemaOf(setting)])),
    required: entries.filter(([, setting]) => isRequired(setting)).map(([key]) => key),
    additionalProperties: false,
  };
  return { ...rest, writeOnly: secret || undefined, items: items && schemaOf(items), ...object };
}

/**
 * The host has refused unknown keys already, by the schema.
 * @param {Setting} setting
 * @param {any} given
 * @param {(string | number)[]} path
 * @returns {any}
 */
function read(setting, given, path) {
  const { items, properties, minimum = -Infinity, maximum = Infinity } = setting;
  const [words, fits] = TYPES[setting.type];
  const fault = (/** @type {string} */ message) => new BadConfig(path.join("."), message);
  const value = given ?? setting.default;
  if (value === undefined && setting.optional) return undefined;
  if (value === undefined) throw fault("is required");
  if (!fits(value)) throw fault(`must be ${words}`);
  if (setting.enum && !setting.enum.includes(value)) throw fault(`must be one of ${setting.enum.join(", ")}`);
  if (typeof value === "number" && value < minimum) throw fault(`must be at least ${minimum}`);
  if (typeof value === "number" && value > maximum) throw fault(`must be at most ${maximum}`);
  if (items) return Array.from(value, (item, index) => read(items, item, [...path, index]));
  if (!properties) return value;
  const own = new Map(Object.entries(value));
  const entries = Object.entries(properties).map(([key, inner]) => [key, read(inner, own.get(key), [...path, key])]);
  return Object.fromEntries(entries);
}
