//! A transform's state is always as it was at the change that comes next.

use serde_json::Value;

use super::kit::{FILE, KEEP_LETTERS, SLOW, cue, numbering_gate, started};
use crate::support::parse_lines;
use crate::support::workload::{insert, shop};

/// The id and the serial of each insert.
fn serials(events: &[Value]) -> Vec<(i64, i64)> {
    let rows = events.iter().filter(|event| event["op"] == "insert").map(|event| &event["after"]);
    rows.map(|row| (row["id"].as_i64().unwrap(), row["serial"].as_i64().unwrap())).collect()
}

#[test]
fn state_follows_the_position_through_kills_also_when_the_sinks_are_inside_a_transaction() {
    let db = shop(0);
    let pipeline = started(&db, &numbering_gate(""), &format!("{FILE}{SLOW}max-rows = 70"));
    for last in [100, 200, 300] {
        insert(&db, last - 99..=last - 80);
        insert(&db, last - 79..=last);
        let mut run = pipeline.start();
        run.wait_until("the quick sink has the rows", |_| pipeline.ids("insert").last() == Some(&last));
        run.kill();
    }
    pipeline.catch_up();
    insert(&db, 301..=301);
    pipeline.catch_up();
    let expected: Vec<_> = (1..=301).map(|id| (id, id)).collect();
    assert_eq!(serials(&pipeline.events()), expected);
    assert_eq!(serials(&parse_lines(&pipeline.read("slow.jsonl"))), expected);
}

#[test]
fn a_failed_call_leaves_the_state_as_it_was() {
    let db = shop(0);
    let pipeline = started(&db, &numbering_gate(KEEP_LETTERS), FILE);
    let mut run = pipeline.start_streaming();
    for (id, mishap, message) in [(1, "retry", "cued to be busy"), (2, "lose", "cued to forget")] {
        cue(&pipeline, "gate", &[&format!(r#"apply {mishap} "item {id}""#)]);
        insert(&db, id..=id);
        run.wait_until("the call has failed", |run| run.stderr().contains(message));
        cue(&pipeline, "gate", &[r#"apply trap "item 5""#]);
        run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&id));
    }
    insert(&db, 3..=7);
    run.wait_until("the last row arrives", |_| pipeline.ids("insert").contains(&7));
    run.stop();
    assert_eq!(serials(&pipeline.events()), [(1, 1), (2, 2), (3, 3), (4, 4), (6, 5), (7, 6)]);
}

#[test]
fn a_deleted_key_stays_deleted_and_the_state_goes_with_its_transform() {
    let db = shop(0);
    let mut pipeline = started(&db, &numbering_gate(""), FILE);
    insert(&db, 1..=2);
    pipeline.catch_up();
    // The gate deletes its count at a truncate.
    db.sql("TRUNCATE items");
    pipeline.catch_up();
    insert(&db, 3..=4);
    pipeline.catch_up();
    pipeline.transforms("").catch_up();
    insert(&db, 5..=5);
    pipeline.transforms(&numbering_gate("")).catch_up();
    assert_eq!(serials(&pipeline.events()), [(1, 1), (2, 2), (3, 1), (4, 2), (5, 1)]);
}
