//! The `stream` mode, and what it shares with the other.

use serde_json::{Value, json};

use super::kit::Redis;
use crate::kit::use_example;
use crate::mysql::kit::{self as mysql, MYSQL};
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Tables, ids, parse_lines};

#[test]
fn the_example_keeps_a_cache_and_adds_each_change_with_its_id_and_key() {
    let (db, redis) = (mysql::shop(MYSQL, 2), Redis::with(&[]));
    let mut pipeline = Pipeline::new(&db);
    use_example(&pipeline, "mysql-to-redis");
    pipeline.env("DATABASE_URL", &db.url()).env("REDIS_URL", &redis.url()).command(&["check"]).succeeds();
    pipeline.catch_up();
    db.sql("DELETE FROM items WHERE id = 1; SET binlog_row_image = MINIMAL; UPDATE items SET id = 3, n = 7");
    pipeline.catch_up();

    assert_eq!(redis.hashes("cache:*"), json!({"cache:items:3": {"id": "3", "n": "7", "note": "item 2"}}));
    let lines = redis.lines("changes:items");
    Tables::replay_in(db.schema(), &lines).assert_same_as(&db.tables(), "the stream");
    for (entry, event) in redis.entries("changes:items").iter().zip(parse_lines(&lines)) {
        let key = if event["key"].is_null() { String::new() } else { event["key"].to_string() };
        assert_eq!(json!([entry["id"], entry["key"]]), json!([event["id"].as_str().unwrap_or_default(), key]));
    }
}

#[test]
fn a_stream_keeps_its_last_entries_in_the_chosen_format_and_never_replaces_another_key() {
    const STREAM: &str = "shop.public.my%20items";
    let (db, redis) = (shop(3), Redis::with(&[]));
    db.sql(r#"ALTER TABLE items RENAME TO "my items""#);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&redis.sink("cache", "config.max-length = 2")).try_catch_up().fails(2, &["applies only with"]);

    redis.call(&["SET", STREAM, "theirs"]);
    pipeline.sinks(&redis.sink("stream", "config.max-length = 2\nconfig.format = 'debezium'"));
    pipeline.try_catch_up().fails(1, &[STREAM, "is not a stream"]);
    assert_eq!(redis.call(&["GETDEL", STREAM]), "theirs");
    pipeline.catch_up();
    db.sql(r#"UPDATE "my items" SET id = 4 WHERE id = 3"#);
    pipeline.catch_up();

    let outline = |entry: &Value| {
        let value: Value = serde_json::from_str(entry["value"].as_str().unwrap()).unwrap();
        json!([value["op"], entry["key"], entry["__debezium.newkey"], entry["__debezium.oldkey"]])
    };
    let (old, new) = (r#"{"id":3}"#, r#"{"id":4}"#);
    assert_eq!(
        Value::from_iter(redis.entries(STREAM).iter().map(outline)),
        json!([["d", old, new, null], ["c", new, null, old]])
    );
}

#[test]
fn a_value_that_is_too_large_stops_the_run_or_becomes_a_dead_letter_in_both_modes() {
    let (db, redis) = (shop(0), Redis::with(&["--proto-max-bulk-len", "1mb"]));
    let sinks = |rest: &str| redis.sink("stream", rest) + &redis.sink("cache", rest);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sinks("")).catch_up();
    insert(&db, 1..=1);
    db.sql("INSERT INTO items VALUES (2, 0, repeat('x', 1100000)), (3, 0, 'item 3')");
    let words = ["rejected the insert of public.items", "proto-max-bulk-len"];
    pipeline.try_catch_up().fails(1, &words).never_shows(&["xxxx"]);

    pipeline.sinks(&sinks("on-error = 'dead-letter'")).catch_up();
    assert_eq!(ids(&parse_lines(&redis.lines("shop.public.items")), "insert"), [1, 3]);
    assert_eq!(
        redis.hashes("shop.public.items:*"),
        json!({
            "shop.public.items:1": {"id": "1", "n": "0", "note": "item 1"},
            "shop.public.items:3": {"id": "3", "n": "0", "note": "item 3"},
        })
    );
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let reason = "it has a value larger than the server's proto-max-bulk-len of 1048576 bytes";
    assert_eq!(
        Value::from_iter(letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]]))),
        json!([[2, reason], [2, reason]])
    );
}
