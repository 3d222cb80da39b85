// The bindings that ComponentizeJS makes, as far as the SDK uses them. The comments in wit/ are their reference.

/** The host bounds what a plugin's handles hold, and the garbage collector would come too late, or never. */
declare class Handle {
  [Symbol.dispose](): void;
}

declare module "tailrace:plugin/data@1.0.0" {
  type Op = import("./types.js").Op;
  type Image = "before" | "after";
  type Value =
    | { tag: "absent" | "null" }
    | { tag: "boolean"; val: boolean }
    | { tag: "integer" | "unsigned"; val: bigint }
    | { tag: "float"; val: number }
    | { tag: "decimal" | "text" | "json"; val: string }
    | { tag: "bytes"; val: Uint8Array };
  type Row = { op: Op; table: bigint; before?: Value[]; after?: Value[]; origin: number };
  type Message = {
    origin: number; op: Op; table: bigint; id: string; key?: Uint8Array; value: Uint8Array; headers: [string, string][];
  };

  class Shape extends Handle {
    constructor(schema: string, name: string);
    id(): bigint;
    schema(): string;
    name(): string;
    columns(): import("./types.js").Column[];
    key(): Uint32Array;
    interim(): boolean;
    rename(schema: string, name: string): void;
    addColumn(name: string, kind: string, nullable: boolean): number;
    dropColumn(column: number): void;
    renameColumn(column: number, name: string): void;
    retypeColumn(column: number, kind: string): void;
    setSourceType(column: number, sourceType: string, baseType: string): void;
    setKey(columns: Uint32Array): void;
    share(): void;
  }

  class Batch extends Handle {
    len(): number;
    tables(): BigUint64Array;
    rowTables(): BigUint64Array;
    ops(): Op[];
    omissions(): boolean[];
    corrects(): boolean;
    ids(): string[];
    times(): (bigint | undefined)[];
    transactionEnds(): Uint32Array;
    rows(): Row[];
    column(table: bigint, column: number, image: Image): Value[];
    pack(): Uint8Array;
    encode(format: string): Encoded;
    messages(format: string, byKey: boolean): Message[];
    watermarkBefore(row: number): Uint8Array;
    setColumn(table: bigint, column: number, image: Image, values: Value[]): void;
    fillColumn(table: bigint, column: number, value: Value): void;
    route(tables: (bigint | undefined)[]): void;
    setOps(ops: Op[]): void;
    replace(rows: Row[]): void;
    reject(row: number, reason: string): void;
  }

  class Encoded extends Handle {
    size(): bigint;
    read(offset: bigint, limit: number): Uint8Array<ArrayBuffer>;
  }
}

declare module "tailrace:plugin/host@1.0.0" {
  function log(level: "trace" | "debug" | "info" | "warn" | "error", message: string): void;
  function count(name: string, amount: bigint): void;

  class Failure {
    static retry(message: string, delayMs: bigint | undefined): Failure;
    static bufferLost(message: string): Failure;
    static badConfig(key: string, message: string): Failure;
    static fatal(message: string): Failure;
  }

  class Description {
    config(): string | undefined;
    setName(name: string, version: string): void;
    setConfigSchema(schema: string): void;
    needsHttp(place: string): void;
    needsEnv(name: string): void;
    needsStdout(): void;
    keepsState(): void;
    hidesValues(): void;
  }
}

declare module "tailrace:plugin/state@1.0.0" {
  function get(key: string): Uint8Array | undefined;
  function set(key: string, value: Uint8Array): void;
  function remove(key: string): void;
  export { get, set, remove as delete };
}

declare module "tailrace:plugin/transform-host@1.0.0" {
  class TransformSetup {
    config(): string;
    tables(): import("tailrace:plugin/data@1.0.0").Shape[];
  }
}

declare module "tailrace:plugin/sink-host@1.0.0" {
  class SinkSetup {
    config(): string;
    state(): Uint8Array | undefined;
    pipeline(): string;
    name(): string;
    source(): string;
    partitions(): string[] | undefined;
    resumeFrom(watermark: Uint8Array): void;
    preferInterval(ms: bigint): void;
    wholeTransactions(): void;
  }
}

declare module "wasi:cli/environment@0.2.0" {
  function getEnvironment(): [string, string][];
}

declare module "wasi:io/poll@0.2.0" {
  class Pollable extends Handle {
    ready(): boolean;
  }
  function poll(pollables: Pollable[]): Uint32Array;
}

declare module "wasi:http/types@0.2.0" {
  import { Pollable } from "wasi:io/poll@0.2.0";
  type Variant = { tag: string; val?: unknown };

  class Fields extends Handle {
    static fromList(entries: [string, Uint8Array][]): Fields;
    entries(): [string, Uint8Array][];
  }

  class OutgoingRequest extends Handle {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: Variant): void;
    setScheme(scheme: Variant): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
  }

  class OutgoingBody extends Handle {
    write(): Handle & { checkWrite(): bigint; write(bytes: Uint8Array): void; subscribe(): Pollable };
    static finish(body: OutgoingBody, trailers: undefined): void;
  }

  class IncomingResponse extends Handle {
    status(): number;
    headers(): Fields;
    consume(): Handle & { stream(): Handle & { read(limit: bigint): Uint8Array; subscribe(): Pollable } };
  }

  class FutureIncomingResponse extends Handle {
    subscribe(): Pollable;
    get(): { val: { tag: "ok"; val: IncomingResponse } | { tag: "err"; val: Variant } };
  }
}

declare module "wasi:http/outgoing-handler@0.2.0" {
  import { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.0";
  function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}
