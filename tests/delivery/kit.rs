//! The probes that fail on cue, and the `dead-letters` commands.

use serde_json::Value;

use crate::support::probes::{probe, probe_transform};
use crate::support::{Outcome, Pipeline, Server, Tables, parse_lines};

/// The usual sink.
pub const FILE: &str = "[[sink]]\nplugin = 'file'\nconfig.path = 'out/changes.jsonl'\n";
/// A sink that holds the position back, since it flushes `slow.jsonl` only when the pipeline stops.
pub const SLOW: &str = "[[sink]]\nname = 'slow'\nplugin = 'file'\nconfig.path = 'slow.jsonl'\nflush.interval = '1h'\n";
pub const KEEP_LETTERS: &str = "on-error = 'dead-letter'";
/// A cue for the transform to refuse every change.
pub const REJECT_ALL: &str = r#"apply reject "op""#;

/// A pipeline that has had its first run.
#[track_caller]
pub fn started(db: &Server, transforms: &str, sinks: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.transforms(transforms).sinks(sinks).catch_up();
    pipeline
}

/// A section for the transform `gate`, which passes on what no cue stops.
pub fn gate(rest: &str) -> String {
    gate_that("obey", rest)
}

/// As `gate`, but it numbers the inserts from its state, in the column `serial`.
pub fn numbering_gate(rest: &str) -> String {
    gate_that("number", rest)
}

fn gate_that(action: &str, rest: &str) -> String {
    let config = format!("action = '{action}', folder = 'gate'");
    probe_transform(&config, &format!("name = 'gate'\nallow.dirs = ['gate']\n{rest}"))
}

/// A section for a sink that keeps, exactly once, what no cue stops.
pub fn store(name: &str, rest: &str) -> String {
    let plugin = probe("sink");
    format!(
        "[[sink]]\nname = '{name}'\nplugin = '{plugin}'\nallow.dirs = ['{name}']\nconfig.folder = '{name}'\n{rest}\n"
    )
}

pub fn stored(pipeline: &Pipeline, name: &str) -> Vec<Value> {
    parse_lines(&pipeline.read(&format!("{name}/events")))
}

pub fn stored_tables(db: &Server, pipeline: &Pipeline, name: &str) -> Tables {
    Tables::replay_in(db.schema(), &pipeline.read(&format!("{name}/events")))
}

/// Replaces a probe's cues, in one step. `tests/plugins/cues.rs` has their form.
pub fn cue(pipeline: &Pipeline, name: &str, cues: &[&str]) {
    let draft = format!("{name}/draft");
    pipeline.write(&draft, cues.join("\n"));
    std::fs::rename(pipeline.path(&draft), pipeline.path(&format!("{name}/cues"))).unwrap();
}

/// The probe that takes this call, where the sink is named `store`.
pub fn taker_of(call: &str) -> &'static str {
    if call == "apply" { "gate" } else { "store" }
}

#[track_caller]
pub fn dead_letters(pipeline: &Pipeline, arguments: &[&str]) -> Outcome {
    pipeline.command(&[&["dead-letters"][..], arguments].concat())
}

#[track_caller]
pub fn letters(pipeline: &Pipeline) -> Vec<Value> {
    parse_lines(&dead_letters(pipeline, &["list", "--json"]).succeeds().stdout)
}

/// Each letter as `gate: insert 2`.
#[track_caller]
pub fn letter_outline(pipeline: &Pipeline) -> Vec<String> {
    let line = |letter: &Value| format!("{}: {}", text(&letter["plugin"]), headline(&letter["event"]));
    letters(pipeline).iter().map(line).collect()
}

/// Replays every letter of a stopped pipeline, and returns the events that this adds to the usual sink.
#[track_caller]
pub fn replay_all(pipeline: &Pipeline) -> Vec<Value> {
    let earlier = pipeline.events().len();
    dead_letters(pipeline, &["replay"]).succeeds();
    pipeline.catch_up();
    changes(&pipeline.events()[earlier..])
}

/// All but the `schema` events.
pub fn changes(events: &[Value]) -> Vec<Value> {
    events.iter().filter(|event| event["op"] != "schema").cloned().collect()
}

/// Those that are marked as replayed, and the others.
pub fn replayed_and_fresh(events: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
    events.into_iter().partition(|event| event.get("replayed").is_some())
}

/// Such as `insert 2`.
pub fn headline(event: &Value) -> String {
    format!("{} {}", text(&event["op"]), event["key"]["id"])
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn slot_has_passed(db: &Server, event: &Value) -> bool {
    db.holds(&format!("confirmed_flush_lsn >= '{}' FROM pg_replication_slots", text(&event["position"]["lsn"])))
}
