//! Several instances of a transform work at once, and nobody downstream can tell.

use std::collections::BTreeSet;

use serde_json::Value;

use super::kit::{FILE, SLOW, cue, gate, started};
use crate::mysql::kit::assert_inserted_once;
use crate::support::probes::probe_transform;
use crate::support::workload::{Workload, insert, shop};
use crate::support::{Pipeline, Tables, parse_lines};

/// One line of the gate's record.
#[derive(Debug)]
struct Call {
    instance: u64,
    /// `shape`, or the `begin` or the `end` of an `apply`.
    name: String,
    /// In columns or in rows.
    size: u64,
    /// The id in the first row's key.
    first: Option<i64>,
}

fn calls(pipeline: &Pipeline) -> Vec<Call> {
    let parse = |line: &Value| Call {
        instance: line["instance"].as_u64().unwrap(),
        name: line["call"].as_str().unwrap().into(),
        size: line["size"].as_u64().unwrap(),
        first: line["first"].as_i64(),
    };
    parse_lines(&pipeline.read("gate/calls")).iter().map(parse).collect()
}

fn calls_named(pipeline: &Pipeline, name: &str) -> Vec<Call> {
    calls(pipeline).into_iter().filter(|call| call.name == name).collect()
}

/// The instances that were given rows, which the one that checks the config is not.
fn workers(pipeline: &Pipeline) -> BTreeSet<u64> {
    calls_named(pipeline, "begin").iter().map(|call| call.instance).collect()
}

#[test]
fn a_small_backlog_gives_every_worker_a_part() {
    let db = shop(0);
    let pipeline = started(&db, &gate("workers = 6"), FILE);
    cue(&pipeline, "gate", &["apply hold item"]);
    insert(&db, 1..=12);
    let mut run = pipeline.start();
    run.wait_until("all are at work", |_| workers(&pipeline).len() == 6);
    cue(&pipeline, "gate", &[]);
    run.wait_until("the rows arrive", |_| pipeline.ids("insert").len() >= 12);
    run.stop();
    assert_inserted_once(&pipeline, 12);
    assert_eq!(workers(&pipeline).len(), 6);
}

#[test]
fn later_calls_overtake_a_slow_one_up_to_the_capacity_and_the_output_keeps_its_order() {
    let db = shop(0);
    let pipeline = started(&db, &gate("workers = 4\ncapacity = 6"), FILE);
    cue(&pipeline, "gate", &[r#"apply hold "item 1""#]);
    insert(&db, 1..=500);
    let mut run = pipeline.start();
    run.wait_until("later calls have ended", |_| calls_named(&pipeline, "end").len() >= 3);
    (501..=520).for_each(|id| insert(&db, id..=id));
    let begun = calls_named(&pipeline, "begin");
    assert!(begun.len() <= 6, "{begun:?}");
    assert_eq!(pipeline.ids("insert"), [0; 0]);

    cue(&pipeline, "gate", &[]);
    run.wait_until("the rows arrive", |_| pipeline.ids("insert").len() >= 520);
    run.stop();
    assert_inserted_once(&pipeline, 520);
    let begun = calls_named(&pipeline, "begin");
    assert_eq!(begun.iter().map(|call| call.size).sum::<u64>(), 520);
    assert!(begun.iter().any(|call| call.first == Some(1) && call.size <= 16), "{begun:?}");
}

#[test]
fn a_schema_change_is_a_barrier_and_a_restart_tells_each_worker_the_committed_shape_once() {
    let db = shop(0);
    let mut pipeline = started(&db, &gate(""), FILE);
    for (count, columns, start) in [(4, 3, 0), (2, 4, 100)] {
        let (middle, end) = (start + 50, start + 100);
        db.sql(&format!(
            "INSERT INTO items (id) SELECT generate_series({start} + 1, {middle});
             ALTER TABLE items ADD extra{columns} int;
             INSERT INTO items (id) SELECT generate_series({middle} + 1, {end})"
        ));
        pipeline.transforms(&gate(&format!("workers = {count}"))).write("gate/calls", "");
        cue(&pipeline, "gate", &[&format!(r#"apply hold "key":{{"id":{}}}"#, start + 1)]);
        let mut run = pipeline.spawn(&["run", "--until-caught-up"]);
        run.wait_until("the first call is overtaken", |_| !calls_named(&pipeline, "end").is_empty());
        cue(&pipeline, "gate", &[]);
        run.wait().succeeds();

        let workers = workers(&pipeline);
        let record: Vec<Call> = calls(&pipeline).into_iter().filter(|call| workers.contains(&call.instance)).collect();
        let stage = |call: &Call| match call.first {
            None if call.size == columns => "old shape",
            Some(id) if id <= middle => "old rows",
            None => "new shape",
            Some(_) => "new rows",
        };
        let mut stages: Vec<&str> = record.iter().map(stage).collect();
        stages.dedup();
        assert_eq!(stages, ["old shape", "old rows", "new shape", "new rows"], "{record:#?}");
        for worker in workers {
            let shapes = record.iter().filter(|call| call.instance == worker && call.name == "shape");
            assert_eq!(Vec::from_iter(shapes.map(|call| call.size)), [columns, columns + 1]);
        }
    }
    assert_inserted_once(&pipeline, 200);
    pipeline.assert_replays(&db);
}

#[test]
fn a_chain_survives_kills_under_churn_while_its_number_of_workers_changes() {
    let db = shop(500);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("{FILE}{SLOW}flush.bytes = '8KiB'"));
    let churn = Workload::Keyed.churn(&db, 500, 71);
    for (first, second) in [(8, 1), (1, 5), (3, 3), (2, 7)] {
        let rebuild = probe_transform("action = 'rebuild'", &format!("workers = {second}"));
        let target = pipeline.output_size() + 40_000;
        let mut run = pipeline.transforms(&(gate(&format!("workers = {first}")) + &rebuild)).start();
        run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
        run.kill();
    }
    drop(churn);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
    Tables::replay(&pipeline.read("slow.jsonl")).assert_same_as(&db.tables(), "the slow sink");
}
