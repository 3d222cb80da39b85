// @ts-check
// Shows `status`, asked for once a second. All that comes from there enters the page as text nodes.

import { byId, fill, make, prose } from "./dom.js";
import { count, duration, plural, size } from "./units.js";

/**
 * @typedef {{ rows: number, error: string | null, bottleneck: boolean }} Part
 * @typedef {Part & { kind: string, restarts: number }} Source
 * @typedef {Part & { name: string, busy: number, queue: number, memory_bytes: number, retries: number,
 *   retrying: { attempts: number, seconds: number } | null }} Stage
 * @typedef {{ mode: string, tables: string[], rows: number, estimated_rows: number,
 *   seconds_left: number | null }} Snapshot
 * @typedef {{ seconds: number, bytes: number | null, messages: number | null }} Lag
 * @typedef {{ lsn: string } | { file: string, pos: number }
 *   | { topic: string, offsets: { partition: number, offset: number }[] }} Position
 * @typedef {{ name: string, process: number, phase: string, position: Position | null,
 *   snapshot: Snapshot | null, lag: Lag | null, source: Source, transforms: Stage[],
 *   sinks: Stage[], dead_letters: { count: number }, warnings: string[],
 *   retention: { bytes: number, bytes_left: number | null, seconds_left: number | null } | null,
 *   last_error: { message: string, remedy: string, seconds_ago: number } | null }} Status
 * @typedef {{ time: number, rate: number | null, lag: number | null }} Sample
 */

// Times are in seconds.
const INTERVAL = 1;
const PATIENCE = 4;
const SHORTEST_SPAN = 30;
const LONGEST_SPAN = 600;
/** Rows come in batches, so a rate is taken over this long. */
const SMOOTHING = 6.5;
const MOST_TABLES = 12;

/** @type {Sample[]} */
let samples = [];
/** @type {{ time: number, status: Status }[]} */
let recent = [];
/** @type {Date | null} */
let heardAt = null;

/** @param {number} share */
function bar(share) {
  const level = make("div", "");
  level.style.width = `${100 * share}%`;
  return make("div", "bar", level);
}

/** @param {string} label @param {number} share */
const gauge = (label, share) =>
  make("div", "gauge", label, bar(share), make("span", "", `${Math.round(100 * share)}%`));

/** @param {Status} status @returns {Part[]} */
const parts = (status) => [status.source, ...status.transforms, ...status.sinks];

/** Rows a second, of the part with this number. @param {number} index */
function rate(index) {
  const [first, last] = [recent[0], recent.at(-1)];
  if (!first || !last || first === last) return null;
  const [before, after] = [parts(first.status)[index], parts(last.status)[index]];
  return before && after ? Math.max(0, after.rows - before.rows) / (last.time - first.time) : null;
}

/** @param {string} role @param {string} name @param {Part} part @param {number} index @param {Node[]} rest */
function step(role, name, part, index, ...rest) {
  const [flow, flag] = [rate(index), part.error ? "retrying" : part.bottleneck ? "bottleneck" : ""];
  const node = make("div", `node ${part.error ? "bad" : part.bottleneck ? "slow" : ""}`);
  node.append(make("div", "role", role), make("h3", "", name));
  // Rows count as a call begins, so a busy stage may show none.
  const isInCall = flow === 0 && "busy" in part && Number(part.busy) > 0.9;
  const pace = isInCall ? ["in a long call"] : [make("b", "", flow === null ? "–" : count(flow)), " rows/s"];
  node.append(make("p", "rate", ...pace), ...rest);
  if (flag) node.append(make("span", "flag", flag));
  return make("div", "step", ...(index ? [make("div", flow ? "pipe flowing" : "pipe")] : []), node);
}

/** @param {string} role @param {Stage} stage @param {number} index */
function pluginStep(role, stage, index) {
  const retries = stage.retries ? ` · ${plural(stage.retries, "retry", "retries")}` : "";
  const aside = make("p", "aside", `${size(stage.memory_bytes)} of memory${retries}`);
  return step(role, stage.name, stage, index, gauge("queue", stage.queue), gauge("busy", stage.busy), aside);
}

/** @param {Status} status */
function showDiagram({ source, transforms, sinks, phase }) {
  const restarts = source.restarts ? ` · ${plural(source.restarts, "restart", "restarts")}` : "";
  const aside = make("p", "aside", (phase === "starting" ? "not connected" : "connected") + restarts);
  const ends = sinks.map((sink, index) => pluginStep("sink", sink, 1 + transforms.length + index));
  fill(
    byId("diagram"),
    step("source", source.kind, source, 0, aside),
    ...transforms.map((transform, index) => pluginStep("transform", transform, 1 + index)),
    make("div", sinks.length > 1 ? "sinks forked" : "sinks", ...ends),
  );
}

