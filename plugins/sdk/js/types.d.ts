import type { Batch } from "./batch.js";
import type { Table, TableEditor } from "./table.js";

export type Op = "read" | "insert" | "update" | "delete" | "truncate" | "schema" | "drop";

export type Kind =
  | "boolean" | "integer" | "unsigned" | "float32" | "float64" | "decimal" | "text" | "bytes" | "json" | "array"
  | "date" | "time" | "datetime" | "timestamp" | "interval" | "bits" | "uuid";

export type Format = "native" | "pretty" | "debezium" | "debezium-schema" | "maxwell";

/** Column names to values, whose types follow the columns' kinds. A value that the log omitted is missing, not null. */
export type Row = Record<string, any>;

export interface Change {
  op: Op;
  schema: string;
  table: string;
  /** Rises, as text, in the order of delivery. */
  readonly id: string;
  /** The commit time. A snapshot's rows have none. */
  readonly time: Date | null;
  /** From before the change. The output's key is taken from its images. */
  readonly key: Readonly<Row> | null;
  /** As full as the log makes it, which may be only the key, or nothing. */
  before: Row | null;
  after: Row | null;
}

export interface Column {
  readonly id: number;
  readonly name: string;
  readonly kind: Kind;
  /** As the source database spells it. */
  readonly sourceType: string;
  readonly baseType: string;
  readonly nullable: boolean;
}

/** A value as the host holds it: bytes, or the text of the native format. `undefined` is an omitted one. */
export type Cell = string | Uint8Array | null | undefined;

/** One key of a config, as a part of JSON Schema. It is required, unless it has a `default` or is `optional`. */
export interface Setting {
  type: "string" | "integer" | "number" | "boolean" | "array" | "object";
  description?: string;
  default?: unknown;
  optional?: boolean;
  /** The host keeps it out of its output. */
  secret?: boolean;
  enum?: readonly unknown[];
  minimum?: number;
  maximum?: number;
  /** For an array. */
  items?: Setting;
  /** For an object with these keys. Without it, an object can have any. */
  properties?: Settings;
}

export type Settings = Readonly<Record<string, Setting>>;

type Plain = { string: string; integer: number; number: number; boolean: boolean; array: any[]; object: Row };

type ValueOf<S extends Setting> =
  S extends { enum: readonly (infer Word)[] } ? Word
  : S extends { items: infer Item extends Setting } ? ValueOf<Item>[]
  : S extends { properties: infer Inner extends Settings } ? Config<Inner>
  : Plain[S["type"]];

export type Config<S extends Settings> = {
  readonly [Key in keyof S]: ValueOf<S[Key]> | (S[Key] extends { optional: true } ? undefined : never);
};

/** What the user must put in the plugin's `allow`. Entries that are `undefined` don't count. */
export interface Needs {
  /** URLs */
  http?: (string | undefined)[];
  /** Environment variables */
  env?: (string | undefined)[];
  /** Without it, what the plugin prints goes to the log. */
  stdout?: boolean;
}

type Eventually<T> = T | Promise<T>;

export interface Plugin<S extends Settings> {
  config?: S;
  /** Runs before anything is granted. It is also the place to throw `BadConfig`. */
  needs?(config: Config<S>): Needs | void;
}

export interface Transform<S extends Settings> extends Plugin<S> {
  /** Columns to add to each table that lacks them. */
  columns?: Record<string, Kind>;
  /** It uses `state`, so it runs on one worker. */
  keepsState?: boolean;
  /** It keeps values from what comes after it, so the user is warned of dead letters before it. */
  hidesValues?: boolean;
  /** `tables` are for checking the config against. */
  open?(config: Config<S>, setup: { tables: Table[] }): Eventually<void>;
  /** Edits a table. It can also return all that the table becomes: none to leave it out, or several to split it. */
  shape?(table: TableEditor, config: Config<S>): Eventually<TableEditor[] | void>;
  /** Gets each `read`, `insert`, `update` and `delete`, and returns it, several, or nothing to filter it out. */
  row?(change: Change, config: Config<S>): Eventually<Change | Change[] | null | void>;
  /** In place of `row`, for the column calls of `batch.raw`. */
  apply?(batch: Batch, config: Config<S>): Eventually<void>;
}

export interface SinkSetup {
  /** What the last committed `flush` returned, if any. */
  readonly state: any;
  readonly pipeline: string;
  /** This sink's name within the pipeline. */
  readonly name: string;
  /** `postgres` or `mysql` */
  readonly source: string;
  /** Those that this worker has, such as `shop-0`. Only where the pipeline's source is Kafka. */
  readonly partitions: readonly string[] | undefined;
  /** Names the watermark that the destination holds from a `flush`. Changes up to it are not sent again. */
  resumeFrom(watermark: Uint8Array): void;
}

export interface Sink<S extends Settings> extends Plugin<S> {
  /** How many milliseconds a change may wait for its flush, unless the user says otherwise. Default: 0. */
  flushInterval?: number;
  /** Asks to be flushed only between source transactions. */
  wholeTransactions?: boolean;
  open?(config: Config<S>, setup: SinkSetup): Eventually<void>;
  /** Called before a table's first change, and at each change of its shape. */
  learn?(table: Table, config: Config<S>): Eventually<void>;
  /** What it takes need not be durable yet. After `Retry` it gets the same batch again. */
  write(batch: Batch, config: Config<S>): Eventually<void>;
  /** Makes all that was written durable. It may return new state, which is stored as JSON with the position. */
  flush?(config: Config<S>, watermark: Uint8Array): unknown;
  close?(config: Config<S>): Eventually<void>;
}
