//! `--sink` fills one sink, while the others get every change and nothing else.

use serde_json::Value;

use super::kit::{CRAWL, ENDLESS, SPRINT, assert_at_rest, replay_since_visits_was_read};
use super::kit::{KINDS, SOURCES, WALK, await_end, busy_shop, churn, count, on, outline, request, shop};
use crate::delivery::kit::FILE;
use crate::support::workload::insert;
use crate::support::{Kind, OUTPUT, Pipeline, Run, Tables, parse_lines};

const COPY: &str = "[[sink]]\nname = 'copy'\nplugin = 'file'\nconfig = { path = 'copy.jsonl' }\n";

fn copied(pipeline: &Pipeline) -> Vec<Value> {
    parse_lines(&pipeline.read("copy.jsonl"))
}

/// Adds the sink `copy` behind a mask, and fills it under churn. `meanwhile` returns the run that goes on.
fn fills_a_later_sink(kind: Kind, rest_of_copy: &str, meanwhile: impl Fn(&Pipeline, Run) -> Run) {
    let db = busy_shop(kind);
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms("[[transform]]\nplugin = 'mask'\nconfig = { columns = ['*.items.note'] }").catch_up();
    let snapshot_events = |pipeline: &Pipeline| ["read", "truncate"].map(|op| count(pipeline, OUTPUT, op));
    let earlier = snapshot_events(&pipeline);

    let run = pipeline.sinks(&format!("{FILE}{COPY}{rest_of_copy}")).source("snapshot", WALK).start_streaming();
    let churn = churn(&db, 66);
    request(&pipeline, &db, "*", &["--sink", "copy"]);
    let mut run = meanwhile(&pipeline, run);
    await_end(&pipeline, &mut run);
    drop(churn);
    run.stop();
    pipeline.catch_up();

    db.sql("UPDATE items SET note = '***'");
    pipeline.assert_replays(&db);
    replay_since_visits_was_read(&db, &copied(&pipeline)).assert_same_as(&db.tables(), "the copy");
    assert_eq!(snapshot_events(&pipeline), earlier);
}

#[test]
fn a_sink_that_is_added_later_is_filled_under_churn() {
    on(KINDS, |kind| fills_a_later_sink(kind, "", |_, run| run));
}

#[test]
fn a_sink_that_flushes_seldom_is_filled_through_kills() {
    on(SOURCES, |kind| {
        fills_a_later_sink(kind, "flush = { interval = '1h', bytes = '16KiB' }", |pipeline, mut run| {
            for rows in [100, 400, 700] {
                run.wait_until("the copy has grown", |_| count(pipeline, "copy.jsonl", "read") >= rows);
                run.kill();
                run = pipeline.start();
            }
            run.wait_until("it runs", |_| pipeline.status()["running"] == true);
            run
        });
    });
}

#[test]
fn run_says_how_to_fill_a_new_sink_and_replace_empties_no_other() {
    on(SOURCES, |kind| {
        let db = shop(kind, 2);
        let mut pipeline = Pipeline::new(&db);
        pipeline.catch_up();
        pipeline.sinks(&format!("{FILE}{COPY}")).catch_up().logs(&["snapshot start", "--sink copy"]);
        request(&pipeline, &db, "items", &["--sink", "copy", "--replace", "--blocking"]);
        pipeline.catch_up();
        insert(&db, 3..=3);
        pipeline.catch_up();
        assert_eq!(outline(&pipeline.events()), ["read items", "insert items"]);
        assert_eq!(pipeline.rows().len(), 3);
        assert_eq!(outline(&copied(&pipeline)), ["truncate items", "read items", "insert items"]);
        assert_eq!(Tables::replay_in(db.schema(), &pipeline.read("copy.jsonl")), db.tables());
    });
}

#[test]
fn snapshots_for_a_sink_that_has_left_the_config_are_cancelled_with_a_warning() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("start", "'latest'").source("snapshot", CRAWL).sinks(&format!("{FILE}{COPY}")).catch_up();
        // One is under way, and the other queued.
        (0..2).for_each(|_| request(&pipeline, &db, "items", &["--sink", "copy"]));
        let mut run = pipeline.start();
        run.wait_until("rows are read", |_| count(&pipeline, "copy.jsonl", "read") > 0);
        run.stop();
        insert(&db, 0..=0);
        let log = pipeline.sinks(FILE).source("snapshot", SPRINT).catch_up().stderr;
        assert_eq!(log.matches("a snapshot for the sink `copy` is cancelled").count(), 2, "{log}");
        assert_eq!(outline(&pipeline.events()), ["insert items"]);
        assert_at_rest(&pipeline);
    });
}
