//! One sink is ahead of the checkpoint, because another flushes seldom.

use serde_json::json;

use super::kit::{MYSQL, QUICK_AND_SLOW_SINKS, shop};
use crate::support::workload::insert;
use crate::support::{Pipeline, Run, Server};

/// The slow sink holds the checkpoint back from the row with id 3 on.
fn held_back(db: &Server) -> (Pipeline, Run) {
    let mut pipeline = Pipeline::new(db);
    pipeline.source("tables", &format!("['{}.*items*']", db.schema())).sinks(QUICK_AND_SLOW_SINKS).catch_up();
    let mut run = pipeline.start_streaming();
    insert(db, 3..=3);
    run.wait_until("the insert", |_| pipeline.ids("insert") == [3]);
    (pipeline, run)
}

#[test]
fn a_new_snapshot_does_not_wait_for_the_slow_sinks_interval() {
    let db = shop(MYSQL, 2);
    let (pipeline, mut run) = held_back(&db);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (9); RENAME TABLE other TO more_items");
    run.wait_until("the snapshot", |_| pipeline.ids("read").contains(&9));
    run.stop().succeeds();
    pipeline.assert_replays(&db);
}

#[test]
fn a_table_that_was_created_before_a_crash_is_not_read_again() {
    let db = shop(MYSQL, 0);
    let (pipeline, mut run) = held_back(&db);
    db.sql("CREATE TABLE more_items (id int PRIMARY KEY); INSERT INTO more_items VALUES (4)");
    run.wait_until("the insert", |_| pipeline.ids("insert") == [3, 4]);
    run.kill();
    pipeline.catch_up();
    assert_eq!(pipeline.rows()[1..], [json!(["insert", "more_items", {"id": 4}])]);
}

#[test]
fn a_cut_over_that_was_too_slow_for_the_quick_sink_leaves_it_whole_after_a_crash() {
    let db = shop(MYSQL, 2);
    let (pipeline, mut run) = held_back(&db);
    db.sql("CREATE TABLE _items_gho LIKE items; INSERT INTO _items_gho SELECT * FROM items; DROP TABLE items");
    run.wait_until("the drop", |_| pipeline.events().iter().any(|event| event["op"] == "drop"));
    db.sql("RENAME TABLE _items_gho TO items");
    run.wait_until("the new table", |_| pipeline.events().last().is_some_and(|event| event["op"] != "drop"));
    run.kill();
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
