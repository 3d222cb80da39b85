//! What the log leaves out of a row is filled in where it is known, and named in `omitted` where it is not.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, caught_up, events_from, on, pick, shop};
use crate::support::{Kind, Pipeline, Server};

const MINIMAL: &str = "SET binlog_row_image = MINIMAL;";
const PARTIAL: &str = "SET binlog_row_value_options = PARTIAL_JSON;";

fn images(events: &[Value]) -> Vec<Value> {
    pick(events, &["before", "after", "omitted"])
}

/// The padding makes a change shorter than the document, or else the server would log that whole.
fn documents(kind: Kind) -> Server {
    let db = Server::shared(kind);
    db.sql(
        r#"CREATE TABLE t (id int PRIMARY KEY, doc json, other json);
           INSERT INTO t VALUES (1, JSON_OBJECT('pad', repeat('x', 500), 'n', 1, 'a "b".c', 'odd',
                                                'list', JSON_ARRAY(1, 2, JSON_OBJECT('deep', true))), '[1]')"#,
    );
    db
}

#[test]
fn a_minimal_update_omits_what_neither_image_holds() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 1);
        let statements = format!("{MINIMAL} UPDATE items SET n = NULL; UPDATE items SET id = 2; DELETE FROM items");
        assert_eq!(
            images(&events_from(&db, &caught_up(&db), &statements)),
            [
                json!([{"id": 1}, {"id": 1, "n": null}, ["note"]]),
                json!([{"id": 1}, {"id": 2}, ["n", "note"]]),
                json!([{"id": 2}, null, null]),
            ]
        );
    });
}

#[test]
fn a_minimal_update_without_a_key_is_filled_in_from_before() {
    on(FLAVOURS, |kind| {
        let db = Server::shared(kind);
        db.sql("CREATE TABLE visits (page int, n int); INSERT INTO visits VALUES (1, 2)");
        let events = events_from(&db, &caught_up(&db), &format!("{MINIMAL} UPDATE visits SET n = 3"));
        assert_eq!(images(&events), [json!([{"page": 1, "n": 2}, {"page": 1, "n": 3}, null])]);
    });
}

#[test]
fn a_minimal_insert_gets_the_constant_defaults_of_its_time() {
    const COLUMNS: &str = "id int PRIMARY KEY, n int DEFAULT -7, nothing int, label varchar(9) DEFAULT 'it''s',
        price decimal(5, 2) DEFAULT 1.5, state enum('a', 'b') DEFAULT 'b', flags bit(4) DEFAULT b'101',
        raw binary(2) DEFAULT 'a', day date DEFAULT '2026-3-4', at datetime(3) DEFAULT '2026-03-04 05:06:07.12'";
    let row = |id: i64, n: i64| {
        json!([{
            "id": id, "n": n, "nothing": null, "label": "it's", "price": "1.50", "state": "b", "flags": "0101",
            "raw": "YQA=", "day": "2026-03-04", "at": "2026-03-04T05:06:07.12",
        }, null])
    };
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = Server::shared(kind);
        db.sql(&format!("CREATE TABLE found ({COLUMNS})"));
        let statements = format!(
            "{MINIMAL} CREATE TABLE made ({COLUMNS});
             INSERT INTO found (id) VALUES (1); INSERT INTO made (id) VALUES (2);
             ALTER TABLE found ALTER n SET DEFAULT 8; INSERT INTO found (id) VALUES (3)"
        );
        let mut events = events_from(&db, &caught_up(&db), &statements);
        events.retain(|event| event["op"] != "schema");
        assert_eq!(pick(&events, &["after", "omitted"]), [row(1, -7), row(2, -7), row(3, 8)]);
    });
}

#[test]
fn a_partial_json_update_is_applied_to_a_full_before_image() {
    on([Kind::Mysql(80), MYSQL], |kind| {
        let db = documents(kind);
        let pipeline = caught_up(&db);
        for change in [
            "JSON_SET(doc, '$.n', 2)",
            r#"JSON_REPLACE(doc, '$."a \\"b\\".c"', 'é', '$.list[2].deep', false)"#,
            "JSON_REMOVE(doc, '$.list[0]', '$.n')",
            "JSON_SET(doc, '$.added', JSON_ARRAY(1.5, NULL), '$.list[9]', 'end', '$.list[last]', 'last')",
        ] {
            let events = events_from(&db, &pipeline, &format!("{PARTIAL} UPDATE t SET doc = {change}"));
            let doc: Value = serde_json::from_str(&db.sql("SELECT doc FROM t")).unwrap();
            assert_eq!(pick(&events, &["after", "omitted"]), [json!([{"id": 1, "doc": doc, "other": [1]}, null])]);
        }
    });
}

