//! Events are UTF-8, whatever the database's encoding.

use serde_json::json;

use crate::support::{Pipeline, Server};

#[test]
fn latin1_names_and_values_become_utf8() {
    let mut db = Server::start();
    db.switch_to_new_database("western", "ENCODING 'LATIN1'");
    db.sql("CREATE TABLE größen (clé text PRIMARY KEY); INSERT INTO größen VALUES ('à'), ('é'), ('ÿ')");
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['public.größen']").source("snapshot", "{ chunk-rows = 1 }").catch_up();
    db.sql("UPDATE größen SET clé = 'ñ' WHERE clé = 'é'");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn invalid_bytes_in_sql_ascii_are_replaced_with_a_warning() {
    let mut db = Server::start();
    db.switch_to_new_database("bytes", "ENCODING 'SQL_ASCII'");
    db.sql(r"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, E'é \xff.')");
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up().logs(&["public.t", "U+FFFD"]);
    db.sql(r"INSERT INTO t VALUES (2, E'\xc3( €')");
    pipeline.catch_up();
    assert_eq!(
        pipeline.rows(),
        [json!(["read", "t", {"id": 1, "v": "é \u{fffd}."}]), json!(["insert", "t", {"id": 2, "v": "\u{fffd}( €"}])]
    );
}

#[test]
fn an_undefined_byte_can_be_in_a_range_bound_and_in_a_reselected_value() {
    let mut db = Server::start();
    db.switch_to_new_database("legacy", "ENCODING 'WIN1252'");
    db.sql("CREATE TABLE t (id text PRIMARY KEY, n int, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL");
    db.sql(r"INSERT INTO t VALUES (E'a\x81', 0, repeat(E'\x81', 9000)), ('bé', 0, NULL)");
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("snapshot", "{ workers = 1, chunk-rows = 1 }").source("reselect", "true").catch_up();
    db.sql("UPDATE t SET n = 1 WHERE big IS NOT NULL");
    pipeline.catch_up();
    let odd = |op: &str, n: i64| json!([op, "t", {"id": "a\u{fffd}", "n": n, "big": "\u{fffd}".repeat(9000)}]);
    assert_eq!(
        pipeline.rows(),
        [odd("read", 0), json!(["read", "t", {"id": "bé", "n": 0, "big": null}]), odd("update", 1)]
    );
}

#[test]
fn a_byte_that_a_single_byte_character_set_lacks_does_not_stop_the_run() {
    let mut db = Server::start();
    db.switch_to_new_database("legacy", "ENCODING 'WIN1252'");
    db.sql(
        r#"CREATE TABLE "café" (id int PRIMARY KEY, "prix €" text[]); INSERT INTO "café" VALUES (1, ARRAY[E'é€\x81'])"#,
    );
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up().logs(&["U+FFFD"]);
    db.sql(r#"UPDATE "café" SET id = 2"#);
    pipeline.catch_up().logs(&["U+FFFD"]);
    let row = |op: &str, id: i64| json!([op, "café", {"id": id, "prix €": ["é€\u{fffd}"]}]);
    assert_eq!(pipeline.rows(), [row("read", 1), row("update", 2)]);
}
