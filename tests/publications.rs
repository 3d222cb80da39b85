//! Someone else's publication can hide operations, rows and parts of a key.

use serde_json::json;

use crate::support::{Pipeline, Server};

fn published(db: &Server, definition: &str) -> Pipeline {
    db.sql(&format!("CREATE PUBLICATION theirs {definition}"));
    let mut pipeline = Pipeline::new(db);
    pipeline.source("publication", "'theirs'").catch_up();
    pipeline
}

#[test]
fn an_append_only_partitioned_table_needs_no_key() {
    let db = Server::start();
    db.sql("CREATE TABLE t (n int) PARTITION BY RANGE (n); CREATE TABLE rest PARTITION OF t DEFAULT");
    let pipeline = published(&db, "FOR TABLE t WITH (publish = 'insert', publish_via_partition_root = true)");
    db.sql("INSERT INTO t VALUES (1), (1)");
    pipeline.catch_up();
    assert_eq!(pipeline.rows(), [json!(["insert", "t", {"n": 1}]), json!(["insert", "t", {"n": 1}])]);
}

#[test]
fn a_part_of_a_key_is_no_key() {
    let db = Server::start();
    db.sql("CREATE TABLE t (a int, b int, v int, PRIMARY KEY (a, b))");
    let pipeline = published(&db, "FOR TABLE t (a, v) WITH (publish = 'insert')");
    db.sql("INSERT INTO t VALUES (1, 1, 10), (1, 2, 20)");
    pipeline.catch_up();
    let inserts = pipeline.events().into_iter().filter(|event| event["op"] == "insert");
    let shown: Vec<_> = inserts.map(|event| json!([event["key"], event["after"]])).collect();
    assert_eq!(shown, [json!([null, {"a": 1, "v": 10}]), json!([null, {"a": 1, "v": 20}])]);
}

#[test]
fn a_row_that_enters_the_filter_comes_with_its_large_values() {
    let db = Server::start();
    db.sql("CREATE TABLE t (id int PRIMARY KEY, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL");
    db.sql("INSERT INTO t VALUES (1, repeat('x', 9000))");
    let pipeline = published(&db, "FOR TABLE t WHERE (id > 10)");
    db.sql("UPDATE t SET id = 11");
    pipeline.catch_up();
    assert_eq!(pipeline.rows(), [json!(["insert", "t", {"id": 11, "big": "x".repeat(9000)}])]);
}
