//! Where a pipeline starts, how its slot follows it, and what happens when the two part.

use crate::support::workload::{create_items, insert, shop};
use crate::support::{Kind, OUTPUT, Pipeline, STATE, Server, wait_until};

#[test]
fn start_latest_skips_the_rows_that_are_there() {
    let db = shop(3);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'latest'").catch_up();
    insert(&db, 4..=4);
    pipeline.catch_up();
    assert_eq!((pipeline.ids("read"), pipeline.ids("insert")), (vec![], vec![4]));
}

#[test]
fn changing_start_later_is_refused() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    pipeline.source("start", "'latest'").try_catch_up().fails(2, &["reset-version"]);
    pipeline.source("start", "'initial'").catch_up();
    assert_eq!(pipeline.ids("read"), [1]);
}

#[test]
fn the_slot_advances_while_only_other_tables_and_databases_are_written() {
    let db = shop(0);
    db.sql("CREATE DATABASE elsewhere");
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.source("tables", "['public.items']").start_streaming();
    let noise = "CREATE TABLE noise AS SELECT generate_series(1, 10000); SELECT pg_current_wal_lsn()";
    db.sql(noise);
    let head = db.sql(&format!("\\connect elsewhere\n{noise}"));
    run.wait_until("the slot has passed the noise", |_| {
        db.holds(&format!("confirmed_flush_lsn >= '{head}' FROM pg_replication_slots"))
    });
    run.stop();
}

#[test]
fn two_pipelines_on_one_database_keep_their_own_positions() {
    let db = shop(0);
    let (first, mut second) = (Pipeline::new(&db), Pipeline::new(&db));
    first.catch_up();
    second.name("second").catch_up();
    insert(&db, 1..=1);
    first.catch_up();
    first.command(&["teardown", "--yes"]).succeeds();
    insert(&db, 2..=2);
    second.catch_up();
    assert_eq!((first.ids("insert"), second.ids("insert")), (vec![1], vec![1, 2]));
}

/// The refusal must hold at the next start too, and leave the output alone.
fn is_never_skipped_in_silence(db: &Server, harm: impl FnOnce(&mut Pipeline)) {
    let mut pipeline = Pipeline::new(db);
    pipeline.catch_up();
    let output = pipeline.read(OUTPUT);
    insert(db, 2..=2);
    db.await_idle_slots();
    harm(&mut pipeline);
    for _ in 0..2 {
        pipeline.try_catch_up().fails(1, &["offsets reset"]);
    }
    assert_eq!(pipeline.read(OUTPUT), output);
}

#[test]
fn a_dropped_slot_stops_the_run() {
    let db = shop(1);
    is_never_skipped_in_silence(&db, |_| drop(db.sql("SELECT pg_drop_replication_slot('tailrace_shop')")));
}

#[test]
fn a_slot_moved_by_someone_else_stops_the_run() {
    let db = shop(1);
    let advance = "SELECT pg_replication_slot_advance('tailrace_shop', pg_current_wal_lsn())";
    is_never_skipped_in_silence(&db, |_| drop(db.sql(advance)));
}

#[test]
fn an_invalidated_slot_stops_the_run() {
    let db = Server::with(Kind::NEWEST, &["max_slot_wal_keep_size=8MB"]);
    create_items(&db, 1);
    is_never_skipped_in_silence(&db, |_| {
        wait_until("the slot is invalidated", || {
            db.sql("UPDATE items SET n = n + 1; SELECT pg_switch_wal(); CHECKPOINT");
            db.holds("wal_status = 'lost' FROM pg_replication_slots")
        });
    });
}

#[test]
fn another_server_behind_the_url_stops_the_run_even_if_it_has_such_a_slot() {
    let other = Server::unrelated();
    create_items(&other, 1);
    Pipeline::new(&other).catch_up();
    is_never_skipped_in_silence(&shop(1), |pipeline| {
        pipeline.url(&other.url());
    });
}

#[test]
fn a_slot_without_its_state_is_not_taken_over_unasked() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    std::fs::remove_file(pipeline.path(STATE)).unwrap();
    for _ in 0..2 {
        pipeline.try_catch_up().fails(2, &["tailrace_shop", "source.slot", "teardown"]);
    }
    db.assert_left_with(&["publication tailrace_shop", "slot tailrace_shop"]);
}

#[test]
fn an_adopted_slot_continues_from_its_own_position() {
    let db = shop(1);
    db.sql(
        "CREATE PUBLICATION earlier FOR TABLE items; SELECT pg_create_logical_replication_slot('earlier', 'pgoutput')",
    );
    insert(&db, 2..=3);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("slot", "'earlier'").source("publication", "'earlier'").source("start", "'latest'").catch_up();
    assert_eq!((pipeline.ids("read"), pipeline.ids("insert")), (vec![], vec![2, 3]));
    db.assert_left_with(&["publication earlier", "slot earlier"]);
}
