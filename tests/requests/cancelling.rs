//! `snapshot stop` ends what it names, for good, and the stream misses nothing.

use serde_json::{Value, json};

use super::kit::{CRAWL, ENDLESS, KINDS, SOURCES, SPRINT, add_table, assert_at_rest, await_end, await_reads, cancel};
use super::kit::{from_now, full_name, on, request, shop};
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::{Workload, insert};
use crate::support::{OUTPUT, Pipeline, parse_lines, rows};

#[test]
fn only_the_named_tables_are_cancelled_whether_running_or_queued() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        add_table(&db, "dropped", -1);
        add_table(&db, "kept", -2);
        let mut pipeline = from_now(&db);
        let mut run = pipeline.source("snapshot", CRAWL).start_streaming();
        request(&pipeline, &db, "items", &[]);
        request(&pipeline, &db, "*p*", &[]);
        await_reads(&pipeline, &mut run, 1);
        let [items, dropped, kept] = ["items", "dropped", "kept"].map(|table| full_name(&db, table));

        pipeline.command(&["snapshot", "stop", &dropped]).succeeds();
        assert_eq!(pipeline.status()["snapshot"]["tables"], json!([items, kept]));
        await_reads(&pipeline, &mut run, 10);
        pipeline.command(&["snapshot", "stop", &items]).succeeds().never_shows(&["incomplete"]);
        await_end(&pipeline, &mut run);
        run.kill();
        assert_eq!(Vec::from_iter(pipeline.ids("read").into_iter().skip_while(|&id| id > 0)), [-2]);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn the_initial_snapshot_can_be_cancelled_after_a_crash() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let mut pipeline = Pipeline::new(&db);
        let mut run = pipeline.source("snapshot", CRAWL).start();
        await_reads(&pipeline, &mut run, 10);
        run.kill();
        let read = pipeline.ids("read");
        cancel(&pipeline);
        assert_eq!(pipeline.status()["snapshot"], Value::Null);
        insert(&db, 0..=0);
        pipeline.source("snapshot", SPRINT).catch_up();
        assert!(read.starts_with(&pipeline.ids("read")), "more rows were read");
        assert_eq!(pipeline.ids("insert"), [0]);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn cancelling_says_when_it_leaves_a_table_incomplete_and_the_next_snapshot_mends_that() {
    on(KINDS, |kind| {
        let db = shop(kind, ENDLESS);
        Workload::Keyless.create(&db, ENDLESS);
        let mut pipeline = from_now(&db);
        let mut run = pipeline.source("snapshot", CRAWL).start_streaming();
        for (table, flags, row) in [("items", &["--replace"][..], "0, 0, ''"), ("visits", &[], "-1, -1")] {
            request(&pipeline, &db, table, flags);
            await_reads(&pipeline, &mut run, 1);
            cancel(&pipeline).logs(&["incomplete", &full_name(&db, table)]);
            assert_eq!(pipeline.status()["snapshot"], Value::Null);
            db.sql(&format!("INSERT INTO {table} VALUES ({row})"));
            let is_the_insert = |row: &Value| row[0] == "insert" && row[1] == table;
            run.wait_until("the table's changes arrive again", |_| pipeline.rows().iter().any(is_the_insert));
        }
        run.stop();
        assert_at_rest(&pipeline);
        request(&pipeline, &db, "*", &[]);
        pipeline.source("snapshot", SPRINT).catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_keyless_table_loses_no_change_to_a_request_that_is_cancelled_while_a_sink_is_stuck() {
    on(SOURCES, |kind| {
        let (db, endpoint) = (shop(kind, 0), Endpoint::start());
        Workload::Keyless.create(&db, 3);
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(&format!("{}[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'", endpoint.sink())).catch_up();
        let mut run = pipeline.start_streaming();
        endpoint.always(Reply::Status(503));
        insert(&db, 1..=1);
        run.wait_until("the sink is stuck", |_| pipeline.status()["sinks"][0]["error"] != Value::Null);
        request(&pipeline, &db, "visits", &[]);
        run.wait_until("the request is taken up", |run| run.stderr().contains("taking the requested snapshot"));
        db.sql("INSERT INTO visits VALUES (-1, -1)");
        insert(&db, 2..=2);
        run.wait_until("the file is past the keyless change", |_| pipeline.read(OUTPUT).contains("item 2"));
        cancel(&pipeline);
        endpoint.always(Reply::Status(200));
        insert(&db, 3..=3);
        run.wait_until("the other sink goes on", |_| endpoint.accepted().contains("item 3"));
        run.stop();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
        assert_eq!(rows(&parse_lines(&endpoint.accepted())), pipeline.rows());
    });
}
