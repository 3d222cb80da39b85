//! The fields of events, as consumers read them.

use serde_json::{Value, json};

use crate::support::workload::{create_items, insert, shop};
use crate::support::{Kind, OUTPUT, Pipeline, Server};

fn pick(event: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|&field| event[field].clone()).collect()
}

/// These fields of each event but `schema` events.
fn changes(pipeline: &Pipeline, fields: &[&str]) -> Vec<Value> {
    pipeline.events().iter().filter(|event| event["op"] != "schema").map(|event| pick(event, fields)).collect()
}

#[test]
fn a_change_is_one_line_with_exactly_the_documented_fields() {
    let db = Server::with(Kind::NEWEST, &["track_commit_timestamp=on", "TimeZone=UTC"]);
    db.sql("CREATE TABLE orders (total numeric(6, 2), id int PRIMARY KEY)");
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let earlier = db.sql("SELECT pg_current_wal_insert_lsn()");
    let tx = db.sql("INSERT INTO orders VALUES (12.5, 7) RETURNING xmin");
    let later = db.sql("SELECT pg_current_wal_insert_lsn()");
    pipeline.catch_up();

    let event = pipeline.events().pop().unwrap();
    let [id, time, lsn] = [&event["id"], &event["time"], &event["position"]["lsn"]].map(|text| text.as_str().unwrap());
    let expected = json!({
        "id": id, "op": "insert", "schema": "public", "table": "orders", "key": {"id": 7}, "before": null,
        "after": {"total": "12.50", "id": 7}, "omitted": null, "tx": tx, "time": time, "position": {"lsn": lsn},
    });
    assert_eq!(pipeline.read(OUTPUT).lines().last().unwrap(), expected.to_string());
    assert!(time.ends_with('Z') && db.holds(&format!("pg_xact_commit_timestamp('{tx}') = '{time}'")), "{time}");
    assert!(db.holds(&format!("'{lsn}'::pg_lsn > '{earlier}' AND '{lsn}'::pg_lsn <= '{later}'")), "{lsn}");
}

#[test]
fn the_key_is_the_one_before_the_change_and_before_is_as_full_as_the_log() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql(
        "UPDATE items SET n = 1; UPDATE items SET id = 2; DELETE FROM items;
         ALTER TABLE items REPLICA IDENTITY FULL;
         INSERT INTO items VALUES (3, 0, NULL); UPDATE items SET n = 1; DELETE FROM items; TRUNCATE items",
    );
    pipeline.catch_up();
    assert_eq!(
        changes(&pipeline, &["op", "key", "before", "after"]),
        [
            json!(["read", {"id": 1}, null, {"id": 1, "n": 0, "note": "item 1"}]),
            json!(["update", {"id": 1}, null, {"id": 1, "n": 1, "note": "item 1"}]),
            json!(["update", {"id": 1}, {"id": 1}, {"id": 2, "n": 1, "note": "item 1"}]),
            json!(["delete", {"id": 2}, {"id": 2}, null]),
            json!(["insert", {"id": 3}, null, {"id": 3, "n": 0, "note": null}]),
            json!(["update", {"id": 3}, {"id": 3, "n": 0, "note": null}, {"id": 3, "n": 1, "note": null}]),
            json!(["delete", {"id": 3}, {"id": 3, "n": 1, "note": null}, null]),
            json!(["truncate", null, null, null]),
        ]
    );
}

#[test]
fn overlapping_transactions_arrive_whole_and_in_commit_order() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let mut session = db.session();
    let slow = session.sql("BEGIN; INSERT INTO items VALUES (1) RETURNING xmin");
    let quick = db.sql("INSERT INTO items VALUES (2) RETURNING xmin");
    session.sql("INSERT INTO items VALUES (3); COMMIT");
    pipeline.catch_up();
    assert_eq!(
        changes(&pipeline, &["key", "tx"]),
        [json!([{"id": 2}, quick]), json!([{"id": 1}, slow]), json!([{"id": 3}, slow])]
    );
}

