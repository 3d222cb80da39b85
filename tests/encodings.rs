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
