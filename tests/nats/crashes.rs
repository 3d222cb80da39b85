//! Whichever side fails, the stream has each logged change once, and in order.

use serde_json::json;

use super::kit::Nats;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids, parse_lines};

#[track_caller]
fn assert_has_once(nats: &Nats, rows: i64) {
    let inserted = ids(&parse_lines(&nats.lines("shop")), "insert");
    assert!(inserted.into_iter().eq(1..=rows), "rows are missing, repeated or out of order");
}

#[test]
fn what_is_published_again_after_a_kill_is_stored_once() {
    let (db, nats) = (shop(0), Nats::with(""));
    let mut pipeline = Pipeline::new(&db);
    // Without a flush, each run begins again at the first row. A later write pushes out those before it.
    pipeline.sinks(&nats.sink("flush.interval = '1h'")).catch_up();
    let mut last = 0;
    for _ in 0..3 {
        let (target, mut run) = (last + 10, pipeline.start());
        insert(&db, last + 1..=last + 1100);
        last += 1100;
        run.wait_until("new rows are published", |_| {
            last += 1;
            insert(&db, last..=last);
            nats.count("shop") as i64 > target
        });
        run.kill();
    }
    pipeline.catch_up();
    assert_has_once(&nats, last);
}

#[test]
fn a_server_that_is_killed_and_a_stream_that_is_full_lose_nothing() {
    let (db, mut nats) = (shop(0), Nats::with(""));
    nats.define("CREATE", json!({"name": "shop", "subjects": ["shop.>"], "max_msgs": 100, "discard": "new"}));
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.sinks(&nats.sink("")).start_streaming();
    let error = || pipeline.status()["sinks"][0]["error"].to_string();
    insert(&db, 1..=200);
    run.wait_until("the stream is full", |_| error().contains("maximum messages exceeded"));
    nats.define("UPDATE", json!({"name": "shop", "subjects": ["shop.>"]}));
    run.wait_until("the rows arrive", |_| nats.count("shop") > 200);

    insert(&db, 201..=1000);
    run.wait_until("more rows arrive", |_| nats.count("shop") > 210);
    nats.service.crash();
    insert(&db, 1001..=1100);
    run.wait_until("the sink misses its server", |_| error().contains("the connection to"));
    nats.service.recover();
    run.wait_until("the rows of the outage arrive", |_| nats.count("shop") > 1100);
    run.stop();
    pipeline.catch_up();
    assert_has_once(&nats, 1100);
}
