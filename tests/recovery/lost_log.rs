//! A purged binlog, and a lost slot.

use super::page::recipe;
use super::{MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, delivered, since_snapshot};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Server, wait_until};

/// The page's way on for sinks that lack [`MISSED`], and have only had the row 4 since.
#[track_caller]
fn assert_gap_can_be_filled(db: &Server, pipeline: &mut Pipeline) {
    assert_eq!(since_snapshot(pipeline), ["insert 4"]);
    recipe("Deleted rows").follow(pipeline, &[("TABLE", &format!("{}.items", db.schema()))]);
    pipeline.catch_up();
    assert_eq!(since_snapshot(pipeline), ["insert 4", "truncate", "read 2", "read 3", "read 4"]);
    assert_whole(db, pipeline);
}

#[test]
fn after_a_purge_every_table_is_read_again() {
    let recipe = recipe("Read every table again");
    for (kind, settings) in [(Kind::Mariadb, &[][..]), (Kind::Mysql(57), &["gtid-mode=OFF"])] {
        let (db, mut pipeline) = delivered(kind, settings);
        db.sql(MISSED);
        db.purge_binlogs();
        recipe.assert_symptom(&pipeline, 1, "is purged");

        recipe.follow(&mut pipeline, &[]);
        assert_eq!(since_snapshot(&pipeline), REPLACED);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn after_a_purge_the_log_that_is_left_is_delivered() {
    let recipe = recipe("Deliver the log that is left");
    let (db, mut pipeline) = delivered(MYSQL, &[]);
    db.sql(MISSED);
    db.purge_binlogs();
    insert(&db, 4..=4);
    recipe.assert_symptom(&pipeline, 1, "is purged");

    recipe.follow(&mut pipeline, &[]);
    assert_gap_can_be_filled(&db, &mut pipeline);
}

fn every_table_is_read_again(words: &str, harm: impl FnOnce(&Server)) {
    let recipe = recipe("Make a slot, and read every table");
    let (db, mut pipeline) = delivered(POSTGRES, &["max_slot_wal_keep_size=8MB"]);
    db.sql(MISSED);
    db.await_idle_slots();
    harm(&db);
    recipe.assert_symptom(&pipeline, 1, words);

    recipe.follow(&mut pipeline, &[]);
    assert_eq!(since_snapshot(&pipeline), REPLACED);
    assert_whole(&db, &pipeline);
    db.assert_left_with(&["publication tailrace_shop", "slot tailrace_shop"]);
}

#[test]
fn an_invalidated_slot_is_made_anew() {
    every_table_is_read_again("invalidated", |db| {
        wait_until("the slot is invalidated", || {
            db.sql("UPDATE items SET n = n + 1; SELECT pg_switch_wal(); CHECKPOINT");
            db.holds("wal_status = 'lost' FROM pg_replication_slots")
        });
    });
}

#[test]
fn a_slot_that_someone_moved_is_made_anew() {
    let advance = "SELECT pg_replication_slot_advance('tailrace_shop', pg_current_wal_lsn())";
    every_table_is_read_again("moved or remade", |db| drop(db.sql(advance)));
}

#[test]
fn a_dropped_publication_is_made_anew() {
    every_table_is_read_again("the publication", |db| drop(db.sql("DROP PUBLICATION tailrace_shop")));
}

#[test]
fn after_a_dropped_slot_the_stream_goes_on_from_now() {
    let recipe = recipe("Make a slot, and go on from now");
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    db.sql(MISSED);
    db.await_idle_slots();
    db.sql("SELECT pg_drop_replication_slot('tailrace_shop')");
    recipe.assert_symptom(&pipeline, 1, "is gone");

    recipe.follow(&mut pipeline, &[]);
    insert(&db, 4..=4);
    pipeline.catch_up();
    assert_gap_can_be_filled(&db, &mut pipeline);
}
