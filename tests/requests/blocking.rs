//! With `--blocking` the stream pauses, and then goes on from where it was.

use super::kit::{CRAWL, ENDLESS, KINDS, SOURCES, SPRINT};
use super::kit::{
    assert_at_rest, await_end, await_reads, cancel, from_now, on, outline, read_all_under_churn, request, shop, sorted,
};
use crate::support::workload::insert;
use crate::support::{Pipeline, Run, Server, ids};

/// A run in the midst of a blocking snapshot, behind which the insert of the id 0 waits.
fn paused(db: &Server) -> (Pipeline, Run) {
    let mut pipeline = from_now(db);
    let mut run = pipeline.source("snapshot", CRAWL).start_streaming();
    request(&pipeline, db, "items", &["--blocking"]);
    await_reads(&pipeline, &mut run, 10);
    insert(db, 0..=0);
    (pipeline, run)
}

#[test]
fn tables_of_every_kind_are_read_under_churn() {
    on(KINDS, |kind| read_all_under_churn(kind, &["--blocking"], 62));
}

#[test]
fn the_stream_waits_for_the_last_row_also_across_restarts() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let (mut pipeline, mut run) = paused(&db);
        // More than the longest turn of a snapshot that lets the stream run.
        await_reads(&pipeline, &mut run, 50);
        assert_eq!(pipeline.status()["phase"], "paused");
        run.stop();

        let mut run = pipeline.start();
        await_reads(&pipeline, &mut run, 10);
        assert_eq!(pipeline.status()["phase"], "paused");
        insert(&db, -1..=-1);
        run.kill();

        pipeline.source("snapshot", SPRINT).catch_up();
        assert_eq!(outline(&pipeline.events()), ["read items", "insert items"]);
        assert_eq!(pipeline.ids("insert"), [0, -1]);
        pipeline.assert_replays(&db);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn cancelling_frees_the_stream_and_a_later_snapshot_leaves_no_pause_behind() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let (pipeline, mut run) = paused(&db);
        cancel(&pipeline);
        run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [0]);
        run.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");

        let earlier = pipeline.events().len();
        request(&pipeline, &db, "items", &["--blocking", "--where", "id IN (2, 3000)"]);
        await_end(&pipeline, &mut run);
        run.kill();
        insert(&db, -1..=-1);
        let mut run = pipeline.start_streaming();
        run.wait_until("the next insert arrives", |_| pipeline.ids("insert") == [0, -1]);
        run.stop();
        assert_eq!(sorted(ids(&pipeline.events()[earlier..], "read")), [2, 3000]);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn a_table_may_change_its_shape_while_the_stream_is_paused() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let (mut pipeline, mut run) = paused(&db);
        db.sql("ALTER TABLE items DROP n, ADD extra int; UPDATE items SET extra = id WHERE id IN (1, 3000)");
        let has_the_new_shape = |row: &serde_json::Value| row[0] == "read" && row[2].get("extra").is_some();
        run.wait_until("rows are read in the new shape", |_| pipeline.rows().iter().any(has_the_new_shape));
        run.stop();
        pipeline.source("snapshot", SPRINT).catch_up();
        pipeline.assert_replays(&db);
    });
}
