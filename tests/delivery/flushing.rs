//! When a sink is flushed, how much one flush holds, and how fast rows come.

use std::time::{Duration, Instant};

use super::kit::{FILE, started};
use crate::mysql::kit::assert_inserted_once;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::probes::probe;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Server, ids, parse_lines};

/// A pipeline into the probe that asks for whole transactions, and records even an empty flush.
fn recording(db: &Server, rest: &str) -> Pipeline {
    let pipeline = started(db, "", &format!("[[sink]]\nplugin = '{}'\nallow.dirs = ['box']\n{rest}", probe("sink")));
    pipeline.write("box/calls", "");
    pipeline
}

/// How many inserts each of its flushes had.
fn flush_sizes(pipeline: &Pipeline) -> Vec<usize> {
    let calls = parse_lines(&pipeline.read("box/calls"));
    let mut flushes = calls.split(|call| call == "flush");
    flushes.next_back();
    flushes.map(|calls| calls.iter().filter(|call| call["op"] == "insert").count()).collect()
}

fn accepted(endpoint: &Endpoint) -> Vec<i64> {
    ids(&parse_lines(&endpoint.accepted()), "insert")
}

#[test]
fn the_timer_fires_on_a_busy_source_and_on_a_silent_one_and_never_for_nothing() {
    let db = shop(0);
    let mut pipeline = recording(&db, "");
    let mut run = pipeline.env("TAILRACE_FLUSH_INTERVAL", "1s").start_streaming();
    let (began, mut session, mut rows) = (Instant::now(), db.session(), 0);
    run.wait_until("a flush comes although changes keep coming", |_| {
        let is_flushed = !flush_sizes(&pipeline).is_empty();
        assert!(!is_flushed || began.elapsed() >= Duration::from_secs(1), "the flush came early");
        rows += 1;
        session.sql(&format!("INSERT INTO items (id) VALUES ({rows})"));
        is_flushed
    });
    run.wait_until("the last row is flushed", |_| flush_sizes(&pipeline).iter().sum::<usize>() == rows);
    run.stop();
    assert!(!flush_sizes(&pipeline).contains(&0), "{:?}", flush_sizes(&pipeline));
}

#[test]
fn max_rows_cuts_a_transaction_into_flushes_that_a_restart_does_not_repeat() {
    let db = shop(0);
    let endpoint = Endpoint::start();
    let sink = |key: &str| format!("{}flush.interval = '1h'\n{key} = 100", endpoint.sink());
    let mut pipeline = started(&db, "", &sink("max-rows"));
    let earlier = endpoint.requests().len();
    insert(&db, 1..=450);
    endpoint.first(&[200, 200, 403].map(Reply::Status));
    pipeline.try_catch_up().fails(1, &["403"]);
    // The table's announcement counts too.
    assert_eq!(accepted(&endpoint), Vec::from_iter(1..=199));

    pipeline.sinks(&sink("flush.max-rows")).catch_up();
    assert_eq!(accepted(&endpoint), Vec::from_iter(1..=450));
    let sizes: Vec<usize> = endpoint.requests()[earlier..].iter().map(|post| post.body.lines().count()).collect();
    assert_eq!(sizes, [100, 100, 100, 100, 100, 52]);
}

#[test]
fn a_sink_that_asks_for_whole_transactions_gets_them_whole_past_max_rows() {
    let db = shop(0);
    let pipeline = recording(&db, "flush = { interval = '1h', max-rows = 10 }");
    for ids in [1..=300, 301..=325, 326..=327] {
        insert(&db, ids);
    }
    pipeline.catch_up();
    assert_eq!(flush_sizes(&pipeline), [300, 25, 2]);
}

#[test]
fn rate_holds_rows_back() {
    let db = shop(0);
    let pipeline = started(&db, "", &format!("{FILE}rate = 200"));
    let mut run = pipeline.start_streaming();
    let began = Instant::now();
    insert(&db, 1..=600);
    run.wait_until("the rows arrive", |_| pipeline.ids("insert").len() >= 600);
    // Of the three seconds, about one may be saved by a first burst.
    assert!(began.elapsed() >= Duration::from_millis(1500), "they took {:?}", began.elapsed());
    run.stop();
    assert_inserted_once(&pipeline, 600);
}

#[test]
fn the_timer_and_a_stop_do_not_wait_for_the_rows_that_rate_holds_back() {
    let db = shop(0);
    let endpoint = Endpoint::start();
    let mut pipeline = started(&db, "", &format!("{}flush = {{ interval = '100ms', rate = 10 }}", endpoint.sink()));
    // The rows share their parcel with the change of shape.
    db.sql("ALTER TABLE items ADD extra int; INSERT INTO items (id) SELECT generate_series(1, 5000)");
    let mut run = pipeline.start();
    run.wait_until("some rows are flushed", |_| accepted(&endpoint).len() > 10);
    run.stop();
    assert!(accepted(&endpoint).len() < 5000);
    pipeline.sinks(&endpoint.sink()).catch_up();
    assert_eq!(accepted(&endpoint), Vec::from_iter(1..=5000));
}

#[test]
fn a_sink_that_buffers_for_long_keeps_the_source_connected() {
    let db = shop(0);
    let pipeline = started(&db, "", &format!("{FILE}flush.interval = '15m'"));
    db.sql("ALTER SYSTEM SET wal_sender_timeout = '8s'");
    db.sql("SELECT pg_reload_conf()");
    let mut run = pipeline.start_streaming();
    insert(&db, 1..=3);
    let lasting = "SELECT count(*) FROM pg_stat_replication WHERE now() > backend_start + interval '10 s'";
    run.wait_until("the connection outlasts the server's timeout", |_| db.sql(lasting) == "1");
    assert!(pipeline.status()["lag"]["seconds"].as_f64().unwrap() > 0.0, "the rows are unflushed");
    run.stop().never_shows(&["starting again"]);
    assert_inserted_once(&pipeline, 3);
}
