//! What a consumer finds: topics, partitions, keys, headers and tombstones.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cluster::{Cluster, Record};
use super::front::{Front, Rules};
use super::{ITEMS, events, sink, sorted_ids};
use crate::kit::use_example;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Tables};

/// The hash by which the Java client chooses a partition.
fn murmur2(key: &str) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0_u32, |word, &byte| (word << 8) | u32::from(byte));
    let mut hash = 0x9747_b28c_u32 ^ key.len() as u32;
    for bytes in key.as_bytes().chunks(4) {
        hash = if bytes.len() == 4 {
            let mixed = word(bytes).wrapping_mul(MIX);
            hash.wrapping_mul(MIX) ^ (mixed ^ (mixed >> 24)).wrapping_mul(MIX)
        } else {
            (hash ^ word(bytes)).wrapping_mul(MIX)
        };
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    hash ^ (hash >> 15)
}

#[test]
fn each_table_has_a_topic_and_each_key_the_java_clients_partition() {
    // The Java client's results, as librdkafka's own tests have them.
    let known = ["kafka", "giberish123456789", "1234", "234", "34", ""].map(murmur2);
    assert_eq!(known, [0xd067_cf64, 0x8f55_2b0c, 0x9fc9_7b14, 0xe7c0_09ca, 0x8739_30da, 0x106e_08d9]);

    let (db, cluster) = (shop(40), Cluster::start(3));
    db.sql(r#"CREATE TABLE "page visités" (page int); ALTER TABLE "page visités" REPLICA IDENTITY FULL"#);
    cluster.create("cdc-public.items", 7);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink(&cluster.brokers(), "config.topic = 'cdc-{schema}.{table}'")).catch_up();
    db.sql(
        r#"UPDATE items SET n = 1 WHERE id = 1; UPDATE items SET id = 100 WHERE id = 1; DELETE FROM items WHERE id = 2;
           UPDATE items SET n = 2 WHERE id = 100; TRUNCATE items; INSERT INTO "page visités" VALUES (3), (1), (2)"#,
    );
    pipeline.catch_up();

    let topics = cluster.read_all();
    assert_eq!(Vec::from_iter(topics.keys().map(String::as_str)), ["cdc-public.items", "cdc-public.page_visit_s"]);
    let mut histories = BTreeMap::<String, Vec<Value>>::new();
    let partitions: Vec<_> = topics["cdc-public.items"].chunk_by(|a, b| a.partition == b.partition).collect();
    assert_eq!(partitions.len(), 7);
    for records in partitions {
        let [first, between @ .., last] = records else { panic!("{records:?}") };
        assert_eq!(json!([first.field("op"), first.key]), json!(["schema", r#"["public","items",null]"#]));
        let key = json!(["public", "items", last.field("id")]).to_string();
        assert_eq!(json!([last.field("op"), last.key]), json!(["truncate", key]));
        for row in between.iter().filter(|record| record.field("op") != "schema") {
            let key = row.key.clone().unwrap();
            assert_eq!(row.partition as u32, (murmur2(&key) & 0x7fff_ffff) % 7, "{key}");
            assert_eq!(json!(row.headers), json!({"tailrace.id": row.field("id")}));
            histories.entry(key).or_default().push(json!([row.field("op"), row.field("after")["n"]]));
        }
    }
    let history = |id: i64| match id {
        1 => json!([["read", 0], ["update", 1], ["delete", null]]),
        2 => json!([["read", 0], ["delete", null]]),
        100 => json!([["insert", 1], ["update", 2]]),
        _ => json!([["read", 0]]),
    };
    let expected = BTreeMap::from_iter((1..=40).chain([100]).map(|id| (json!({"id": id}).to_string(), history(id))));
    assert_eq!(json!(histories), json!(expected));

    let visits = topics["cdc-public.page_visit_s"].iter().filter(|record| record.field("op") != "schema");
    let visits = visits.map(|row| json!([row.partition, row.key, row.field("after")["page"]]));
    assert_eq!(Value::from_iter(visits), json!([[0, null, 3], [0, null, 1], [0, null, 2]]));
}

#[test]
fn each_format_has_its_own_keys_headers_and_tombstones() {
    let (db, cluster) = (shop(1), Cluster::start(1));
    let sinks = [
        ("debezium", "config.format = 'debezium'"),
        ("schemas", "config.format = 'debezium-schema'\nconfig.tombstones = false"),
        ("maxwell", "config.format = 'maxwell'"),
        ("native", "config.tombstones = true"),
    ];
    let sinks = sinks.map(|(name, rest)| {
        cluster.create(name, 1);
        sink(&cluster.brokers(), &format!("name = '{name}'\nconfig.topic = '{name}'\n{rest}"))
    });
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sinks.concat()).catch_up();
    db.sql("UPDATE items SET n = 1; UPDATE items SET id = 9; DELETE FROM items; TRUNCATE items");
    pipeline.catch_up();

    let topics = cluster.read_all();
    let view = |topic: &str, show: &dyn Fn(&Record) -> Value| {
        let records = topics[topic].iter().filter(|record| record.field("op") != "schema");
        Value::from_iter(records.map(show))
    };
    let (one, nine) = (r#"{"id":1}"#, r#"{"id":9}"#);
    let debezium = view("debezium", &|record| {
        let mut headers = record.headers.clone();
        assert!(headers.remove("tailrace.id").is_some(), "{record:?}");
        json!([record.key, record.field("op"), record.field("after")["n"], headers])
    });
    let expected = json!([
        [one, "r", 0, {}],
        [one, "u", 1, {}],
        [one, "d", null, {"__debezium.newkey": nine}],
        [one, null, null, {"__debezium.newkey": nine}],
        [nine, "c", 1, {"__debezium.oldkey": one}],
        [nine, "d", null, {}],
        [nine, null, null, {}],
        [null, "t", null, {}]
    ]);
    assert_eq!(debezium, expected);

    let schemas = view("schemas", &|record| {
        let key: Value = serde_json::from_str(record.key.as_deref().unwrap_or("null")).unwrap();
        json!([key["schema"]["name"], key["payload"]["id"], record.field("payload")["op"]])
    });
    let name = "shop.public.items.Key";
    assert_eq!(
        schemas,
        json!([[name, 1, "r"], [name, 1, "u"], [name, 1, "d"], [name, 9, "c"], [name, 9, "d"], [null, null, "t"]])
    );

    let [old, new] = [1, 9].map(|id| format!(r#"{{"database":"public","table":"items","pk.id":{id}}}"#));
    assert_eq!(
        view("maxwell", &|record| json!([record.key, record.field("type")])),
        json!([[old, "bootstrap-insert"], [old, "update"], [old, "delete"], [new, "insert"], [new, "delete"]])
    );
    assert_eq!(
        view("native", &|record| record.field("op")),
        json!(["read", "update", "delete", null, "insert", "delete", null, "truncate"])
    );
}

#[test]
fn tables_that_share_a_topic_can_swap_names_and_none_share_one_by_accident() {
    let (db, cluster) = (shop(1), Cluster::start(1));
    db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (7)");
    cluster.create("all", 1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink(&cluster.brokers(), "config.topic = 'all'")).catch_up();
    db.sql(
        "ALTER TABLE items RENAME TO third; ALTER TABLE other RENAME TO items; ALTER TABLE third RENAME TO other;
         INSERT INTO items VALUES (8); UPDATE other SET n = 1",
    );
    pipeline.catch_up();
    let lines: String = events(&cluster.read("all")).iter().map(|event| format!("{event}\n")).collect();
    Tables::replay(&lines).assert_same_as(&db.tables(), "the topic");

    db.sql(
        r#"CREATE SCHEMA "public.a"; CREATE TABLE "public.a".b (id int PRIMARY KEY);
           CREATE TABLE "a.b" (id int PRIMARY KEY); INSERT INTO "a.b" VALUES (1); INSERT INTO "public.a".b VALUES (1)"#,
    );
    pipeline.sinks(&sink(&cluster.brokers(), "")).try_catch_up().fails(1, &["both go to the topic `shop.public.a.b`"]);
}

#[test]
fn batches_are_compressed_idempotent_and_acknowledged_by_all_replicas() {
    // In the order of the protocol's numbers.
    const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];
    let (db, cluster) = (shop(50), Cluster::start(1));
    let front = Front::before(&cluster, Rules::default());
    let sinks = CODECS.map(|codec| {
        sink(&front.address(1), &format!("name = '{codec}'\nconfig.topic = '{codec}'\nconfig.compression = '{codec}'"))
    });
    Pipeline::new(&db).sinks(&sinks.concat()).catch_up();

    let (topics, produced) = (cluster.read_all(), front.produced());
    assert!(produced.iter().all(|batch| batch.acks == -1 && batch.is_idempotent));
    for (number, codec) in (0_u8..).zip(CODECS) {
        assert_eq!(sorted_ids(&topics[codec], "read"), Vec::from_iter(1..=50_i64), "{codec}");
        // A batch that would not shrink goes as it is.
        let used = produced.iter().filter(|batch| batch.topic == codec).map(|batch| batch.codec);
        assert_eq!(used.max(), Some(number), "{codec}");
    }
}

#[test]
fn the_example_sends_debeziums_messages() {
    let (db, cluster) = (shop(1), Cluster::start(3));
    cluster.create(ITEMS, 1);
    let mut pipeline = Pipeline::new(&db);
    use_example(&pipeline, "postgres-to-kafka");
    pipeline.env("DATABASE_URL", &db.url()).env("KAFKA_BROKERS", &cluster.brokers()).command(&["check"]).succeeds();
    pipeline.catch_up();
    insert(&db, 2..=2);
    pipeline.catch_up();
    assert_eq!(
        Value::from_iter(cluster.read(ITEMS).iter().map(|record| json!([record.field("op"), record.field("after")]))),
        json!([["r", {"id": 1, "n": 0, "note": "item 1"}], ["c", {"id": 2, "n": 0, "note": "item 2"}]])
    );
}
