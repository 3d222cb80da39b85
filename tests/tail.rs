//! `tail` needs no config and leaves nothing behind.

use serde_json::{Value, json};

use crate::support::workload::shop;
use crate::support::{Outcome, Pipeline, Server, parse_lines, rows};

/// Tails until a change to `items` shows, and repeats `writes` before each try, as only the output says that it began.
fn tail(db: &Server, arguments: &[&str], writes: &str) -> Outcome {
    let place = Pipeline::new(db);
    std::fs::remove_file(place.path("tailrace.toml")).unwrap();
    let mut run = place.spawn(&[&["tail"], arguments].concat());
    run.wait_until("a change shows", |run| {
        db.sql(&format!("BEGIN; {writes}; UPDATE items SET n = 1; COMMIT"));
        rows(&parse_lines(&run.stdout())).iter().any(|row| row[1] == "items")
    });
    let outcome = run.stop();
    assert_eq!(place.folder.entries(), [""; 0]);
    outcome
}

#[track_caller]
fn assert_shows_only_items(outcome: &Outcome) {
    let mut shown: Vec<Value> = rows(&parse_lines(&outcome.stdout));
    shown.dedup();
    assert_eq!(shown, [json!(["update", "items", {"id": 1, "n": 1, "note": "item 1"}])]);
}

#[test]
fn it_prints_changes_from_now_in_the_native_format() {
    let db = shop(1);
    assert_shows_only_items(&tail(&db, &[&db.url()], ""));
    db.assert_left_with(&[]);
}

#[test]
fn globs_choose_its_tables() {
    let db = shop(1);
    db.sql("CREATE TABLE other (id serial PRIMARY KEY); CREATE TABLE items_log (id serial PRIMARY KEY)");
    let arguments = [&db.url(), "--table", "public.item*", "--exclude", "*.*_log"];
    assert_shows_only_items(&tail(
        &db,
        &arguments,
        "INSERT INTO other DEFAULT VALUES; INSERT INTO items_log DEFAULT VALUES",
    ));
}

#[test]
fn it_leaves_a_keyless_table_out_with_a_warning() {
    let db = shop(1);
    db.sql("CREATE TABLE visits AS SELECT 1 AS n");
    assert_shows_only_items(&tail(&db, &[&db.url()], "UPDATE visits SET n = 2").logs(&["public.visits"]));
}

#[test]
fn a_reader_can_tail_the_owners_publication() {
    let db = shop(1);
    db.sql(
        "CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON items TO reader; CREATE PUBLICATION owners FOR TABLE \
        items",
    );
    assert_shows_only_items(&tail(&db, &[&db.url_as("reader"), "--publication", "owners"], ""));
    db.assert_left_with(&["publication owners"]);
}

#[test]
fn a_killed_tail_leaves_no_slot_to_hold_the_log() {
    let db = shop(1);
    let place = Pipeline::new(&db);
    let mut run = place.spawn(&["tail", &db.url()]);
    run.wait_until("it has a slot", |_| db.holds("count(*) > 0 FROM pg_replication_slots"));
    run.kill();
    db.await_idle_slots();
    assert_eq!(db.sql("SELECT slot_name FROM pg_replication_slots"), "");
}
