//! A trap is narrowed down to its row, and only rows can be set aside.

use serde_json::Value;

use super::kit::{FILE, KEEP_LETTERS, cue, gate, letter_outline, letters, started, store, stored, stored_tables};
use super::kit::{taker_of, text};
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids};

#[test]
fn without_dead_letters_a_trap_or_a_rejection_stops_the_run_and_names_the_row() {
    let db = shop(0);
    let pipeline = started(&db, &gate("workers = 3"), &store("store", ""));
    insert(&db, 1..=60);
    let mut messages = Vec::new();
    for (call, mishap, verb) in [
        ("apply", "trap", "trapped on"),
        ("write", "trap", "trapped on"),
        ("flush", "trap", "trapped on"),
        ("write", "reject", "rejected"),
        ("flush", "reject", "rejected"),
    ] {
        cue(&pipeline, taker_of(call), &[&format!(r#"{call} {mishap} "item 37""#)]);
        let outcome = pipeline.try_catch_up().fails(1, &[taker_of(call)]).never_shows(&["item 37"]);
        messages.push((verb, outcome));
        cue(&pipeline, taker_of(call), &[]);
    }
    pipeline.catch_up();
    let events = stored(&pipeline, "store");
    assert_eq!(ids(&events, "insert"), Vec::from_iter(1..=60));
    assert_eq!(letters(&pipeline), [] as [Value; 0]);

    let id = text(&events.iter().find(|event| event["key"]["id"] == 37).unwrap()["id"]);
    for (verb, outcome) in messages {
        let outcome = outcome.fails(1, &[&format!("{verb} the insert of public.items with id {id}")]);
        if verb == "rejected" {
            outcome.fails(1, &["cued to refuse", r#"on-error = "dead-letter""#]);
        }
    }
}

/// Three rows trap in this call: the first of all, and two neighbours, one of which ends a transaction.
fn sets_the_culprits_aside(call: &str, of_store: &str) {
    println!("with {call} {of_store}");
    let db = shop(0);
    let sinks = format!("{FILE}{}", store("store", &format!("{KEEP_LETTERS}\n{of_store}")));
    let pipeline = started(&db, &gate(&format!("{KEEP_LETTERS}\nworkers = 3")), &sinks);
    let (name, culprits) = (taker_of(call), [1, 40, 41]);
    let cues = culprits.map(|id| format!(r#"{call} trap "item {id}""#));
    cue(&pipeline, name, &cues.each_ref().map(String::as_str));
    insert(&db, 1..=40);
    insert(&db, 41..=70);
    pipeline.catch_up();

    assert_eq!(letter_outline(&pipeline), culprits.map(|id| format!("{name}: insert {id}")));
    for letter in letters(&pipeline) {
        assert!(text(&letter["reason"]).contains("trapped"), "{letter}");
    }
    let others: Vec<i64> = (1..=70).filter(|id| !culprits.contains(id)).collect();
    assert_eq!(ids(&stored(&pipeline, "store"), "insert"), others);
    assert_eq!(pipeline.ids("insert"), if call == "apply" { others } else { Vec::from_iter(1..=70) });
    db.sql("DELETE FROM items WHERE id IN (1, 40, 41)");
    stored_tables(&db, &pipeline, "store").assert_same_as(&db.tables(), "the sink");
}

#[test]
fn the_rows_that_a_transform_traps_on_become_dead_letters_and_all_others_pass_in_order() {
    sets_the_culprits_aside("apply", "");
}

#[test]
fn the_rows_that_a_sink_traps_on_become_dead_letters_and_no_sink_gets_another_twice() {
    sets_the_culprits_aside("write", "");
    sets_the_culprits_aside("flush", "config.whole-transactions = true");
}

#[test]
fn a_snapshots_row_that_a_sink_traps_on_becomes_one_dead_letter() {
    let db = shop(30);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "store", &[r#"flush trap "item 17""#]);
    pipeline.sinks(&store("store", KEEP_LETTERS)).catch_up();
    assert_eq!(letter_outline(&pipeline), ["store: read 17"]);
    db.sql("DELETE FROM items WHERE id = 17");
    stored_tables(&db, &pipeline, "store").assert_same_as(&db.tables(), "the sink");
}

#[test]
fn an_event_without_a_row_stops_the_run_even_where_dead_letters_are_kept() {
    let db = shop(1);
    let pipeline = started(&db, &gate(KEEP_LETTERS), &store("store", KEEP_LETTERS));
    db.sql("ALTER TABLE items ADD extra int; INSERT INTO items (id) VALUES (2); TRUNCATE items");
    // In the order of the events, since a run may commit what comes before its failure.
    for (call, mishap, op, verb) in [
        ("write", "reject", "schema", "rejected"),
        ("flush", "trap", "schema", "trapped on"),
        ("apply", "reject", "truncate", "rejected"),
        ("apply", "trap", "truncate", "trapped on"),
        ("flush", "reject", "truncate", "rejected"),
    ] {
        cue(&pipeline, taker_of(call), &[&format!(r#"{call} {mishap} "op":"{op}""#)]);
        pipeline.try_catch_up().fails(1, &[&format!("{verb} the {op} of public.items")]);
        cue(&pipeline, taker_of(call), &[]);
    }
    assert_eq!(letters(&pipeline), [] as [Value; 0]);
    pipeline.catch_up();
    stored_tables(&db, &pipeline, "store").assert_same_as(&db.tables(), "the sink");
}