fn update_beside_a_large_value(reselect: bool) -> Value {
    let db = shop(0);
    db.sql("ALTER TABLE items ALTER note SET STORAGE EXTERNAL; INSERT INTO items VALUES (1, 0, repeat('x', 5000))");
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("reselect", &reselect.to_string()).catch_up();
    db.sql("UPDATE items SET n = 1");
    pipeline.catch_up();
    changes(&pipeline, &["op", "after", "omitted"]).pop().unwrap()
}

#[test]
fn a_value_that_the_log_lacks_is_listed_as_omitted() {
    assert_eq!(update_beside_a_large_value(false), json!(["update", {"id": 1, "n": 1}, ["note"]]));
}

#[test]
fn reselect_fills_omitted_values_from_the_table() {
    assert_eq!(update_beside_a_large_value(true), json!(["update", {"id": 1, "n": 1, "note": "x".repeat(5000)}, null]));
}

#[test]
fn a_schema_event_gives_each_columns_type() {
    let types = [
        ("boolean", "boolean"),
        ("smallint", "integer"),
        ("bigint", "integer"),
        ("real", "float32"),
        ("double precision", "float64"),
        ("numeric(6,2)", "decimal"),
        ("character varying(9)", "text"),
        ("inet", "text"),
        ("bytea", "bytes"),
        ("date", "date"),
        ("time without time zone", "time"),
        ("timestamp without time zone", "datetime"),
        ("timestamp with time zone", "timestamp"),
        ("interval", "interval"),
        ("jsonb", "json"),
        ("bit(3)", "bits"),
        ("uuid", "uuid"),
        ("integer[]", "array"),
    ];
    let db = Server::start();
    let definitions = types.map(|(source, _)| format!("\"{source}\" {source}")).join(", ");
    db.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, {definitions}); INSERT INTO t VALUES (1)"));
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();

    let mut columns = vec![json!({"name": "id", "type": "integer", "source_type": "integer", "nullable": false})];
    columns.extend(
        types.map(|(source, ours)| json!({"name": source, "type": ours, "source_type": source, "nullable": true})),
    );
    assert_eq!(
        pick(&pipeline.events()[0], &["op", "schema", "table", "columns", "primary_key"]),
        json!(["schema", "public", "t", columns, ["id"]])
    );
}

#[test]
fn each_run_announces_a_table_before_its_rows_but_a_rename_only_once() {
    let db = Server::with(Kind::OLDEST, &[]);
    create_items(&db, 1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    insert(&db, 2..=2);
    pipeline.catch_up();
    assert_eq!(
        pipeline.events().iter().map(|event| &event["op"]).collect::<Vec<_>>(),
        ["schema", "read", "schema", "insert"]
    );

    db.sql("ALTER TABLE items RENAME TO goods; ALTER TABLE goods RENAME note TO label; INSERT INTO goods VALUES (3)");
    pipeline.catch_up();
    db.sql("INSERT INTO goods VALUES (4)");
    pipeline.catch_up();
    let events = pipeline.events();
    let given = |field: &str| {
        events.iter().map(|event| event[field].clone()).filter(|value| !value.is_null()).collect::<Value>()
    };
    assert_eq!(given("renamed_from"), json!([{"schema": "public", "table": "items"}]));
    assert_eq!(given("renamed_columns"), json!([{"note": "label"}]));
    pipeline.assert_replays(&db);
}

#[test]
fn a_value_of_many_megabytes_and_a_deeply_nested_document_come_through() {
    let db = Server::start();
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text, doc jsonb)");
    let row = "repeat('x', 5000000), (repeat('[', 1000) || repeat(']', 1000))::jsonb";
    db.sql(&format!("INSERT INTO t VALUES (1, {row})"));
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql(&format!("INSERT INTO t VALUES (2, {row})"));
    pipeline.catch_up();
    let values = format!(r#","body":"{}","doc":{}{}}}"#, "x".repeat(5_000_000), "[".repeat(1000), "]".repeat(1000));
    assert_eq!(pipeline.read(OUTPUT).lines().filter(|line| line.contains(&values)).count(), 2);
}