/** The state of the pipeline in one sentence, and its tone. @param {Status} status @returns {[string, string]} */
function verdict({ source, transforms, sinks, lag, phase, snapshot }) {
  if (source.error) return ["The source is lost, and is being tried again.", "bad"];
  const stage = [...transforms, ...sinks].find((stage) => stage.bottleneck);
  if (stage) {
    const subject = `The ${sinks.includes(stage) ? "sink" : "transform"} “${stage.name}”`;
    if (stage.retrying) return [`${subject} has been failing for ${duration(stage.retrying.seconds)}.`, "bad"];
    return [`${subject} holds the pipeline back.`, "slow"];
  }
  if (!lag || phase === "starting") return ["Starting.", "past"];
  if (phase === "paused") return ["The stream waits for a blocking snapshot.", "slow"];
  if (source.bottleneck) {
    return [`The source sets the pace: it is reading a ${snapshot ? "snapshot" : "backlog"}.`, "slow"];
  }
  return [lag.seconds > 1 ? "Nothing holds the pipeline back: changes wait for a sink's flush." : "Keeping up.", ""];
}

/** @param {Status} status */
function showNotices(status) {
  /** @type {(tone: string, title: string, ...texts: string[]) => HTMLElement} */
  const notice = (tone, title, ...texts) =>
    make("div", `notice ${tone}`, make("h2", "", title), ...texts.map((text) => make("p", "", ...prose(text))));
  const notices = status.warnings.map((warning) => notice("slow", "Warning", warning));
  if (status.dead_letters.count) {
    const text = `${plural(status.dead_letters.count, "row is", "rows are")} set aside.`;
    notices.push(notice("slow", "Dead letters", `${text} \`tailrace dead-letters list\` shows why.`));
  }
  if (status.last_error) {
    const { message, remedy, seconds_ago } = status.last_error;
    const title = `Last error, ${seconds_ago < 1 ? "just now" : `${duration(seconds_ago)} ago`}`;
    const lasts = status.phase === "starting" || parts(status).some((part) => part.error);
    if (lasts) notices.unshift(notice("bad", title, message, remedy));
    else notices.push(notice("past", `${title} · recovered`, message));
  }
  fill(byId("notices"), ...notices);
}

/** @param {Snapshot | null} snapshot */
function showSnapshot(snapshot) {
  byId("snapshot").hidden = !snapshot;
  if (!snapshot) return;
  const { mode, tables, rows, estimated_rows: all, seconds_left: left } = snapshot;
  const rest = (all > rows ? `of about ${count(all)}` : "so far") + (left === null ? "" : ` · ${duration(left)} left`);
  const more = tables.length > MOST_TABLES ? `, and ${count(tables.length - MOST_TABLES)} more` : "";
  fill(
    byId("snapshot"),
    make("h2", "", `Snapshot · ${mode}`),
    make("p", "figure", make("b", "", plural(rows, "row", "rows")), " ", make("span", "", rest)),
    ...(all > rows ? [bar(rows / all)] : []),
    make("p", "aside", tables.slice(0, MOST_TABLES).join(", ") + more),
  );
}

/** @param {Lag} lag */
const backlog = ({ bytes, messages }) =>
  messages === null ? `${size(bytes ?? 0)} of log` : plural(messages, "message", "messages");

/** @param {Position} position */
function place(position) {
  if ("lsn" in position) return position.lsn;
  if ("file" in position) return `${position.file}:${position.pos}`;
  const each = position.offsets.map(({ partition, offset }) => `${position.topic}-${partition} at ${offset}`);
  return each.join(", ") || "none yet";
}

/** @param {Status} status */
function showDetails({ position, retention }) {
  const details = [["Position", position ? place(position) : "none yet"]];
  if (retention) {
    const { bytes, bytes_left: room, seconds_left: time } = retention;
    const limits = [...(room === null ? [] : [size(room)]), ...(time === null ? [] : [duration(time)])];
    details.push(["Log kept on the server", size(bytes)], ["Retention left", limits.join(", or ") || "no limit"]);
  }
  /** @type {(pair: string[]) => HTMLElement} */
  const detail = ([name = "", text = ""]) => make("div", "", make("dt", "", name), make("dd", "", text));
  fill(byId("details"), ...details.map(detail));
}

/** @param {string} className @param {string} outline */
function path(className, outline) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
  element.setAttribute("class", className);
  element.setAttribute("d", outline);
  return element;
}

/**
 * A value that is not known leaves a gap.
 * @param {string} id @param {"rate" | "lag"} key @param {(value: number) => string} label @param {number} now
 */
