//! Messages that can't be read or are gone, configs that can't work, and commands that are the reader's.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use super::kit::{Relay, TOPIC};
use crate::copies::kit::sink;
use crate::support::parse_lines;
use crate::support::workload::{insert, shop};

fn intrude(relay: &Relay, value: &[u8], stamp: Option<&str>) {
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", relay.cluster.brokers()).create().unwrap();
    let headers = OwnedHeaders::new().insert(Header { key: "tailrace.stamp", value: stamp });
    producer.send(BaseRecord::<(), _>::to(TOPIC).partition(0).payload(value).headers(headers)).unwrap();
    producer.flush(Duration::from_secs(60)).unwrap();
}

#[test]
fn an_unreadable_message_stops_the_worker_or_becomes_a_dead_letter() {
    let db = shop(2);
    let relay = Relay::new(&db, 1);
    relay.reader.catch_up();
    let at = relay.ends()[0];
    intrude(&relay, b"private words", None);
    intrude(&relay, b"private words", Some("fffffffffff-1-1"));
    intrude(&relay, b"", Some("1-1-1"));
    insert(&db, 3..=3);
    relay.reader.catch_up();

    let mut worker = relay.worker(&db);
    let words = [&format!("offset {at} of shop-0"), "`for-workers`", "on-error = \"dead-letter\""];
    worker.try_catch_up().fails(1, &words).never_shows(&["private"]);
    assert_eq!((worker.ids("read"), worker.ids("insert")), (vec![1, 2], vec![]));
    assert!(relay.offsets()[0] <= at);

    worker.source("on-error", "'dead-letter'").catch_up().never_shows(&["private"]);
    assert_eq!((worker.ids("read"), worker.ids("insert")), (vec![1, 2], vec![3]));
    let letters = parse_lines(&worker.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    for ((letter, offset), reason) in
        letters.iter().zip(at..).zip(["no `tailrace.stamp`", "damaged", "an older reader"])
    {
        assert_eq!((&letter["id"], &letter["role"]), (&json!(format!("shop-0@{offset}")), &json!("source")));
        assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
    }
    assert_eq!(letters[0]["event"]["after"], json!({"key": "", "value": "cHJpdmF0ZSB3b3Jkcw=="}));
    worker.command(&["dead-letters", "drop"]).succeeds().prints(&["dropped 3 dead letters"]);
}

#[test]
fn the_messages_of_a_second_sink_in_the_topic_are_not_taken_for_repeats() {
    let db = shop(1);
    let mut relay = Relay::new(&db, 1);
    let config = format!("{{ brokers = '{}', topic = '{TOPIC}', for-workers = true }}", relay.cluster.brokers());
    relay.reader_also_has(&format!("[[sink]]\nname = 'second'\nplugin = 'kafka'\nconfig = {config}"));
    let mut reader = relay.reader.start_streaming();
    let end = relay.ends()[0];
    insert(&db, 2..=2);
    reader.wait_until("both sinks have sent the row", |_| relay.ends()[0] >= end + 2);
    reader.stop();
    relay.worker(&db).try_catch_up().fails(1, &["a second `kafka` sink", "its own `topic`"]);
}

/// The mock keeps 5 MiB of a partition.
#[test]
fn messages_that_retention_has_removed_are_never_skipped_in_silence() {
    let db = shop(1);
    let relay = Relay::new(&db, 1);
    relay.reader.catch_up();
    let (behind, mut new) = (relay.worker(&db), relay.worker(&db));
    behind.catch_up();
    db.sql("INSERT INTO items SELECT id, 0, repeat('x', 900000) FROM generate_series(2, 9) id");
    relay.reader.catch_up();
    behind.try_catch_up().fails(1, &["shop-0, which the topic no longer has", "--reset-offsets", "--replace"]);
    new.name("late").try_catch_up().fails(2, &["shop-0 no longer has its first", "start = \"earliest\""]);
    new.source("start", "'earliest'").catch_up();
    assert_eq!(new.ids("insert").last(), Some(&9));
    new.source("start", "'initial'").command(&["check"]).succeeds();
}

#[test]
fn what_makes_no_sense_for_a_worker_is_refused_with_what_to_do() {
    let db = shop(1);
    let mut relay = Relay::new(&db, 1);
    relay.worker(&db).command(&["check"]).fails(1, &["`shop.tables`", "has no table yet", "for-workers = true"]);
    relay.reader.catch_up();
    let url = format!("kafka://{}/{TOPIC}", relay.cluster.brokers());
    for (command, words) in [
        (&["offsets", "skip-to", "latest"][..], "its group's"),
        (&["offsets", "reset", "--to", "initial"], "its group's"),
        (&["state", "restore", "backup"], "its group's"),
        (&["snapshot", "start", "public.items"], "Ask the reader"),
        (&["snapshot", "stop"], "Ask the reader"),
        (&["dead-letters", "replay"], "on the reader"),
        (&["verify"], "no database"),
        (&["tail", &url], "a database's URL"),
        (&["init", &url, "-c", "new.toml"], "must begin with postgres://"),
    ] {
        relay.worker(&db).command(command).fails(2, &[words]);
    }
    let at = |rest: &str| format!("'{}'", url.replace("//", "//shop:hunter2@") + rest);
    for (key, value, words) in [
        ("tables", "['public.*']".into(), "the reader's config"),
        ("reselect", "true".into(), "the reader's config"),
        ("start", "'latest'".into(), "`initial` or `earliest`"),
        ("url", format!("'{url},other'"), "the one topic"),
        ("url", "'kafka:///shop'".into(), "each broker"),
        ("url", at(""), "needs `?sasl=`"),
        ("url", at("?sasl=gssapi"), "scram-sha-512"),
        ("url", at("?sasl=plain&ssl=true"), "unknown parameter `ssl`"),
        ("url", at("?sasl=plain&tls-cert=a.pem"), "`tls-key`"),
        ("url", at("?sasl=plain&session-timeout=9"), "from 1s to 5m"),
    ] {
        relay.worker(&db).source(key, &value).try_catch_up().fails(2, &[words]).never_shows(&["hunter2"]);
    }
    let merge =
        "[[transform]]\nplugin = 'route'\nconfig.rules = [{ from = '*.items', to = 'all.items', merge = true }]";
    relay.worker(&db).transforms(merge).try_catch_up().fails(2, &["keeps state", "put it in the reader"]);
    relay.worker_with(&db, &sink(&db, "")).try_catch_up().fails(2, &["names the source itself"]);

    let kafka = format!(
        "[[sink]]\nplugin = 'kafka'\nconfig.brokers = '{}'\nconfig.for-workers = true",
        relay.cluster.brokers()
    );
    relay.worker_with(&db, &kafka).try_catch_up().fails(2, &["a topic can have only one reader"]);
    for (rest, words) in [("config.format = 'maxwell'", "can't be chosen"), ("config.topic = '{table}'", "one topic")] {
        relay.reader.sinks(&format!("{kafka}\n{rest}")).try_catch_up().fails(2, &[words]);
    }
    relay.reader.source("on-error", "'stop'").try_catch_up().fails(2, &["is for a worker"]);
}
