//! Debezium's values, with and without the schema part. `SOURCE.differences` lists all that is not as it sent them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kit::{run_script, writing, written};
use super::recording::{Recording, blanked, by_name, compare, rank, table};
use crate::kit::empty_database;
use crate::mysql::kit::{MYSQL, on};
use crate::support::Kind;
use crate::support::workload::{create_items, insert};

const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[test]
fn on_postgres_messages_are_the_real_engines_but_for_the_listed_differences() {
    differs_only_by(Kind::NEWEST, include_str!("postgres.differences"));
}

#[test]
fn on_mysql_messages_are_the_real_engines_but_for_the_listed_differences() {
    differs_only_by(MYSQL, include_str!("mysql.differences"));
}

fn differs_only_by(kind: Kind, list: &str) {
    let (db, recording) = (empty_database(kind), Recording::of(kind));
    let pipeline = writing(&db, &["debezium", "debezium-schema"]);
    run_script(&db, &pipeline).logs(&["has a value that Debezium's format can't hold"]);
    let (mut bare, mut wrapped) = (written(&db, &pipeline, "debezium"), written(&db, &pipeline, "debezium-schema"));
    bare.sort_by_key(rank);
    wrapped.sort_by_key(|message| rank(&message["payload"]));

    let outline = |envelope: &Value| format!("{} {}", envelope["op"].as_str().unwrap(), table(envelope));
    let expected: Vec<String> = recording.messages.iter().map(|message| outline(&message["value"])).collect();
    assert_eq!(bare.iter().map(outline).collect::<Vec<_>>(), expected);
    assert_eq!(wrapped.len(), expected.len());

    let mut found = BTreeSet::new();
    for ((recorded, bare), wrapped) in recording.messages.iter().zip(bare).zip(wrapped) {
        let (theirs, ours) = (&recorded["value"], blanked(bare));
        assert_eq!(wrapped.as_object().unwrap().keys().collect::<Vec<_>>(), ["schema", "payload"]);
        assert_eq!(blanked(wrapped["payload"].clone()), ours);

        let (op, table) = (theirs["op"].as_str().unwrap(), table(theirs));
        let (row, mut of_row) = (format!("{op} {table} {}", recorded["key"]["id"]), BTreeSet::new());
        compare(&row, Some(theirs), Some(&ours), &mut of_row);
        // What `source` says does not depend on the row.
        found.extend(of_row.iter().map(|line| line.replace(&format!("{row}.source."), &format!("{op} source."))));

        let (theirs, ours) = (by_name(&recording.schemas[table]["value_schema"]), by_name(&wrapped["schema"]));
        let mut of_schema = BTreeSet::new();
        compare(&format!("schema {table}"), Some(&theirs), Some(&ours), &mut of_schema);
        let column = |line: &String| line.replace(".fields.before.fields", "").replace(".fields.after.fields", "");
        found.extend(of_schema.iter().map(column));
    }

    let listed = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let listed: BTreeSet<String> = listed.map(str::to_owned).collect();
    let lines = |one: &BTreeSet<String>, other: &BTreeSet<String>| Vec::from_iter(one.difference(other).cloned());
    let (unlisted, gone) = (lines(&found, &listed).join("\n"), lines(&listed, &found).join("\n"));
    assert!(found == listed, "not listed:\n{unlisted}\nlisted, and not found:\n{gone}");
}

#[test]
fn source_names_the_transaction_its_time_and_its_place_in_the_log() {
    on([Kind::NEWEST, MYSQL], |kind| {
        let db = empty_database(kind);
        create_items(&db, 0);
        let pipeline = writing(&db, &["debezium", "native"]);
        pipeline.catch_up();
        let lsn = || db.sql("SELECT pg_current_wal_lsn() - '0/0'").parse::<u64>().unwrap();
        let start = if kind.is_mysql() { 0 } else { lsn() };
        insert(&db, 1..=1);
        pipeline.catch_up();

        let native = written(&db, &pipeline, "native").pop().unwrap();
        let source = written(&db, &pipeline, "debezium").pop().unwrap()["source"].take();
        let micros = native["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_microsecond();
        let times = json!([source["ts_ms"], source["ts_us"], source["ts_ns"]]);
        assert_eq!(times, json!([micros / 1000, micros, micros * 1000]));
        if kind.is_mysql() {
            assert_eq!((&source["gtid"], &source["file"]), (&native["tx"], &native["position"]["file"]));
            let (file, gtid) = (source["file"].as_str().unwrap(), source["gtid"].as_str().unwrap());
            let first = db.sql(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {} LIMIT 1", source["pos"]));
            assert!(first.ends_with(&format!("'{gtid}'")), "{first}");
        } else {
            let place = source["lsn"].as_u64().unwrap();
            assert!((start..lsn()).contains(&place), "{source}");
            assert_eq!(native["tx"], source["txId"].to_string());
            assert_eq!(source["sequence"], format!(r#"["{place}","1"]"#));
        }
    });
}

#[test]
fn what_a_minimal_row_image_omits_is_the_placeholder_and_its_schema_says_string() {
    let db = empty_database(MYSQL);
    create_items(&db, 1);
    let pipeline = writing(&db, &["debezium-schema"]);
    pipeline.catch_up();
    db.sql("SET binlog_row_image = MINIMAL; UPDATE items SET n = 5; UPDATE items SET id = 2");
    pipeline.catch_up();

    let outline = |message: &Value| {
        let (schema, payload) = (by_name(&message["schema"]), &message["payload"]);
        json!([payload["op"], payload["before"], payload["after"], schema["fields"]["after"]["fields"]["n"]["type"]])
    };
    let old = json!({"id": 1, "n": null, "note": null});
    assert_eq!(
        written(&db, &pipeline, "debezium-schema").iter().map(outline).collect::<Vec<_>>(),
        [
            json!(["r", null, {"id": 1, "n": 0, "note": "item 1"}, "int32"]),
            json!(["u", old, {"id": 1, "n": 5, "note": UNAVAILABLE}, "int32"]),
            json!(["d", old, null, "int32"]),
            json!(["c", null, {"id": 2, "n": UNAVAILABLE, "note": UNAVAILABLE}, "string"]),
        ]
    );
}