function showChart(id, key, label, now) {
  const span = Math.max(SHORTEST_SPAN, now - (samples[0]?.time ?? now));
  const highest = Math.max(1, ...samples.map((sample) => sample[key] ?? 0));
  const decade = 10 ** Math.floor(Math.log10(highest));
  const top = decade * ([1, 2, 3, 4, 6, 8].find((times) => times * decade >= highest) ?? 10);
  /** @type {[number, number][][]} */
  const runs = [];
  samples.forEach(({ time, [key]: value }, index) => {
    const before = samples[index - 1];
    if (value === null) return;
    if (!before || before[key] === null || time - before.time > 2 * PATIENCE) runs.push([]);
    runs.at(-1)?.push([100 - (100 * (now - time)) / span, 100 - (100 * value) / top]);
  });
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.append(
    path("", "M0 0H100M0 50H100M0 100H100"),
    path("area", runs.map((run) => `M${run.join("L")}V100H${run[0]?.[0]}Z`).join("")),
    path("curve", runs.map((run) => `M${run.join("L")}`).join("")),
  );
  const scale = make("div", "scale", ...[label(top), label(top / 2), "0"].map((text) => make("span", "", text)));
  fill(byId(id), scale, svg, make("div", "span", make("span", "", `${duration(span)} ago`), make("span", "", "now")));
}

/** @param {string} phase @param {[string, string]} verdict */
function showHeadline(phase, [sentence, tone]) {
  byId("phase").className = `badge ${tone === "bad" ? tone : ""}`;
  byId("verdict").className = tone;
  fill(byId("phase"), phase);
  fill(byId("verdict"), sentence);
}

/** @param {Status} status @param {number} now */
function show(status, now) {
  // Counts begin anew with each run, and a reload may move the stages.
  /** @type {(status: Status) => string} */
  const layout = (own) => [own.process, ...[...own.transforms, ...own.sinks].map(({ name }) => name)].join();
  recent = recent.filter(({ time, status: earlier }) => time > now - SMOOTHING && layout(earlier) === layout(status));
  recent.push({ time: now, status });
  // A rate takes two answers. Until then, the one that was recalled stands.
  const [flow, lag] = [rate(0) ?? samples.at(-1)?.rate ?? null, status.lag];
  samples.push({ time: now, rate: flow, lag: lag?.seconds ?? null });

  document.title = `${status.name} · ${status.phase} · tailrace`;
  fill(byId("name"), status.name);
  showHeadline(status.phase, verdict(status));
  showNotices(status);
  showDiagram(status);
  fill(byId("throughput"), flow === null ? "–" : `${count(flow)} rows/s`);
  fill(byId("rows"), `${count(status.source.rows)} read in this run`);
  fill(byId("lag"), lag ? duration(lag.seconds) : "unknown");
  fill(byId("lag-bytes"), lag ? backlog(lag) : "until it has connected");
  showSnapshot(status.snapshot);
  showDetails(status);
}

/** @param {number} now */
function showSilence(now) {
  samples.push({ time: now, rate: null, lag: null });
  const age = heardAt ? ` What is below is from ${heardAt.toLocaleTimeString()}.` : "";
  document.title = "unreachable · tailrace";
  showHeadline("unreachable", [`The pipeline does not answer. If it has stopped, its log says why.${age}`, "bad"]);
}

/** The JSON at a path, or `null`. @param {string} path @returns {Promise<unknown>} */
async function ask(path) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(1000 * PATIENCE) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

/** Fills in the charts for the time in which the page was closed or asleep. */
async function recall() {
  const past = /** @type {{ age: number, rate: number, lag: number | null }[] | null} */ (await ask("page.json"));
  if (!past?.[0]) return;
  const [now, oldest] = [performance.now() / 1000, past[0].age];
  const earlier = samples.filter(({ time }) => time < now - oldest);
  samples = [...earlier, ...past.map(({ age, rate, lag }) => ({ time: now - age, rate, lag }))];
}

async function refresh() {
  if (!heardAt || Date.now() - heardAt.getTime() > 1000 * PATIENCE) await recall();
  const [status, now] = [/** @type {Status | null} */ (await ask("status")), performance.now() / 1000];
  setTimeout(refresh, 1000 * INTERVAL);
  samples = samples.filter(({ time }) => time > now - LONGEST_SPAN);
  if (status) {
    heardAt = new Date();
    show(status, now);
  } else {
    showSilence(now);
  }
  byId("facts").hidden = !heardAt;
  byId("facts").classList.toggle("stale", !status);
  showChart("throughput-chart", "rate", count, now);
  showChart("lag-chart", "lag", duration, now);
}

await refresh();
