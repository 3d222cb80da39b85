//! What a worker delivers, in which order, and when the group hears of it.

use std::fs;

use serde_json::{Value, json};

use super::kit::{Relay, TOPIC, await_sharing, partitions_of};
use crate::copies::kit::{assert_copied, create_keyless, sink, swap_columns};
use crate::kit::empty_database;
use crate::mysql::kit::{self as mysql, MYSQL};
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::{Workload, insert, shop};
use crate::support::{OUTPUT, Run, STATE, Server, ids, parse_lines};

#[test]
fn events_arrive_as_the_reader_has_them_in_every_format_but_for_a_key_change() {
    let db = shop(5);
    Workload::Toasted.create(&db, 1);
    let mut relay = Relay::new(&db, 3);
    let files = format!(
        "[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'
         [[sink]]\nname = 'maxwell'\nplugin = 'file'\nconfig = {{ path = 'maxwell', format = 'maxwell' }}"
    );
    relay.reader_also_has(&files);
    relay.reader.catch_up();
    db.sql("UPDATE items SET n = 1; DELETE FROM items WHERE id = 2; ALTER TABLE items RENAME n TO m");
    db.sql("UPDATE items SET m = 2; UPDATE documents SET id = 2; TRUNCATE documents");
    relay.reader.catch_up();
    let worker = relay.worker_with(&db, &files);
    worker.catch_up();
    let by_id = |events: Vec<Value>| {
        let mut events = Vec::from_iter(events.into_iter().filter(|event| event["id"].is_string()));
        events.sort_by_key(|event| event["id"].to_string());
        events
    };
    let expected = by_id(relay.reader.events());
    assert_eq!(by_id(worker.events()), expected);
    assert!(expected.iter().any(|event| event["omitted"] == json!(["body"]) && event["after"]["id"] == 2));
    let data = |text: String| {
        let mut rows =
            Vec::from_iter(parse_lines(&text).iter().map(|line| json!([line["type"], line["data"]]).to_string()));
        rows.sort();
        rows
    };
    assert_eq!(data(worker.read("maxwell")), data(relay.reader.read("maxwell")));

    db.sql("UPDATE items SET id = 9 WHERE id = 1");
    relay.reader.catch_up();
    worker.catch_up();
    assert_eq!((worker.ids("delete"), worker.ids("insert")), (vec![2, 1], vec![9]));
    worker.assert_replays(&db);
}

#[test]
fn a_truncate_waits_for_the_slowest_sink_and_no_offset_passes_what_that_has_not_acknowledged() {
    let db = shop(0);
    let (relay, endpoints) = (Relay::new(&db, 2), [Endpoint::start(), Endpoint::start()]);
    relay.reader.catch_up();
    let mut workers = endpoints.each_ref().map(|endpoint| relay.worker_with(&db, &endpoint.sink()));
    for worker in &mut workers {
        // No pause of a busy machine may move a partition here.
        worker.url(&format!("kafka://{}/{TOPIC}?session-timeout=20s", relay.cluster.brokers()));
    }
    let mut runs = relay.start_together(&workers);
    await_sharing(&mut runs, 2);
    let reader = relay.reader.start_streaming();
    insert(&db, 1..=1);
    runs[0].wait_until("a row has come", |_| endpoints.iter().any(|endpoint| endpoint.accepted().contains("item 1")));
    relay.drain(&mut runs[0]);

    let first = usize::from(partitions_of(&runs[0]) != [0]);
    let (leader, laggard, before) = (&endpoints[first], &endpoints[1 - first], relay.offsets());
    laggard.always(Reply::Hold);
    insert(&db, 2..=20);
    db.sql("TRUNCATE items");
    insert(&db, 21..=40);
    runs[0].wait_until("partition 0 waits, and the other's rows are on their way", |_| {
        let (_, progress) = &relay.committed()[0];
        progress["reached"] != progress["passed"]
            && laggard.requests().iter().any(|request| request.reply == Reply::Hold)
    });
    let delivered = parse_lines(&leader.accepted());
    assert!(
        delivered.iter().all(|event| event["op"] != "truncate") && ids(&delivered, "insert").iter().all(|&id| id <= 20)
    );
    assert_eq!(relay.offsets()[1], before[1]);

    laggard.always(Reply::Status(200));
    reader.stop();
    relay.reader.catch_up();
    relay.drain(&mut runs[0]);
    let [led, lagged] = [leader, laggard].map(|endpoint| parse_lines(&endpoint.accepted()));
    let truncate = led.iter().position(|event| event["op"] == "truncate").unwrap();
    assert!(lagged.iter().all(|event| event["op"] != "truncate"));
    assert!(ids(&led[..truncate], "insert").iter().all(|&id| id <= 20));
    assert!(ids(&led[truncate..], "insert").iter().all(|&id| id > 20));
    let mut all = [ids(&led, "insert"), ids(&lagged, "insert")].concat();
    all.sort_unstable();
    all.dedup();
    assert_eq!(all, Vec::from_iter(1..=40));
    runs.into_iter().for_each(Run::kill);
}

