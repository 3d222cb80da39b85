//! The fields of events, where they are particular to MySQL.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, NO_GTIDS, caught_up, events_from, on, outline, pick, shop};
use crate::support::{Kind, OUTPUT, Pipeline, Server};

/// `gtids` gives the third transaction's own GTID, and the set that ends with it.
fn assert_documented_fields(db: &Server, gtids: impl Fn() -> (Value, Value)) {
    db.sql("CREATE TABLE orders (total decimal(6, 2), id int PRIMARY KEY); INSERT INTO orders VALUES (1, 1)");
    let pipeline = caught_up(db);
    let earlier = db.sql("SELECT UTC_TIMESTAMP()");
    db.sql("INSERT INTO orders VALUES (12.5, 7)");
    let (later, (file, pos), (tx, gtid)) = (db.sql("SELECT UTC_TIMESTAMP(6)"), db.log_end(), gtids());
    pipeline.catch_up();

    let event = pipeline.events().pop().unwrap();
    let [id, time] = [&event["id"], &event["time"]].map(|text| text.as_str().unwrap());
    // Without GTIDs, any name will do.
    let tx = if tx.is_null() { &event["tx"] } else { &tx };
    let expected = json!({
        "id": id, "op": "insert", "schema": "shop", "table": "orders", "key": {"id": 7}, "before": null,
        "after": {"total": "12.50", "id": 7}, "omitted": null, "tx": tx, "time": time,
        "position": {"file": file, "pos": pos, "gtid": gtid},
    });
    assert_eq!(pipeline.read(OUTPUT).lines().last().unwrap(), expected.to_string());
    let utc = time.strip_suffix('Z').unwrap();
    assert!(db.holds(&format!("CAST('{utc}' AS datetime(6)) BETWEEN '{earlier}' AND '{later}'")), "{time}");
}

#[test]
fn a_change_is_one_line_with_exactly_the_documented_fields() {
    on(Kind::MYSQL_FAMILY, |kind| {
        let db = Server::with(kind, &["default-time-zone=+05:30"]);
        assert_documented_fields(&db, || (db.gtids().replace(":1-3", ":3").into(), db.gtids().into()));
    });
}

#[test]
fn without_gtids_the_position_has_none() {
    on([MYSQL, Kind::Mysql(57)], |kind| {
        assert_documented_fields(&Server::with(kind, NO_GTIDS), || (Value::Null, Value::Null));
    });
}

#[test]
fn the_key_is_the_one_before_the_change_and_before_is_the_whole_row() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let events = events_from(&db, &caught_up(&db), "UPDATE items SET id = 2; DELETE FROM items; TRUNCATE items");
        let [one, two] = [1, 2].map(|id| json!({"id": id, "n": 0, "note": "item 1"}));
        assert_eq!(
            pick(&events, &["op", "key", "before", "after"]),
            [
                json!(["update", {"id": 1}, one, two]),
                json!(["delete", {"id": 2}, two, null]),
                json!(["truncate", null, null, null]),
            ]
        );
    });
}

#[test]
fn without_a_primary_key_the_first_unique_index_on_required_columns_is_the_key() {
    on(FLAVOURS, |kind| {
        let db = Server::shared(kind);
        let columns = "a int, b int NOT NULL, c int NOT NULL, UNIQUE (a), UNIQUE pair (c, b), UNIQUE (b)";
        db.sql(&format!("CREATE TABLE found ({columns})"));
        let statements = format!(
            "CREATE TABLE made ({columns}); CREATE TABLE keyless (a int UNIQUE);
             INSERT INTO found VALUES (1, 2, 3); INSERT INTO made VALUES (1, 2, 3); INSERT INTO keyless VALUES (1);
             DROP INDEX pair ON made; DELETE FROM made"
        );
        let mut events = events_from(&db, &caught_up(&db), &statements);
        events.retain(|event| event["op"] != "schema");
        assert_eq!(
            pick(&events, &["table", "key"]),
            [
                json!(["found", {"c": 3, "b": 2}]),
                json!(["made", {"c": 3, "b": 2}]),
                json!(["keyless", null]),
                json!(["made", {"b": 2}]),
            ]
        );
    });
}

#[test]
fn overlapping_transactions_arrive_whole_and_in_commit_order() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        let mut slow = db.session();
        slow.sql("BEGIN; INSERT INTO items (id) VALUES (1)");
        db.sql("INSERT INTO items (id) VALUES (2); BEGIN; INSERT INTO items (id) VALUES (9); ROLLBACK");
        slow.sql("INSERT INTO items (id) VALUES (3); COMMIT");
        let events = events_from(&db, &pipeline, "");
        assert_eq!(pipeline.ids("insert"), [2, 1, 3]);
        let [quick, first, second] = &pick(&events, &["tx", "time", "position"])[..] else { panic!("{events:?}") };
        assert_eq!(first, second);
        assert!(quick[0] != first[0] && quick[2] != first[2], "{quick} and {first}");
    });
}

#[test]
fn a_schema_event_has_the_statement_and_what_it_renamed() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let ddl = "ALTER TABLE items CHANGE note label varchar(20) NOT NULL, DROP n, RENAME TO goods";
        let events = events_from(&db, &caught_up(&db), ddl);
        let (schema, renamed_from) = (db.schema(), json!({"schema": db.schema(), "table": "items"}));
        assert_eq!(
            pick(&events, &["op", "schema", "table", "primary_key", "renamed_from", "renamed_columns", "ddl"]),
            [json!(["schema", schema, "goods", ["id"], renamed_from, {"note": "label"}, ddl])]
        );
        let columns = events[0]["columns"].as_array().unwrap();
        assert_eq!(pick(columns, &["name", "nullable"]), [json!(["id", false]), json!(["label", false])]);
        assert_eq!(columns[1]["source_type"], "varchar(20)");
    });
}

#[test]
fn a_restart_announces_the_table_again_without_its_renames() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        events_from(&db, &pipeline, "ALTER TABLE items CHANGE n count int, RENAME TO goods");
        let earlier = pipeline.events().len();
        events_from(&db, &pipeline, "INSERT INTO goods VALUES (1, 2, 'x')");
        assert_eq!(
            outline(&pipeline.events()[earlier..]),
            [
                json!(["schema", "goods", ["id", "count", "note"], null, null]),
                json!(["insert", "goods", {"id": 1, "count": 2, "note": "x"}]),
            ]
        );
    });
}

#[test]
fn a_table_has_the_same_columns_from_its_statement_as_from_the_catalog() {
    on(Kind::MYSQL_FAMILY, |kind| {
        let db = shop(kind, 0);
        let streamed = caught_up(&db);
        let events = events_from(
            &db,
            &streamed,
            "DROP TABLE items; CREATE TABLE t (id serial, a bool, b numeric(5), c char, d enum('x', 'y') NOT NULL,
                                               e datetime(3), f integer(4) unsigned, g real, h blob(70000), i json);
             INSERT INTO t (d) VALUES ('x')",
        );
        let fresh = Pipeline::new(&db);
        fresh.catch_up();
        let fields = ["columns", "primary_key"];
        assert_eq!(pick(&events[1..2], &fields), pick(&fresh.events()[..1], &fields));
    });
}
