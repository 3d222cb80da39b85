//! The `cache` mode.

use serde_json::json;

use super::kit::Redis;
use crate::support::workload::shop;
use crate::support::{Pipeline, Server};

#[test]
fn hashes_follow_key_changes_omitted_values_and_changes_of_shape() {
    let (db, redis) = (shop(4), Redis::with(&[]));
    db.sql("ALTER TABLE items ALTER note SET STORAGE EXTERNAL; UPDATE items SET note = repeat('x', 3000) WHERE id < 3");
    let (mut pipeline, large) = (Pipeline::new(&db), "x".repeat(3000));
    pipeline.sinks(&redis.sink("cache", "config.key = 'row:{table}'")).catch_up();
    db.sql(
        "UPDATE items SET n = NULL WHERE id = 1;
         UPDATE items SET id = 12, n = 5 WHERE id = 2;
         UPDATE items SET id = 13, note = NULL WHERE id = 3;
         DELETE FROM items WHERE id = 4;
         INSERT INTO items VALUES (5, NULL, '')",
    );
    pipeline.catch_up();
    assert_eq!(
        redis.hashes("row:*"),
        json!({
            "row:items:1": {"id": "1", "note": large},
            "row:items:12": {"id": "12", "n": "5", "note": large},
            "row:items:13": {"id": "13", "n": "0"},
            "row:items:5": {"id": "5", "note": ""},
        })
    );

    db.sql(
        "ALTER TABLE items DROP note; ALTER TABLE items RENAME n TO stock; DELETE FROM items WHERE id < 10;
         ALTER TABLE items RENAME TO goods; UPDATE goods SET stock = 1 WHERE id = 13",
    );
    pipeline.catch_up();
    assert_eq!(
        redis.hashes("row:*"),
        json!({"row:goods:12": {"id": "12", "stock": "5"}, "row:goods:13": {"id": "13", "stock": "1"}})
    );
}

#[test]
fn odd_names_and_keys_stay_apart_and_a_truncate_takes_only_its_own_table() {
    let (db, redis) = (Server::start(), Redis::with(&[]));
    db.sql(
        r#"CREATE TABLE t (a text, b text, PRIMARY KEY (a, b)); INSERT INTO t VALUES ('x:y', 'z'), ('x', 'y:z');
           CREATE TABLE "t:x" ("k ü" text PRIMARY KEY); INSERT INTO "t:x" VALUES ('5%');
           CREATE TABLE "*" (id int PRIMARY KEY); INSERT INTO "*" VALUES (1)"#,
    );
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&redis.sink("cache", "")).catch_up();
    db.sql(r#"TRUNCATE "*"; INSERT INTO "*" VALUES (2)"#);
    pipeline.catch_up();
    assert_eq!(
        redis.hashes("shop.*"),
        json!({
            "shop.public.t:x%3Ay:z": {"a": "x:y", "b": "z"},
            "shop.public.t:x:y%3Az": {"a": "x", "b": "y:z"},
            "shop.public.t%3Ax:5%25": {"k ü": "5%"},
            "shop.public.%2A:2": {"id": "2"},
        })
    );

    db.sql("TRUNCATE t");
    pipeline.catch_up();
    assert_eq!(
        redis.hashes("shop.*"),
        json!({"shop.public.t%3Ax:5%25": {"k ü": "5%"}, "shop.public.%2A:2": {"id": "2"}})
    );
}

#[test]
fn a_table_without_a_key_stops_the_run() {
    let (db, redis) = (Server::start(), Redis::with(&[]));
    db.sql("CREATE TABLE visits (page int); ALTER TABLE visits REPLICA IDENTITY FULL; INSERT INTO visits VALUES (1)");
    Pipeline::new(&db).sinks(&redis.sink("cache", "")).try_catch_up().fails(1, &["public.visits has no key"]);
    assert_eq!(redis.hashes("shop.*"), json!({}));
}
