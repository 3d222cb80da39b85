//! On PostgreSQL, a start from an older point of a slot reads a table that was created since, whose rows it lacks.

use serde_json::{Value, json};

use super::kit::{caught_up, next_events, quoted, set, shop, shown};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, STATE, rows};

/// `start_anew` is given the position of the stopped pipeline.
fn reads_the_new_table(start_anew: impl Fn(&mut Pipeline, &Value)) {
    let db = shop(Kind::NEWEST, 1);
    let mut pipeline = caught_up(&db);
    let position = shown(&pipeline);
    db.await_idle_slots();
    db.sql("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (7)");
    insert(&db, 2..=2);
    start_anew(&mut pipeline, &position);

    let mut delivered = rows(&next_events(&pipeline));
    // The snapshot and the stream take turns, in no fixed order.
    delivered.sort_by_key(|row| row[1].to_string());
    delivered.retain(|row| *row != json!(["truncate", "fresh", null]));
    let item = json!(["insert", "items", {"id": 2, "n": 0, "note": "item 2"}]);
    assert_eq!(delivered, [json!(["read", "fresh", {"id": 7}]), item]);
    db.sql("INSERT INTO fresh VALUES (8)");
    assert_eq!(rows(&next_events(&pipeline)), [json!(["insert", "fresh", {"id": 8}])]);
    pipeline.assert_replays(&db);
}

fn lose_state(pipeline: &mut Pipeline) -> &mut Pipeline {
    std::fs::remove_file(pipeline.path(STATE)).unwrap();
    pipeline.source("slot", "'tailrace_shop'")
}

#[test]
fn going_on_from_the_slot_of_a_lost_state_reads_the_new_table() {
    reads_the_new_table(|pipeline, _| _ = lose_state(pipeline).source("start", "'latest'"));
}

#[test]
fn a_position_set_on_an_empty_state_reads_the_new_table() {
    reads_the_new_table(|pipeline, position| set(lose_state(pipeline), position));
}

#[test]
fn a_position_as_start_with_a_raised_reset_version_reads_the_new_table() {
    reads_the_new_table(|pipeline, position| {
        pipeline.source("start", &quoted(position)).source("reset-version", "1");
    });
}
