//! What the tests in this folder have in common.

use serde_json::Value;

use crate::kit::empty_database;
pub use crate::kit::{SOURCES, shop_on as shop, sorted};
pub use crate::mysql::kit::on;
use crate::support::workload::{Churn, Workload, fill};
use crate::support::{Kind, OUTPUT, Outcome, Pipeline, Run, Server, Tables};

/// The [`SOURCES`], and MariaDB, which tells in a way of its own what a read has seen.
pub const KINDS: [Kind; 3] = [Kind::NEWEST, Kind::Mysql(84), Kind::Mariadb];

/// At this pace, a table of [`ENDLESS`] rows outlasts any test.
pub const CRAWL: &str = "{ workers = 1, chunk-rows = 5, max-rate = 20 }";
pub const ENDLESS: i64 = 4000;
/// At this pace, the tables of [`busy_shop`] take many turns.
pub const WALK: &str = "{ workers = 2, chunk-rows = 20, max-rate = 1000 }";
pub const SPRINT: &str = "{}";

const WORKLOADS: [Workload; 3] = [Workload::Keyed, Workload::Keyless, Workload::Toasted];
const BUSY_ROWS: i64 = 300;

/// A database with a table of each kind, for [`churn`].
pub fn busy_shop(kind: Kind) -> Server {
    let db = empty_database(kind);
    stock(&db);
    db
}

pub fn stock(db: &Server) {
    WORKLOADS.iter().for_each(|workload| workload.create(db, BUSY_ROWS));
}

pub fn churn(db: &Server, seed: u64) -> [Churn; 3] {
    WORKLOADS.map(|workload| workload.churn(db, BUSY_ROWS, seed))
}

/// Adds a table whose one row has this id.
pub fn add_table(db: &Server, name: &str, id: i64) {
    db.sql(&format!("CREATE TABLE {name} (id int PRIMARY KEY)"));
    fill(db, name, id..=id, |id| id.to_string());
}

/// A pipeline that has had its first run, and has read no row.
#[track_caller]
pub fn from_now(db: &Server) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.source("start", "'latest'").catch_up();
    pipeline
}

/// As `from_now`, but it has read `visits`, since a change to a keyless row can't be replayed without that row.
#[track_caller]
pub fn with_only_visits(db: &Server) -> Pipeline {
    let pipeline = from_now(db);
    request(&pipeline, db, "visits", &[]);
    pipeline.catch_up();
    pipeline
}

pub fn full_name(db: &Server, table: &str) -> String {
    format!("{}.{table}", db.schema())
}

/// `snapshot start` for a table or a glob in the database's schema, however it ends.
#[track_caller]
pub fn try_request(pipeline: &Pipeline, db: &Server, table: &str, flags: &[&str]) -> Outcome {
    pipeline.command(&[&["snapshot", "start", &full_name(db, table)], flags].concat())
}

#[track_caller]
pub fn request(pipeline: &Pipeline, db: &Server, table: &str, flags: &[&str]) {
    try_request(pipeline, db, table, flags).succeeds();
}

/// `snapshot stop`, for every table.
#[track_caller]
pub fn cancel(pipeline: &Pipeline) -> Outcome {
    pipeline.command(&["snapshot", "stop"]).succeeds()
}

#[track_caller]
pub fn await_end(pipeline: &Pipeline, run: &mut Run) {
    run.wait_until("no snapshot is left", |_| pipeline.status()["snapshot"].is_null());
}

/// Waits until the output has `more` snapshot rows than now.
#[track_caller]
pub fn await_reads(pipeline: &Pipeline, run: &mut Run, more: usize) {
    let target = count(pipeline, OUTPUT, "read") + more;
    run.wait_until("more rows are read", |_| count(pipeline, OUTPUT, "read") >= target);
}

/// How many events in a file have this op. Parsing them would take too long to do while waiting.
pub fn count(pipeline: &Pipeline, file: &str, op: &str) -> usize {
    pipeline.read(file).matches(&format!(r#""op":"{op}""#)).count()
}

/// `op table` for each run of events that are alike in those, `schema` events aside.
pub fn outline(events: &[Value]) -> Vec<String> {
    let name = |event: &Value| ["op", "table"].map(|field| event[field].as_str().unwrap()).join(" ");
    let mut names: Vec<_> = events.iter().filter(|event| event["op"] != "schema").map(name).collect();
    names.dedup();
    names
}

/// Leaves out the changes to `visits` from before its last snapshot, which may be to rows that the sink never had.
pub fn replay_since_visits_was_read(db: &Server, events: &[Value]) -> Tables {
    let start = events.iter().rposition(|event| event["table"] == "visits" && event["op"] == "truncate").unwrap();
    let is_early = |index, event: &Value| index < start && event["table"] == "visits" && event["op"] != "schema";
    let kept = events.iter().enumerate().filter(|&(index, event)| !is_early(index, event));
    Tables::replay_in(db.schema(), &String::from_iter(kept.map(|(_, event)| format!("{event}\n"))))
}

/// No snapshot is left, and another run adds no event.
#[track_caller]
pub fn assert_at_rest(pipeline: &Pipeline) {
    let earlier = pipeline.events();
    assert_eq!(pipeline.status()["snapshot"], Value::Null);
    pipeline.catch_up();
    let events = pipeline.events();
    assert_eq!(outline(&events[earlier.len()..]), [""; 0]);
    assert!(events.starts_with(&earlier), "the output was cut, and written again");
}

/// Reads every table of a [`busy_shop`] while it is written to, and checks the replay.
pub fn read_all_under_churn(kind: Kind, flags: &[&str], seed: u64) {
    let db = busy_shop(kind);
    let mut pipeline = with_only_visits(&db);
    let mut run = pipeline.source("snapshot", WALK).start_streaming();
    let churn = churn(&db, seed);
    request(&pipeline, &db, "*", flags);
    await_end(&pipeline, &mut run);
    drop(churn);
    run.stop();
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