/// MySQL keeps its log, so an older state file is what a crash leaves just after a flush.
#[test]
fn what_the_reader_sends_again_is_delivered_once_even_across_a_truncate_and_a_schema_change() {
    let (db, copy) = (mysql::shop(MYSQL, 10), empty_database(MYSQL));
    create_keyless(&db, "tally");
    db.sql("CREATE TABLE pairs (id int PRIMARY KEY, a int, b int)");
    let relay = Relay::new(&db, 3);
    relay.reader.catch_up();
    let state = fs::read(relay.reader.path(STATE)).unwrap();
    db.sql("INSERT INTO pairs VALUES (1, 2, 3); INSERT INTO tally VALUES (1), (1); TRUNCATE items");
    db.sql(&format!("{}; ALTER TABLE pairs ADD c int; UPDATE pairs SET c = 4", swap_columns(&db, "pairs")));
    insert(&db, 11..=20);
    relay.reader.catch_up();
    let ends = relay.ends();
    relay.reader.write(STATE, state);
    relay.reader.catch_up();
    assert!(relay.ends().iter().sum::<i64>() > ends.iter().sum::<i64>() + 12);

    let file = format!("[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'");
    let worker = relay.worker_with(&db, &format!("{}\n{file}", sink(&copy, "config.destructive-ddl = true")));
    worker.catch_up();
    assert_copied(&db, &copy);
    worker.assert_replays(&db);
    assert_eq!(worker.events().iter().filter(|event| event["op"] == "truncate").count(), 1);
}

#[test]
fn workers_follow_a_reader_that_starts_afresh_and_a_copy_outlives_its_groups_offsets() {
    let (db, copy) = (shop(10), Server::start());
    create_keyless(&db, "tally");
    db.sql("INSERT INTO tally VALUES (1), (1)");
    let relay = Relay::new(&db, 3);
    relay.reader.catch_up();
    db.sql("DELETE FROM items WHERE id < 4; ALTER TABLE items ADD extra int; UPDATE items SET extra = id");
    relay.reader.command(&["offsets", "reset", "--to", "initial"]).succeeds();
    relay.reader.catch_up();
    db.sql("INSERT INTO tally VALUES (2)");
    relay.reader.catch_up();
    let sinks = sink(&copy, "config.destructive-ddl = true");
    relay.worker_with(&db, &sinks).catch_up();
    assert_copied(&db, &copy);

    // Another group, with no state, reads the topic from its start. The copy's stamps say that it has all of that.
    copy.sql("UPDATE tailrace.bookkeeping SET sink = 'others/copy'; UPDATE items SET note = 'not written again'");
    relay.worker_with(&db, &sinks).name("others").catch_up();
    db.sql("UPDATE items SET note = 'not written again'");
    assert_copied(&db, &copy);
}

#[test]
fn a_backlog_that_overfills_each_partitions_queue_waits_at_a_barrier_and_loses_nothing() {
    let (db, copy) = (shop(0), Server::start());
    let mut relay = Relay::new(&db, 3);
    // The mock keeps only 5 MiB of a partition.
    relay.reader_also_has("config.compression = 'zstd'");
    relay.reader.catch_up();
    let load = |n| format!("INSERT INTO items SELECT id, {n}, repeat('x', 500) FROM generate_series(1, 15000) id");
    db.sql(&format!("{}; TRUNCATE items; {}", load(1), load(2)));
    relay.reader.catch_up();
    relay.worker_with(&db, &sink(&copy, "")).catch_up();
    assert_eq!(copy.sql("SELECT n, count(*), sum(length(note)) FROM items GROUP BY n").trim(), "2|15000|7500000");
}
