//! `kill -9` at any moment loses nothing, and repeats no logged change in a file.

use std::time::Duration;

use fastrand::Rng;

use super::kit::{FLAVOURS, MYSQL, NO_GTIDS, assert_inserted_once, caught_up, on, shop};
use crate::support::workload::{Workload, insert};
use crate::support::{Kind, Pipeline, Server};

/// The first kills fall in the snapshot, and the later ones in the stream. Each run begins with one of `ddl`.
fn survives_kills(db: &Server, workload: Workload, rows: i64, seed: u64, ddl: &[&str]) {
    workload.create(db, rows);
    let mut pipeline = Pipeline::new(db);
    pipeline.source("snapshot", &format!("{{ workers = 2, chunk-rows = {}, max-rate = {rows} }}", rows / 40));
    let mut rng = Rng::with_seed(seed);

    let churn = workload.churn(db, rows, seed);
    for round in 0..10 {
        let target = pipeline.output_size() + rng.u64(1..60_000);
        let mut run = if round == 7 { pipeline.start_streaming() } else { pipeline.start() };
        if !ddl.is_empty() {
            db.sql(ddl[round % ddl.len()]);
        }
        run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
        run.kill();
    }
    drop(churn);

    pipeline.catch_up();
    pipeline.assert_replays(db);
}

/// Each leaves the columns that the writers use as they were, but a row read under the wrong shape would show.
const MIGRATIONS: &[&str] = &[
    "ALTER TABLE items CHANGE note label text",
    "ALTER TABLE items MODIFY n bigint",
    "ALTER TABLE items ADD extra int INVISIBLE FIRST; ALTER TABLE items DROP extra",
    "RENAME TABLE items TO spare, spare TO items",
    "ALTER TABLE items CHANGE label note varchar(40), MODIFY n int, FORCE",
];

#[test]
fn a_keyed_table_survives_kills_under_churn() {
    on(Kind::MYSQL_FAMILY, |kind| survives_kills(&Server::shared(kind), Workload::Keyed, 3000, 1, &[]));
}

#[test]
fn a_keyless_table_survives_kills_under_churn() {
    on(FLAVOURS, |kind| survives_kills(&Server::shared(kind), Workload::Keyless, 1500, 2, &[]));
}

#[test]
fn values_that_the_log_leaves_out_survive_kills_while_their_keys_move() {
    on(FLAVOURS, |kind| survives_kills(&Server::shared(kind), Workload::Toasted, 400, 3, &[]));
}

#[test]
fn a_table_that_keeps_being_altered_survives_kills_under_churn() {
    on(FLAVOURS, |kind| survives_kills(&Server::shared(kind), Workload::Keyed, 3000, 4, MIGRATIONS));
}

#[test]
fn an_altered_table_survives_kills_without_gtids() {
    survives_kills(&Server::with(MYSQL, NO_GTIDS), Workload::Keyed, 3000, 5, MIGRATIONS);
}

#[test]
fn a_keyless_table_survives_kills_without_gtids() {
    on([MYSQL, Kind::Mysql(57)], |kind| survives_kills(&Server::with(kind, NO_GTIDS), Workload::Keyless, 1500, 6, &[]));
}

#[test]
fn kills_inside_a_big_transaction_deliver_each_row_once() {
    const ROWS: i64 = 30_000;
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        insert(&db, 1..=ROWS);
        let mut rng = Rng::with_seed(7);
        // An event takes well over 150 bytes, so each of these sizes lies inside the transaction.
        for megabytes in 0..4 {
            let target = megabytes * 1_000_000 + rng.u64(10_000..1_000_000);
            let mut run = pipeline.start();
            run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
            run.kill();
        }
        pipeline.catch_up();
        assert_inserted_once(&pipeline, ROWS);
    });
}

#[test]
fn a_first_run_killed_while_it_sets_up_is_taken_up_by_the_next() {
    let db = shop(MYSQL, 10);
    let mut rng = Rng::with_seed(8);
    for round in 0..6 {
        let pipeline = Pipeline::new(&db);
        let run = pipeline.start();
        std::thread::sleep(Duration::from_millis(rng.u64(..10 << round)));
        run.kill();
        db.sql(&format!("ALTER TABLE items ADD c{round} int FIRST; UPDATE items SET c{round} = id"));
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    }
}
