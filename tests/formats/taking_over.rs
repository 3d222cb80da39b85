//! The steps of docs/migrating.md. The other tool has read the row 1, and the row 2 was its last logged change.

use serde_json::{Value, json};

use super::kit::{writing, written};
use crate::kit::empty_database;
use crate::mysql::kit::{MYSQL, NO_GTIDS, own_shop, shop};
use crate::support::workload::{create_items, insert};
use crate::support::{Kind, Pipeline, Server};

/// Catches up, and gives the operation and the row's id of all that the pipeline has sent.
#[track_caller]
fn sent(db: &Server, pipeline: &Pipeline, format: &str) -> Value {
    pipeline.catch_up();
    let (op, row) = if format == "maxwell" { ("type", "data") } else { ("op", "after") };
    written(db, pipeline, format).iter().map(|message| json!([message[op], message[row]["id"]])).collect()
}

fn starting_at(db: &Server, format: &str, start: &str) -> Pipeline {
    let mut pipeline = writing(db, &[format]);
    pipeline.source("start", start);
    pipeline
}

#[test]
fn debeziums_slot_and_publication_go_on_from_what_it_confirmed() {
    let db = empty_database(Kind::NEWEST);
    create_items(&db, 1);
    db.sql("CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id)");
    db.sql("CREATE TABLE part PARTITION OF parts DEFAULT");
    db.sql("CREATE PUBLICATION dbz_publication FOR ALL TABLES");
    db.sql("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')");
    insert(&db, 2..=2);
    db.sql("SELECT pg_replication_slot_advance('debezium', pg_current_wal_lsn())");
    insert(&db, 3..=3);

    let mut pipeline = starting_at(&db, "debezium", "'latest'");
    pipeline.source("slot", "'debezium'").source("publication", "'dbz_publication'");
    pipeline.command(&["check"]).succeeds();

    // The row 10 is a write that was not held.
    db.sql("INSERT INTO parts VALUES (10)");
    db.sql("ALTER PUBLICATION dbz_publication SET (publish_via_partition_root = true)");
    db.sql("INSERT INTO parts VALUES (11)");
    pipeline.catch_up().logs(&["public.parts under a partition's own name, which are passed over"]);
    insert(&db, 4..=4);
    assert_eq!(sent(&db, &pipeline, "debezium"), json!([["c", 3], ["c", 11], ["c", 4]]));
    assert_eq!(written(&db, &pipeline, "debezium")[1]["source"]["table"], "parts");
    db.assert_left_with(&["publication dbz_publication", "slot debezium"]);
}

#[test]
fn a_gtid_set_goes_on_from_the_first_transaction_that_it_lacks() {
    let db = shop(MYSQL, 1);
    // Debezium's set leaves out the transaction of its last change.
    let of_debezium = db.gtids();
    insert(&db, 2..=2);
    let of_maxwell = db.gtids();
    insert(&db, 3..=3);
    for (format, set, expected) in
        [("debezium", of_debezium, json!([["c", 2], ["c", 3]])), ("maxwell", of_maxwell, json!([["insert", 3]]))]
    {
        assert_eq!(sent(&db, &starting_at(&db, format, &format!("{{ gtid = '{set}' }}")), format), expected);
    }
}

#[test]
fn an_offset_inside_a_transaction_leads_to_its_start_for_debezium_and_its_end_for_maxwell() {
    let db = own_shop(MYSQL, NO_GTIDS, 1);
    let (file, start) = db.log_end();
    insert(&db, 2..=2);
    let end = db.log_end().1;
    let listing = db.sql(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {start}"));
    insert(&db, 3..=3);
    // The columns are Log_name, Pos, Event_type, Server_id, End_log_pos and Info.
    let events: Vec<Vec<&str>> = listing.lines().map(|line| line.split('\t').collect()).collect();
    let pos_where = |column: usize, text: &str| events.iter().find(|event| event[column] == text).unwrap()[1];
    let at = |format: &str, pos: &str| starting_at(&db, format, &format!("{{ file = '{file}', pos = {pos} }}"));

    let offer = format!("that transaction starts at {file}:{start}, and the next position is at {file}:{end},");
    at("debezium", pos_where(5, "BEGIN")).try_catch_up().fails(2, &[&offer]);
    assert_eq!(sent(&db, &at("debezium", &start.to_string()), "debezium"), json!([["c", 2], ["c", 3]]));

    at("maxwell", pos_where(2, "Xid")).try_catch_up().fails(2, &[&offer]);
    assert_eq!(sent(&db, &at("maxwell", &end.to_string()), "maxwell"), json!([["insert", 3]]));
}
