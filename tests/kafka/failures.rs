//! Crashes, outages, and what a broker refuses.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr as Code};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::front::{Front, Rules};
use super::{ITEMS, events, sink, sorted_ids};
use crate::support::workload::{Workload, fill, insert, shop};
use crate::support::{Pipeline, Run, Tables, ids, parse_lines};

fn await_retry(run: &mut Run, pipeline: &Pipeline) {
    run.wait_until("the sink retries", |_| !pipeline.status()["sinks"][0]["retrying"].is_null());
}

#[test]
fn after_kills_the_last_message_of_each_key_is_its_row() {
    let (db, cluster) = (shop(200), Cluster::start(1));
    let mut pipeline = Pipeline::new(&db);
    let front = Front::before(&cluster, Rules::default());
    pipeline.sinks(&sink(&front.address(1), "config.tombstones = true"));
    let churn = Workload::Keyed.churn(&db, 200, 1);
    for _ in 0..3 {
        let before = cluster.read(ITEMS).len();
        let mut run = pipeline.start();
        run.wait_until("more has arrived", |_| cluster.read(ITEMS).len() > before + 50);
        run.kill();
    }
    drop(churn);

    // Once more, with messages that only the producer has.
    pipeline.catch_up();
    let mut run = pipeline.start_streaming();
    front.set_down(true);
    insert(&db, 201..=210);
    await_retry(&mut run, &pipeline);
    run.kill();
    front.set_down(false);
    pipeline.catch_up();

    let rows = cluster.read(ITEMS).into_iter().filter(|record| record.field("op") != "schema");
    let compacted = BTreeMap::from_iter(rows.map(|record| (record.key, record.value)));
    let rows = Value::from_iter(compacted.into_values().flatten().map(|event| event["after"].clone()));
    Tables::parse(&json!({"items": rows}).to_string()).assert_same_as(&db.tables(), "the topic");
}

#[test]
fn an_outage_and_new_leaders_lose_nothing_and_keep_each_keys_order() {
    let (db, cluster) = (shop(8), Cluster::start(3));
    cluster.mock().create_topic(ITEMS, 3, 3).unwrap();
    let mut pipeline = Pipeline::new(&db);
    let front = Front::before(&cluster, Rules::default());
    pipeline.sinks(&sink(&front.address(1), "allow.net = ['127.0.0.1:*']")).catch_up();
    // The mock stores a batch again that an idempotent producer repeats, so a repeat is told by its id.
    let histories = || {
        let (mut seen, mut histories) = (BTreeSet::new(), vec![Vec::new(); 8]);
        for event in events(&cluster.read(ITEMS)) {
            if event["op"] == "update" && seen.insert(event["id"].to_string()) {
                let [id, n] = ["id", "n"].map(|column| event["after"][column].as_i64().unwrap());
                histories[id as usize - 1].push(n);
            }
        }
        histories
    };
    let update = || drop(db.sql("UPDATE items SET n = n + 1"));
    let mut run = pipeline.start_streaming();
    update();
    run.wait_until("the first updates have arrived", |_| histories() == vec![vec![1_i64]; 8]);

    front.set_down(true);
    update();
    await_retry(&mut run, &pipeline);
    update();
    (0..3).for_each(|partition| cluster.mock().partition_leader(ITEMS, partition, Some(2)).unwrap());
    cluster.mock().request_errors(RDKafkaApiKey::Produce, &[Code::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 2]);
    front.set_down(false);
    update();
    run.wait_until("the last updates have arrived", |_| histories().iter().all(|history| history.contains(&4)));
    run.stop();
    assert_eq!(histories(), vec![vec![1_i64, 2, 3, 4]; 8]);
}

#[test]
fn rows_too_large_for_the_topic_or_the_sink_become_dead_letters_and_the_rest_arrive_once_and_in_order() {
    let (db, cluster) = (shop(0), Cluster::start(1));
    cluster.create(ITEMS, 1);
    let front = Front::before(&cluster, Rules { largest_batch: Some(5_000), ..Rules::default() });
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink(&front.address(1), "config.max-message-bytes = 20000\non-error = 'dead-letter'")).catch_up();
    fill(&db, "items", 1..=10, |id| match id {
        4 => "4, 0, repeat('private ', 1000)".into(),
        8 => "8, 0, repeat('private ', 4000)".into(),
        _ => format!("{id}, 0, 'small'"),
    });
    pipeline.catch_up().never_shows(&["private"]);

    assert_eq!(ids(&events(&cluster.read(ITEMS)), "insert"), [1, 2, 3, 5, 6, 7, 9, 10]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let letters = letters.iter().map(|letter| {
        let (_, reason) = letter["reason"].as_str().unwrap().split_once("is refused: ").unwrap();
        json!([letter["event"]["key"]["id"], reason])
    });
    let reason = "it is too large for `max-message-bytes`, or for the topic's `max.message.bytes`";
    assert_eq!(Value::from_iter(letters), json!([[4, reason], [8, reason]]));
}

#[test]
fn a_refused_truncate_names_the_key_that_leaves_it_out() {
    let (db, cluster) = (shop(1), Cluster::start(1));
    cluster.create(ITEMS, 1);
    let debezium = sink(&cluster.brokers(), "config.format = 'debezium'");
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&debezium).catch_up();
    db.sql("TRUNCATE items");
    // As a compacted topic answers.
    cluster.mock().request_errors(RDKafkaApiKey::Produce, &[Code::RD_KAFKA_RESP_ERR_INVALID_RECORD]);
    pipeline.try_catch_up().fails(1, &["the truncate of public.items", r#"config.skip = ["truncate"]"#]);

    insert(&db, 2..=2);
    pipeline.sinks(&(debezium + "config.skip = ['truncate']\n")).catch_up();
    assert_eq!(Value::from_iter(cluster.read(ITEMS).iter().map(|record| record.field("op"))), json!(["r", "c"]));
}

#[test]
fn a_topic_that_is_missing_forbidden_or_taken_is_named_and_nothing_is_lost() {
    let (db, cluster) = (shop(3), Cluster::start(1));
    cluster.create(ITEMS, 1);
    let mut pipeline = Pipeline::new(&db);
    cluster.mock().topic_error(ITEMS, Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    pipeline.sinks(&sink(&cluster.brokers(), "on-error = 'stop'"));
    pipeline.try_catch_up().fails(1, &["there is no topic `shop.public.items`", "create it"]);
    cluster.mock().topic_error(ITEMS, Code::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();

    cluster.mock().request_errors(RDKafkaApiKey::Produce, &[Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED]);
    pipeline.sinks(&sink(&cluster.brokers(), "")).try_catch_up().fails(1, &[ITEMS, "the user needs Write"]);
    pipeline.catch_up();
    assert_eq!(sorted_ids(&cluster.read(ITEMS), "read"), [1, 2, 3]);

    db.sql(
        r#"CREATE TABLE "a b" (id int PRIMARY KEY); INSERT INTO "a b" VALUES (1);
           CREATE TABLE a_b (id int PRIMARY KEY); INSERT INTO a_b VALUES (1)"#,
    );
    pipeline.try_catch_up().fails(1, &["would both go to the topic `shop.public.a_b`", "`route`"]);
}