#[test]
fn a_partial_json_update_without_its_base_is_omitted() {
    let db = documents(MYSQL);
    let statements = format!("{MINIMAL} {PARTIAL} UPDATE t SET doc = JSON_SET(doc, '$.n', 2), other = '[2]'");
    let events = events_from(&db, &caught_up(&db), &statements);
    assert_eq!(images(&events), [json!([{"id": 1}, {"id": 1, "other": [2]}, ["doc"]])]);
}

#[test]
fn reselect_fills_in_a_partial_json_update() {
    let db = documents(MYSQL);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("reselect", "true").catch_up();
    let events =
        events_from(&db, &pipeline, &format!("{MINIMAL} {PARTIAL} UPDATE t SET doc = JSON_SET(doc, '$.n', 2)"));
    assert_eq!(pick(&events, &["op", "omitted"]), [json!(["update", null])]);
    pipeline.assert_replays(&db);
}

#[test]
fn reselect_fills_in_only_omitted_columns_and_only_of_rows_that_are_still_there() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 2);
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("reselect", "true").catch_up();
        let statements =
            format!("{MINIMAL} UPDATE items SET n = 1; DELETE FROM items WHERE id = 2; UPDATE items SET n = 2");
        assert_eq!(
            pick(&events_from(&db, &pipeline, &statements), &["after", "omitted"]),
            [
                json!([{"id": 1, "n": 1, "note": "item 1"}, null]),
                json!([{"id": 2, "n": 1}, ["note"]]),
                json!([null, null]),
                json!([{"id": 1, "n": 2, "note": "item 1"}, null]),
            ]
        );
    });
}

#[test]
fn a_minimal_insert_gets_a_default_as_it_is_stored_and_not_as_it_is_written() {
    const COLUMNS: &str = "id int PRIMARY KEY, ratio float DEFAULT 100.0001, firm float NOT NULL DEFAULT 100.0001,
        span time DEFAULT '-00:00:00'";
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = Server::shared(kind);
        db.sql(&format!(
            "SET time_zone = '+02:00'; CREATE TABLE found ({COLUMNS}, at timestamp NULL DEFAULT '2026-03-04 05:06:07');
             INSERT INTO found (id) VALUES (0)"
        ));
        let statements = format!(
            "{MINIMAL} CREATE TABLE made ({COLUMNS}); INSERT INTO found (id) VALUES (1);
             INSERT INTO made (id) VALUES (2)"
        );
        let mut events = events_from(&db, &caught_up(&db), &statements);
        events.retain(|event| event["op"] != "schema");
        let at = "2026-03-04T03:06:07Z";
        assert_eq!(
            pick(&events, &["after", "omitted"]),
            [
                json!([{"id": 1, "ratio": 100.0001, "firm": 100.0001, "span": "00:00:00", "at": at}, null]),
                json!([{"id": 2, "ratio": 100.0001, "firm": 100.0001, "span": "00:00:00"}, null]),
            ]
        );
    });
}

#[test]
fn a_year_of_two_digits_is_whole_or_omitted() {
    let db = Server::shared(Kind::Mariadb);
    // The catalog shows this default as 50, like that of 2050.
    db.sql("CREATE TABLE t (id int PRIMARY KEY, y year(2) DEFAULT 1950); INSERT INTO t VALUES (1, 2026), (2, 1950)");
    let pipeline = caught_up(&db);
    assert_eq!(pipeline.rows(), [(1, 2026), (2, 1950)].map(|(id, y)| json!(["read", "t", {"id": id, "y": y}])));
    let statements = format!("INSERT INTO t VALUES (3, 1950); {MINIMAL} INSERT INTO t (id) VALUES (4)");
    assert_eq!(
        pick(&events_from(&db, &pipeline, &statements), &["after", "omitted"]),
        [json!([{"id": 3, "y": 1950}, null]), json!([{"id": 4}, ["y"]])]
    );
}

#[test]
fn a_minimal_insert_gets_a_default_that_was_set_as_its_column_was_added() {
    let db = shop(Kind::Mariadb, 0);
    let pipeline = caught_up(&db);
    db.sql(&format!("ALTER TABLE items ADD c int, ALTER c SET DEFAULT 5; {MINIMAL} INSERT INTO items (id) VALUES (1)"));
    pipeline.catch_up().logs(&["`c` was added with a value"]).never_shows(&["differs from the catalog"]);
    assert_eq!(pipeline.rows(), [json!(["insert", "items", {"id": 1, "n": null, "note": null, "c": 5}])]);
}
