//! Whichever side fails, each logged change is applied once.

use serde_json::{Value, json};

use super::kit::Redis;
use crate::support::workload::{Workload, insert, shop};
use crate::support::{Pipeline, Server, Tables, ids, parse_lines};

const STREAM: &str = "shop.public.items";

/// The replay also fails on an id that comes twice.
#[track_caller]
fn assert_whole(db: &Server, redis: &Redis) {
    Tables::replay(&redis.lines(STREAM)).assert_same_as(&db.tables(), "the stream");
    let hash = |row: &str| {
        let [id, n, note] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        (format!("{STREAM}:{id}"), json!({"id": id, "n": n, "note": note}))
    };
    let rows = Value::Object(db.sql("SELECT id, n, note FROM items").lines().map(hash).collect());
    assert_eq!(redis.hashes(&format!("{STREAM}:*")), rows);
}

#[test]
fn both_modes_survive_kills_and_an_outage_under_churn() {
    let (db, mut redis) = (shop(300), Redis::with(&[]));
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&(redis.sink("stream", "") + &redis.sink("cache", "")));
    pipeline.source("snapshot", "{ chunk-rows = 20, max-rate = 600 }");
    let churn = Workload::Keyed.churn(&db, 300, 61);
    for growth in [30, 100, 250, 70] {
        let target = redis.length(STREAM) + growth;
        let mut run = pipeline.start();
        run.wait_until("the stream has grown", |_| redis.length(STREAM) >= target);
        run.kill();
    }

    let mut run = pipeline.start_streaming();
    redis.service.crash();
    let has_failed = |sink: &Value| !sink["error"].is_null();
    run.wait_until("a sink misses its server", |_| {
        pipeline.status()["sinks"].as_array().unwrap().iter().any(has_failed)
    });
    redis.recover();
    let target = redis.length(STREAM) + 20;
    run.wait_until("the stream grows again", |_| redis.length(STREAM) >= target);
    drop(churn);
    run.stop();
    pipeline.catch_up();
    assert_whole(&db, &redis);
}

#[test]
fn what_is_written_ahead_of_a_flush_is_not_repeated_and_a_server_that_lost_it_stops_the_run() {
    let (db, redis) = (shop(0), Redis::with(&[]));
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&redis.sink("stream", "flush.interval = '1h'")).catch_up();
    db.sql("INSERT INTO items SELECT id, 0, repeat('x', 4000) FROM generate_series(1, 600) id");
    let (mut run, mut last) = (pipeline.start(), 600);
    // It takes a further write to end a transaction that has grown large.
    run.wait_until("rows are written without a flush", |_| {
        last += 1;
        insert(&db, last..=last);
        redis.length(STREAM) > 100
    });
    run.kill();
    pipeline.catch_up();
    assert_eq!(ids(&parse_lines(&redis.lines(STREAM)), "insert"), Vec::from_iter(1..=last));

    redis.call(&["FLUSHALL"]);
    pipeline.try_catch_up().fails(1, &["has lost changes", "--replace"]);
}
