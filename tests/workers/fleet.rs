//! Several workers keep one copy, while they come and go.

use rustix::process::Signal;

use super::kit::{Relay, await_sharing};
use crate::copies::kit::{POSTGRES, assert_copied, pick, query, sink, swap_columns};
use crate::kit::{empty_database, use_example};
use crate::mysql::kit::MYSQL;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::{Workload, create_items, insert, shop};
use crate::support::{Kind, OUTPUT, Pipeline, Run, Server, parse_lines};

const ROWS: i64 = 300;

#[test]
fn three_workers_of_which_one_is_killed_and_one_added_end_with_an_equal_copy_in_postgres() {
    three_workers_one_killed_and_one_added(POSTGRES);
}

#[test]
fn three_workers_of_which_one_is_killed_and_one_added_end_with_an_equal_copy_in_mysql() {
    three_workers_one_killed_and_one_added(MYSQL);
}

fn three_workers_one_killed_and_one_added(kind: Kind) {
    let (db, copy) = (empty_database(kind), empty_database(kind));
    [Workload::Keyed, Workload::Keyless, Workload::Toasted].into_iter().for_each(|table| table.create(&db, ROWS));
    db.sql("CREATE TABLE pairs (id int PRIMARY KEY, a int, b int); CREATE TABLE unused (id int PRIMARY KEY)");
    let relay = Relay::new(&db, 6);
    let workers = [(); 4].map(|()| relay.worker_with(&db, &sink(&copy, "config.destructive-ddl = true")));
    let reader = relay.reader.start_streaming();
    let mut runs = relay.start_together(&workers[..3]);
    await_sharing(&mut runs, 6);

    let churn = [Workload::Keyed, Workload::Keyless].map(|table| table.churn(&db, ROWS, 8));
    let flowing = relay.offsets();
    upheaval(&db, 1);
    runs[0].wait_until("all partitions move", |_| relay.offsets().iter().zip(&flowing).all(|(now, then)| now > then));
    runs.remove(0).kill();
    upheaval(&db, 2);
    reader.kill();
    let reader = relay.reader.start_streaming();
    runs.push(workers[3].start());
    await_sharing(&mut runs, 6);
    upheaval(&db, 3);
    drop(churn);

    reader.stop();
    relay.reader.catch_up();
    relay.drain(&mut runs[0]);
    assert_copied(&db, &copy);
    runs.into_iter().for_each(Run::kill);
}

/// All that concerns more than one key, each with rows on both sides.
fn upheaval(db: &Server, round: i64) {
    let rows = |from: i64| Vec::from_iter((from..from + 30).map(|id| format!("({id}, {id}, -{round})"))).join(", ");
    let statements = [
        format!("INSERT INTO pairs (id, a, b) VALUES {}", rows(round * 1000)),
        if round == 2 { "TRUNCATE pairs".into() } else { "DELETE FROM pairs WHERE id % 7 = 0".into() },
        format!("INSERT INTO pairs (id, a, b) VALUES {}", rows(round * 1000 + 100)),
        swap_columns(db, "pairs"),
        format!("INSERT INTO pairs (id, a, b) VALUES {}", rows(round * 1000 + 200)),
        format!("ALTER TABLE pairs ADD c{round} int"),
        format!("UPDATE pairs SET c{round} = id"),
        format!("UPDATE documents SET n = {round}"),
        // The log leaves `body` out of these.
        pick(db, "", "SET binlog_row_image = NOBLOB;").to_owned()
            + &format!("UPDATE documents SET id = id + 1000 WHERE id % 100 = {round}"),
        "UPDATE documents SET n = n + 10 WHERE id > 1000".into(),
    ];
    statements.iter().for_each(|statement| drop(db.sql(statement)));
}

