//! `offsets reset` starts afresh, whatever has become of the log, the slot or the server.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, SOURCES, caught_up, next_events, next_rows, offsets, on, own_shop, reset, shop};
use crate::support::workload::{Workload, insert};
use crate::support::{Kind, Pipeline, Server, rows};

/// The ops that these events have for one table.
fn ops(events: &[Value], table: &str) -> Value {
    rows(events).into_iter().filter(|row| row[1] == table).map(|row| row[0].clone()).collect()
}

#[test]
fn initial_truncates_each_table_first_and_with_keep_rows_only_those_without_a_key() {
    on(SOURCES, |kind| {
        let db = shop(kind, 3);
        Workload::Keyless.create(&db, 1);
        let pipeline = caught_up(&db);
        db.sql("DELETE FROM items WHERE id > 1");
        offsets(&pipeline, &["reset", "--to", "initial", "--keep-rows"]).succeeds();
        let events = next_events(&pipeline);
        assert_eq!([ops(&events, "items"), ops(&events, "visits")], [json!(["read"]), json!(["truncate", "read"])]);

        db.sql("DELETE FROM items");
        reset(&pipeline, "initial");
        let events = next_events(&pipeline);
        assert_eq!([ops(&events, "items"), ops(&events, "visits")], [json!(["truncate"]), json!(["truncate", "read"])]);
        assert_eq!(next_rows(&pipeline), json!([]));
        pipeline.assert_replays(&db);
    });
}

#[test]
fn initial_leaves_no_copy_of_a_table_that_was_dropped_or_renamed_meanwhile() {
    on(SOURCES, |kind| {
        let db = shop(kind, 2);
        db.sql("CREATE TABLE gone (id int PRIMARY KEY); INSERT INTO gone VALUES (1)");
        let pipeline = caught_up(&db);
        db.sql(
            "DROP TABLE gone; DELETE FROM items WHERE id = 1; ALTER TABLE items RENAME TO goods;
             CREATE TABLE items (code int PRIMARY KEY); INSERT INTO items VALUES (7)",
        );
        reset(&pipeline, "initial");
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

/// After each loss, `latest` streams from then on and `initial` makes the copy whole.
fn recovers(db: &Server, lose: impl Fn()) {
    let pipeline = Pipeline::new(db);
    for (to, id, expected) in [("latest", 1, json!([])), ("initial", 3, json!([["truncate", null], ["read", 3]]))] {
        pipeline.catch_up();
        db.sql("DELETE FROM items");
        insert(db, id..=id);
        lose();
        pipeline.try_catch_up().fails(1, &["offsets reset"]);
        reset(&pipeline, to);
        assert_eq!(next_rows(&pipeline), expected);
        insert(db, id + 1..=id + 1);
        assert_eq!(next_rows(&pipeline), json!([["insert", id + 1]]));
    }
    pipeline.assert_replays(db);
    pipeline.command(&["teardown", "--yes"]).succeeds();
}

#[test]
fn it_recovers_from_a_lost_or_moved_slot_and_a_lost_publication() {
    let db = shop(Kind::NEWEST, 0);
    for loss in [
        "SELECT pg_drop_replication_slot('tailrace_shop')",
        "SELECT pg_replication_slot_advance('tailrace_shop', pg_current_wal_lsn())",
        "DROP PUBLICATION tailrace_shop",
    ] {
        println!("{loss}");
        recovers(&db, || {
            db.await_idle_slots();
            db.sql(loss);
        });
        db.assert_left_with(&[]);
    }
}

#[test]
fn it_recovers_from_a_purged_or_reset_binlog() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        recovers(&db, || db.purge_binlogs());
        // Its first file's name sorts before the stored one, and its GTIDs are used again.
        recovers(&db, || {
            db.cut_connections();
            db.sql(if kind == MYSQL { "RESET BINARY LOGS AND GTIDS" } else { "RESET MASTER" });
        });
    });
}

#[test]
fn it_takes_up_another_server_with_its_own_schema() {
    on([Kind::NEWEST, Kind::Mariadb], |kind| {
        let db = own_shop(kind, &[], 0);
        let [mut latest, mut initial] = ["latest", "initial"].map(|name| {
            let mut pipeline = Pipeline::new(&db);
            pipeline.name(name).catch_up();
            pipeline
        });
        insert(&db, 1..=1);
        let other = if kind.is_mysql() { Server::with(kind, &["log-bin=archive"]) } else { Server::unrelated() };
        // On PostgreSQL this table has the id that `items` has on the first server.
        other.sql("CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE items (n int, id int PRIMARY KEY, note text)");
        other.sql("INSERT INTO items VALUES (20, 2, 'b')");
        for (pipeline, to) in [(&mut latest, "latest"), (&mut initial, "initial")] {
            pipeline.catch_up();
            pipeline.url(&other.url()).try_catch_up().fails(1, &["offsets reset"]);
            reset(pipeline, to);
            pipeline.catch_up();
        }
        other.sql("INSERT INTO items VALUES (30, 3, 'c')");
        for pipeline in [&latest, &initial] {
            assert_eq!(rows(&next_events(pipeline)), [json!(["insert", "items", {"n": 30, "id": 3, "note": "c"}])]);
        }
        initial.assert_replays(&other);
        let renames = |event: &Value| !event["renamed_from"].is_null() || !event["renamed_columns"].is_null();
        assert_eq!(latest.events().into_iter().find(renames), None);
    });
}

#[test]
fn initial_takes_a_finished_snapshot_again() {
    on(SOURCES, |kind| {
        let db = shop(kind, 2);
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("start", "'snapshot'").command(&["run"]).succeeds();
        db.sql("DELETE FROM items WHERE id = 1");
        offsets(&pipeline, &["skip-to", "latest"]).fails(2, &["offsets reset --to initial"]);
        reset(&pipeline, "initial");
        for _ in 0..2 {
            pipeline.command(&["run"]).succeeds();
            assert_eq!(ops(&pipeline.events(), "items"), json!(["read", "read", "truncate", "read"]));
        }
        if !kind.is_mysql() {
            db.assert_left_with(&[]);
        }
    });
}

#[test]
fn a_move_warns_that_a_raised_reset_version_will_undo_it() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let (mut pipeline, warning) = (caught_up(&db), "`reset-version` was raised");
        pipeline.source("start", "'latest'").source("reset-version", "1");
        offsets(&pipeline, &["skip-to", "latest"]).succeeds().logs(&[warning]);
        pipeline.catch_up().never_shows(&["in spite of"]);
        offsets(&pipeline, &["skip-to", "latest"]).succeeds().never_shows(&[warning]);
    });
}
