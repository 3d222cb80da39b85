//! The recipes of docs/recovery.md. Each test causes a symptom, and then does what the page says, as it reads there.

mod backups;
mod failover;
mod failover_slots;
mod lost_log;
mod lost_state;
mod page;
mod poison;
mod sinks;
mod wrong_rows;

use serde_json::Value;

use crate::support::probes::probe;
use crate::support::workload::create_items;
use crate::support::{Kind, OUTPUT, Pipeline, Server, parse_lines};

const POSTGRES: Kind = Kind::NEWEST;
/// Its log has commit times in microseconds, so a time tells any two transactions apart.
const MYSQL: Kind = Kind::Mysql(84);
/// Leaves the rows 2 and 3 of [`delivered`]'s table, so a copy that has missed it is wrong in every way.
const MISSED: &str =
    "DELETE FROM items WHERE id = 1; UPDATE items SET n = 1 WHERE id = 2; INSERT INTO items VALUES (3, 0, 'item 3')";
/// What a sink gets when that table is then replaced.
const REPLACED: [&str; 3] = ["truncate", "read 2", "read 3"];

/// A server of the test's own whose table `items` has the rows 1 and 2, and a stopped pipeline that has read them.
fn delivered(kind: Kind, settings: &[&str]) -> (Server, Pipeline) {
    let db = Server::with(kind, settings);
    let pipeline = deliver(&db);
    (db, pipeline)
}

fn deliver(db: &Server) -> Pipeline {
    create_items(db, 2);
    let pipeline = Pipeline::new(db);
    pipeline.catch_up();
    pipeline
}

fn file_sink() -> String {
    format!("[[sink]]\nplugin = 'file'\nconfig = {{ path = '{OUTPUT}' }}\n")
}

/// The usual sink, and the probe under the name `copy`.
fn file_and_probe() -> String {
    format!("{}[[sink]]\nname = 'copy'\nplugin = '{}'\nallow.dirs = ['box']", file_sink(), probe("sink"))
}

/// Each event but `schema` events, as `insert 3` or `truncate`. A snapshot's rows have no order, and are sorted.
fn outline(events: &[Value]) -> Vec<String> {
    let one = |event: &Value| {
        let op = event["op"].as_str().filter(|&op| op != "schema")?;
        Some(event["key"]["id"].as_i64().map_or(op.into(), |id| format!("{op} {id}")))
    };
    let mut all: Vec<String> = events.iter().filter_map(one).collect();
    all.chunk_by_mut(|one, next| one.starts_with("read") && next.starts_with("read")).for_each(<[_]>::sort);
    all
}

/// The outline of the output after [`delivered`]'s snapshot.
#[track_caller]
fn since_snapshot(pipeline: &Pipeline) -> Vec<String> {
    let mut all = outline(&pipeline.events());
    let later = all.split_off(2);
    assert_eq!(all, ["read 1", "read 2"]);
    later
}

/// The outline of what the probe has flushed.
fn in_probe(pipeline: &Pipeline) -> Vec<String> {
    let mut calls = parse_lines(&pipeline.read("box/calls"));
    for key in calls.iter_mut().filter_map(|call| call.get_mut("key")) {
        *key = key.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    }
    outline(&calls)
}

/// The `time` of the last change in the output.
fn last_time(pipeline: &Pipeline) -> String {
    pipeline.events().iter().rev().find_map(|event| event["time"].as_str().map(str::to_owned)).unwrap()
}

/// The pipeline has recovered for good: a later change arrives by itself, and the output replays to the server's rows.
#[track_caller]
fn assert_whole(db: &Server, pipeline: &Pipeline) {
    let before = outline(&pipeline.events()).len();
    db.sql("INSERT INTO items (id) VALUES (99)");
    pipeline.catch_up();
    assert_eq!(outline(&pipeline.events())[before..], ["insert 99"]);
    pipeline.assert_replays(db);
}