#[test]
fn a_worker_that_wakes_after_its_partitions_are_gone_writes_none_of_its_old_rows() {
    let (db, copy) = (shop(400), Server::start());
    let relay = Relay::new(&db, 2);
    relay.reader.catch_up();
    // It has a long queue of rows for both sinks, and the copy has a transaction open.
    let slow = "rate = 10\nflush.interval = '1h'\n";
    let file = format!("[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'\nrate = 10\n");
    let sleeper = relay.worker_with(&db, &format!("{}\n{file}", sink(&copy, slow)));
    let mut sleeping = sleeper.start();
    sleeping.wait_until("it writes", |_| !sleeper.ids("read").is_empty());
    sleeping.send(Signal::STOP);

    db.sql("UPDATE items SET n = 1");
    relay.reader.catch_up();
    let heir = relay.worker_with(&db, &sink(&copy, ""));
    let mut inheriting = heir.start();
    relay.drain(&mut inheriting);
    let written = sleeper.ids("read").len();

    sleeping.send(Signal::CONT);
    let mut runs = [sleeping, inheriting];
    await_sharing(&mut runs, 2);
    insert(&db, 401..=420);
    relay.reader.catch_up();
    runs[0].wait_until("it writes again", |_| !sleeper.ids("insert").is_empty());
    assert_eq!(query(&copy, "SELECT count(*) FROM items WHERE n = 1"), ["400"]);
    // One write may have been under way.
    assert!(sleeper.ids("read").len() <= written + 1, "{written} rows, then {:?}", sleeper.ids("read"));
    runs.into_iter().for_each(Run::kill);
}

#[test]
fn a_worker_that_comes_back_skips_nothing_that_another_has_overwritten_with_older_rows() {
    let (db, endpoint, stuck) = (shop(1), Endpoint::start(), Endpoint::start());
    let relay = Relay::new(&db, 1);
    // In one session, since each begins with a barrier, at which the stuck sink would hold up the other.
    let reader = relay.reader.start_streaming();
    db.sql(&String::from_iter((1..=500).map(|n| format!("UPDATE items SET n = {n};"))));
    let latest = || parse_lines(&endpoint.accepted()).into_iter().rfind(|event| event["op"] == "update");
    let latest = || latest().and_then(|event| event["after"]["n"].as_i64());

    // One sink holds the group's offset back, while the other has it all.
    stuck.always(Reply::Hold);
    let first = relay.worker_with(&db, &format!("{}{}name = 'stuck'", endpoint.sink(), stuck.sink()));
    let mut run = first.start();
    run.wait_until("the endpoint has the last update", |_| latest() == Some(500));
    // A sink is flushed again only once its last flush is committed.
    insert(&db, 2..=2);
    run.wait_until("the endpoint has a later row", |_| endpoint.accepted().contains("item 2"));
    run.kill();
    reader.stop();

    let second = relay.worker_with(&db, &format!("{}rate = 1", endpoint.sink()));
    let mut run = second.start();
    run.wait_until("the endpoint has an older update", |_| latest() < Some(500));
    run.stop();
    stuck.always(Reply::Status(200));
    first.catch_up();
    assert_eq!(latest(), Some(500));
}

#[test]
fn the_examples_keep_a_copy_from_either_database() {
    for kind in [POSTGRES, MYSQL] {
        let (db, copy) = (empty_database(kind), Server::start());
        create_items(&db, 20);
        let relay = Relay::new(&db, 3);
        let [reader, worker] = ["reader", "worker"].map(|name| {
            let mut pipeline = Pipeline::new(&db);
            use_example(&pipeline, name);
            pipeline.env("DATABASE_URL", &db.url()).env("COPY_URL", &copy.url());
            pipeline.env("KAFKA_BROKERS", &relay.cluster.brokers());
            pipeline
        });
        reader.catch_up();
        worker.command(&["check"]).succeeds().prints(&["the 3 partitions of `shop`", ".items", "ready to run"]);
        db.sql("UPDATE items SET id = id + 100 WHERE id < 10");
        reader.catch_up();
        worker.catch_up();
        assert_copied(&db, &copy);
        let offsets = worker.status()["position"]["offsets"].as_array().unwrap().clone();
        assert_eq!(Vec::from_iter(offsets.iter().map(|at| at["offset"].as_i64().unwrap())), relay.ends());
    }
}
