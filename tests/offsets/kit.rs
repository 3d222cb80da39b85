//! What the tests in this folder have in common.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use crate::kit::{SOURCES, shop_on as shop};
pub use crate::mysql::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, caught_up, on, own_shop};
use crate::support::{Kind, Outcome, Pipeline, Server};

pub const SOURCES_AND_MARIADB: [Kind; 3] = [Kind::NEWEST, MYSQL, Kind::Mariadb];

/// The end of the server's log, as a user would write it.
pub fn head(db: &Server) -> Value {
    if db.kind().is_mysql() {
        let (file, pos) = db.log_end();
        json!({"file": file, "pos": pos})
    } else {
        json!({"lsn": db.sql("SELECT pg_current_wal_flush_lsn()")})
    }
}

/// A position as the value of `start`.
pub fn quoted(position: &Value) -> String {
    format!("'{position}'")
}

/// A printed position in the form that `head` gives.
pub fn without_gtids(position: &Value) -> Value {
    let mut position = position.clone();
    position.as_object_mut().unwrap().remove("gtid");
    position
}

#[track_caller]
pub fn offsets(pipeline: &Pipeline, arguments: &[&str]) -> Outcome {
    pipeline.command(&[&["offsets"], arguments].concat())
}

#[track_caller]
pub fn set(pipeline: &Pipeline, position: &Value) {
    offsets(pipeline, &["set", &position.to_string()]).succeeds();
}

#[track_caller]
pub fn skip_to(pipeline: &Pipeline, position: &Value) {
    offsets(pipeline, &["skip-to", &position.to_string()]).succeeds();
}

#[track_caller]
pub fn skip_to_latest(pipeline: &Pipeline) {
    offsets(pipeline, &["skip-to", "latest"]).succeeds();
}

#[track_caller]
pub fn reset(pipeline: &Pipeline, to: &str) {
    offsets(pipeline, &["reset", "--to", to]).succeeds();
}

#[track_caller]
pub fn shown(pipeline: &Pipeline) -> Value {
    serde_json::from_str(&offsets(pipeline, &["show"]).succeeds().stdout).unwrap()
}

#[track_caller]
pub fn history(pipeline: &Pipeline) -> Vec<Value> {
    serde_json::from_str(&offsets(pipeline, &["history", "--json"]).succeeds().stdout).unwrap()
}

#[track_caller]
pub fn causes(pipeline: &Pipeline) -> Value {
    history(pipeline).iter().map(|moved| moved["cause"].clone()).collect()
}

/// Catches up, and gives the events that this has added.
#[track_caller]
pub fn next_events(pipeline: &Pipeline) -> Vec<Value> {
    let earlier = pipeline.events().len();
    pipeline.catch_up();
    pipeline.events().split_off(earlier)
}

/// Catches up, and gives `[op, id]` of each row and `truncate` that this has added.
#[track_caller]
pub fn next_rows(pipeline: &Pipeline) -> Value {
    let rows = next_events(pipeline).into_iter().filter(|event| event["op"] != "schema");
    rows.map(|event| json!([event["op"], event["key"]["id"]])).collect()
}

/// Catches up, and gives `["schema", table, columns, old table, renamed columns]` or `[op, table, after]` of each event
/// that this has added. A `schema` event that tells the sink nothing new is left out.
#[track_caller]
pub fn next_outline(pipeline: &Pipeline) -> Vec<Value> {
    let earlier = pipeline.events().len();
    pipeline.catch_up();
    let (mut shapes, mut outline) = (BTreeMap::new(), Vec::new());
    for (index, event) in pipeline.events().into_iter().enumerate() {
        let (table, from, renames) = (&event["table"], &event["renamed_from"]["table"], &event["renamed_columns"]);
        let line = if let Some(columns) = event["columns"].as_array() {
            let names: Value = columns.iter().map(|column| column["name"].clone()).collect();
            shapes.remove(&from.to_string());
            let is_known = shapes.insert(table.to_string(), names.clone()).as_ref() == Some(&names);
            if is_known && from.is_null() && renames.is_null() {
                continue;
            }
            json!(["schema", table, names, from, renames])
        } else {
            if event["op"] == "drop" {
                shapes.remove(&table.to_string());
            }
            json!([event["op"], table, event["after"]])
        };
        outline.extend((index >= earlier).then_some(line));
    }
    outline
}
