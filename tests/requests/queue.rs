//! A request is checked, stored, and carried out in its turn.

use serde_json::{Value, json};

use super::kit::{SOURCES, add_table, assert_at_rest, await_end, cancel, from_now, full_name, on, outline, request};
use super::kit::{shop, sorted, try_request};
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, ids, parse_lines};

#[test]
fn requests_made_before_the_first_run_are_carried_out_one_after_another() {
    on(SOURCES, |kind| {
        let db = shop(kind, 30);
        add_table(&db, "others", 100);
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("start", "'latest'").source("snapshot", "{ workers = 3, chunk-rows = 4 }");
        request(&pipeline, &db, "items", &[]);
        request(&pipeline, &db, "oth*", &["--blocking"]);
        request(&pipeline, &db, "items", &["--replace"]);
        request(&pipeline, &db, "others", &[]);
        pipeline.catch_up();
        let expected = ["read items", "read others", "truncate items", "read items", "read others"];
        assert_eq!(outline(&pipeline.events()), expected);
        assert_eq!(pipeline.ids("read").len(), 62);
        pipeline.assert_replays(&db);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn a_request_reads_each_captured_table_that_it_names_once_and_no_other() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        for (table, id) in [("orders", 2), ("orders_old", 3), ("orders_secret", 4), ("users", 5)] {
            add_table(&db, table, id);
        }
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("start", "'latest'").source("exclude", "['*.*_secret']").catch_up();
        request(&pipeline, &db, "orders*", &[&full_name(&db, "orders"), &full_name(&db, "users")]);
        pipeline.catch_up();
        assert_eq!(sorted(pipeline.ids("read")), [2, 3, 5]);
    });
}

#[test]
fn an_unknown_table_or_sink_is_refused_with_nothing_stored() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        add_table(&db, "secrets", 2);
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("start", "'latest'").source("exclude", "['*.secrets']").catch_up();
        let refuses_all = || {
            for table in ["itemz", "secrets", "x*"] {
                try_request(&pipeline, &db, "items", &[&full_name(&db, table)]).fails(2, &[&full_name(&db, table)]);
            }
            try_request(&pipeline, &db, "items", &["--sink", "archive"]).fails(2, &["archive", "file"]);
            pipeline.command(&["snapshot", "start"]).fails(2, &["TABLE"]);
            assert_eq!(pipeline.status()["snapshot"], Value::Null);
        };
        refuses_all();
        let run = pipeline.start_streaming();
        refuses_all();
        run.stop();
        pipeline.catch_up();
        assert_eq!(outline(&pipeline.events()), [""; 0]);
    });
}

#[test]
fn a_request_needs_the_server_and_cancelling_does_not() {
    let mut db = shop(Kind::NEWEST, 1);
    let pipeline = from_now(&db);
    request(&pipeline, &db, "items", &["--blocking"]);
    db.crash();
    try_request(&pipeline, &db, "items", &[]).fails(1, &[&db.port().to_string()]);
    cancel(&pipeline);
    cancel(&pipeline);
    db.recover();
    assert_at_rest(&pipeline);
}

#[test]
fn a_table_that_is_dropped_before_its_turn_holds_up_no_later_request() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        add_table(&db, "others", 7);
        let pipeline = from_now(&db);
        request(&pipeline, &db, "others", &["--blocking"]);
        request(&pipeline, &db, "items", &[]);
        db.sql("DROP TABLE others");
        pipeline.catch_up();
        assert_eq!(pipeline.ids("read"), [1]);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn requests_are_taken_and_cancelled_while_a_sink_is_stuck_and_outlive_a_crash() {
    on(SOURCES, |kind| {
        for stuck in [Reply::Hold, Reply::Status(503)] {
            let (db, endpoint) = (shop(kind, 2), Endpoint::start());
            add_table(&db, "others", 7);
            let mut pipeline = Pipeline::new(&db);
            let mut run = pipeline.source("start", "'latest'").sinks(&endpoint.sink()).start_streaming();
            endpoint.always(stuck);
            insert(&db, 3..=3);
            run.wait_until("the sink is stuck", |_| endpoint.requests().iter().any(|post| post.reply == stuck));
            request(&pipeline, &db, "others", &["--blocking"]);
            cancel(&pipeline);
            request(&pipeline, &db, "items", &[]);
            assert_eq!(pipeline.status()["snapshot"]["tables"], json!([full_name(&db, "items")]));
            run.kill();

            // What is still held would count as accepted otherwise.
            let endpoint = Endpoint::start();
            let mut run = pipeline.sinks(&endpoint.sink()).start();
            await_end(&pipeline, &mut run);
            run.stop();
            let events = parse_lines(&endpoint.accepted());
            assert_eq!((sorted(ids(&events, "read")), ids(&events, "insert")), (vec![1, 2, 3], vec![3]));
        }
    });
}
