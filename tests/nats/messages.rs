//! What the stream is given, and what it refuses.

use serde_json::{Value, json};

use super::kit::{Message, Nats};
use crate::kit::use_example;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Tables, ids, parse_lines};

#[test]
fn the_example_publishes_each_change_under_its_id_and_odd_names_stay_one_token() {
    let (db, nats) = (shop(1), Nats::with(""));
    db.sql(r#"CREATE TABLE "a.b *>é" (id text PRIMARY KEY)"#);
    let mut pipeline = Pipeline::new(&db);
    use_example(&pipeline, "postgres-to-nats");
    pipeline.env("DATABASE_URL", &db.url()).env("NATS_URL", &format!("nats://{}", nats.place()));
    pipeline.command(&["check"]).succeeds();
    pipeline.catch_up();
    db.sql(r#"UPDATE items SET id = 2; INSERT INTO "a.b *>é" VALUES (E'\r\nNats-Msg-Id: x'); TRUNCATE items"#);
    pipeline.catch_up();

    let messages = nats.messages("shop");
    for message in &messages {
        assert_eq!(json!(message.headers.get("Nats-Msg-Id")), message.json()["id"]);
    }
    let outline = |message: &Message| {
        let key = message.headers.get("Tailrace-Key").map(|key| serde_json::from_str::<Value>(key).unwrap());
        json!([message.subject, message.json()["op"], key])
    };
    assert_eq!(
        Value::from_iter(messages.iter().map(outline).filter(|outline| outline[1] != "schema")),
        json!([
            ["shop.public.items", "read", {"id": 1}],
            ["shop.public.items", "update", {"id": 1}],
            ["shop.public.a%2Eb%20%2A%3Eé", "insert", {"id": "\r\nNats-Msg-Id: x"}],
            ["shop.public.items", "truncate", null],
        ])
    );
    Tables::replay(&nats.lines("shop")).assert_same_as(&db.tables(), "the stream");
}

#[test]
fn two_sinks_share_a_stream_that_exists_and_both_halves_of_a_key_change_arrive() {
    let (db, nats) = (shop(1), Nats::with(""));
    nats.define("CREATE", json!({"name": "all", "subjects": ["cdc.>"]}));
    let sink = |name: &str, subject: &str| {
        nats.sink(&format!("name = '{name}'\nconfig.stream = 'all'\nconfig.subject = '{subject}'\n"))
            + "config.format = 'debezium'\n"
    };
    let mut pipeline = Pipeline::new(&db);
    let sinks = |subject: &str| sink("a", "cdc.a.{table}") + "config.pipelining = false\n" + &sink("b", subject);
    pipeline.sinks(&sinks("{table}")).try_catch_up().fails(2, &["subject", "must begin with"]);
    pipeline.sinks(&sinks("cdc.b.{table}")).catch_up();
    db.sql("UPDATE items SET id = 2");
    pipeline.catch_up();

    let messages = nats.messages("all");
    let outline = |message: &Message| {
        let headers = ["Tailrace-Key", "__debezium.newkey", "__debezium.oldkey"].map(|name| message.headers.get(name));
        json!([message.json()["op"], headers])
    };
    let (old, new) = (r#"{"id":1}"#, r#"{"id":2}"#);
    for subject in ["cdc.a.items", "cdc.b.items"] {
        assert_eq!(
            Value::from_iter(messages.iter().filter(|message| message.subject == subject).map(outline)),
            json!([["r", [old, null, null]], ["d", [old, new, null]], ["c", [new, null, old]]])
        );
    }

    let chained = messages.iter().filter(|message| message.headers.contains_key("Nats-Expected-Last-Msg-Id"));
    assert!(chained.map(|message| &message.subject).all(|subject| subject == "cdc.b.items"));

    insert(&db, 3..=3);
    pipeline.sinks(&sinks("other.{table}")).try_catch_up().fails(1, &["does not take the subject other.items"]);
}

#[test]
fn a_row_that_is_too_large_stops_the_run_or_becomes_a_dead_letter() {
    let (db, nats) = (shop(0), Nats::with("max_payload: 8192"));
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&nats.sink("")).catch_up();
    let insert_around = |id: i64, size: usize| {
        insert(&db, id - 1..=id - 1);
        db.sql(&format!("INSERT INTO items VALUES ({id}, 0, repeat('x', {size})), ({id} + 1, 0, 'fits')"));
    };
    insert_around(2, 9000);
    pipeline.try_catch_up().fails(1, &["rejected the insert of public.items", "max_payload"]).never_shows(&["xxxx"]);
    assert_eq!(ids(&parse_lines(&nats.lines("shop")), "insert"), [1]);
    pipeline.sinks(&nats.sink("on-error = 'dead-letter'")).catch_up();

    nats.define("UPDATE", json!({"name": "shop", "subjects": ["shop.*.*"], "max_msg_size": 2000}));
    insert_around(5, 3000);
    pipeline.catch_up();
    assert_eq!(ids(&parse_lines(&nats.lines("shop")), "insert"), [1, 3, 4, 6]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    assert_eq!(
        Value::from_iter(letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]]))),
        json!([
            [2, "its message is larger than the server's max_payload of 8192 bytes"],
            [5, "its message is larger than the stream's max_msg_size of 2000 bytes"],
        ])
    );
}
