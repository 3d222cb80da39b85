//! `kill -9` at any moment loses nothing, and repeats no logged change in a file.

use std::time::Duration;

use fastrand::Rng;

use crate::support::workload::{Workload, insert, shop};
use crate::support::{Kind, Pipeline, Server};

/// The first kills fall in the snapshot, and the later ones in the stream.
fn survives_kills(kind: Kind, workload: Workload, rows: i64, seed: u64) {
    let db = Server::with(kind, &[]);
    workload.create(&db, rows);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("snapshot", &format!("{{ workers = 2, chunk-rows = {}, max-rate = {rows} }}", rows / 40));
    let mut rng = Rng::with_seed(seed);

    let churn = workload.churn(&db, rows, seed);
    for round in 0..12 {
        let target = pipeline.output_size() + rng.u64(1..60_000);
        let mut run = if round == 8 { pipeline.start_streaming() } else { pipeline.start() };
        run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
        run.kill();
    }
    drop(churn);

    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_keyed_table_survives_kills_under_churn() {
    survives_kills(Kind::NEWEST, Workload::Keyed, 4000, 1);
}

#[test]
fn a_keyed_table_survives_kills_under_churn_on_the_oldest_server() {
    survives_kills(Kind::OLDEST, Workload::Keyed, 4000, 2);
}

#[test]
fn a_keyless_table_survives_kills_under_churn() {
    survives_kills(Kind::NEWEST, Workload::Keyless, 2000, 3);
}

#[test]
fn large_values_survive_kills_while_their_keys_move() {
    survives_kills(Kind::NEWEST, Workload::Toasted, 400, 4);
}

#[test]
fn kills_inside_a_big_transaction_deliver_each_row_once() {
    const ROWS: i64 = 40_000;
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    insert(&db, 1..=ROWS);
    let mut rng = Rng::with_seed(5);
    // An event takes well over 150 bytes, so each of these sizes lies inside the transaction.
    for megabytes in 0..5 {
        let target = megabytes * 1_000_000 + rng.u64(10_000..1_000_000);
        let mut run = pipeline.start();
        run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
        run.kill();
    }
    pipeline.catch_up();
    assert!(pipeline.ids("insert").into_iter().eq(1..=ROWS), "rows are missing, repeated or out of order");
}

#[test]
fn a_first_run_killed_while_it_sets_up_is_taken_up_by_the_next() {
    let db = shop(10);
    let mut rng = Rng::with_seed(6);
    for round in 0..6 {
        let mut pipeline = Pipeline::new(&db);
        let run = pipeline.name(&format!("round_{round}")).start();
        std::thread::sleep(Duration::from_millis(rng.u64(..10 << round)));
        run.kill();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    }
}

#[test]
fn a_first_run_killed_while_its_slot_is_made_is_taken_up_by_the_next() {
    let db = shop(10);
    // A new slot waits for the transactions that are open.
    let mut open = db.session();
    open.sql("BEGIN; SELECT pg_current_xact_id()");
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start();
    run.wait_until("the slot is being made", |_| db.holds("count(*) > 0 FROM pg_replication_slots"));
    run.kill();
    open.sql("COMMIT");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
