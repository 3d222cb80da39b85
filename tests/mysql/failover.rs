//! A replica continues the stream by GTID, with no gap and no repeat, although its files and offsets are its own.

use serde_json::Value;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, QUICK_AND_SLOW_SINKS, assert_inserted_once, caught_up, on, own_shop};
use crate::support::workload::{Workload, fill, insert};
use crate::support::{Kind, Pipeline, Proxy, STATE, Server, Tables, ids, parse_lines};

/// The primary's binlog names sort after the replica's, so nothing that goes by them can work.
fn pair(kind: Kind, rows: i64) -> (Server, Server) {
    let primary = own_shop(kind, &[], rows);
    primary.sql("FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS");
    let replica = primary.replica();
    (primary, replica)
}

fn fail_over(primary: &mut Server, replica: &Server) {
    replica.catch_up_with(primary);
    replica.promote();
    primary.crash();
}

fn epoch(event: &Value) -> &str {
    event["id"].as_str().unwrap().split_once('-').unwrap().0
}

#[test]
fn a_stopped_pipeline_goes_on_from_a_replica_in_a_higher_epoch_and_says_so_once() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let (mut primary, replica) = pair(kind, 0);
        let mut pipeline = caught_up(&primary);
        insert(&primary, 1..=1);
        pipeline.catch_up();
        primary.sql("INSERT INTO items (id) VALUES (2); ALTER TABLE items ADD extra int FIRST");
        fail_over(&mut primary, &replica);
        pipeline.url(&replica.url());
        pipeline.command(&["check"]).succeeds().never_shows(&["another server"]);
        let warnings = [3, 4].map(|id| {
            replica.sql(&format!("INSERT INTO items (extra, id) VALUES (7, {id})"));
            pipeline.catch_up().never_shows(&["delivered again"]).stderr.matches("another server").count()
        });
        assert_eq!(warnings, [1, 0]);
        assert_inserted_once(&pipeline, 4);
        pipeline.assert_replays(&replica);

        let inserts: Vec<_> = pipeline.events().into_iter().filter(|event| event["op"] == "insert").collect();
        let epochs: Vec<_> = inserts.iter().map(epoch).collect();
        assert!(epochs[0] < epochs[1] && epochs[1..] == [epochs[1]; 3], "{epochs:?}");
        assert_eq!(inserts[3]["position"]["file"], replica.log_end().0);
    });
}

#[test]
fn a_running_pipeline_follows_its_address_to_a_replica_during_a_snapshot() {
    on(FLAVOURS, |kind| {
        let (mut primary, replica) = pair(kind, 2000);
        let proxy = Proxy::to(&primary);
        let mut pipeline = Pipeline::new(&primary);
        pipeline.url(proxy.url()).source("snapshot", "{ chunk-rows = 50, max-rate = 500 }");
        let churn = Workload::Keyed.churn(&primary, 2000, 1);
        let mut run = pipeline.start();
        run.wait_until("the snapshot is under way", |_| pipeline.ids("read").len() >= 200);
        drop(churn);
        proxy.redirect(&replica);
        fail_over(&mut primary, &replica);

        let churn = Workload::Keyed.churn(&replica, 2000, 2);
        run.wait_until("the snapshot ends", |_| pipeline.status()["phase"] == "streaming");
        drop(churn);
        insert(&replica, 0..=0);
        run.wait_until("the last row arrives", |_| pipeline.ids("insert").contains(&0));
        run.stop();
        pipeline.assert_replays(&replica);
    });
}

#[test]
fn sinks_at_different_watermarks_each_get_every_change_once() {
    const ROWS: i64 = 30_000;
    on(FLAVOURS, |kind| {
        let (mut primary, replica) = pair(kind, 0);
        let mut pipeline = Pipeline::new(&primary);
        pipeline.sinks(QUICK_AND_SLOW_SINKS).catch_up();
        for rows in [1..=1, 2..=2, 3..=ROWS] {
            insert(&primary, rows);
        }
        let mut run = pipeline.start();
        run.wait_until("the quick sink is inside the big transaction", |_| pipeline.output_size() > 2_000_000);
        run.kill();

        fail_over(&mut primary, &replica);
        insert(&replica, ROWS + 1..=ROWS + 1);
        pipeline.url(&replica.url()).catch_up();
        assert_inserted_once(&pipeline, ROWS + 1);
        pipeline.assert_replays(&replica);
        let slow = pipeline.read("slow.jsonl");
        assert!(ids(&parse_lines(&slow), "insert").into_iter().eq(1..=ROWS + 1), "the slow sink's rows differ");
        Tables::replay_in("shop", &slow).assert_same_as(&replica.tables(), "the slow sink");
    });
}

#[test]
fn a_watermark_between_two_marks_is_found_on_the_replica() {
    on(FLAVOURS, |kind| {
        let (mut primary, replica) = pair(kind, 0);
        let (mut pipeline, file) =
            (Pipeline::new(&primary), "[[sink]]\nplugin = 'file'\nconfig.path = 'out/changes.jsonl'");
        pipeline.sinks(&format!("{file}\nrate = 10")).catch_up();
        for rows in [1..=2, 3..=900] {
            insert(&primary, rows);
        }
        let mut run = pipeline.start();
        run.wait_until("the sink is inside the second transaction", |_| pipeline.ids("insert").len() > 3);
        run.stop();
        assert!(pipeline.ids("insert").len() < 900);

        fail_over(&mut primary, &replica);
        pipeline.url(&replica.url()).sinks(file).catch_up();
        assert_inserted_once(&pipeline, 900);
    });
}

#[test]
fn a_replica_that_was_promoted_without_changes_already_delivered_stops_the_run() {
    on(FLAVOURS, |kind| {
        let (primary, replica) = pair(kind, 0);
        replica.catch_up_with(&primary);
        replica.promote();
        let mut pipeline = caught_up(&primary);
        insert(&primary, 1..=1);
        pipeline.catch_up();
        insert(&replica, 2..=2);
        insert(&replica, 3..=3);
        pipeline.url(&replica.url()).try_catch_up().fails(1, &["offsets reset"]);

        // The refusal has changed nothing.
        insert(&primary, 2..=2);
        pipeline.url(&primary.url()).catch_up();
        assert_inserted_once(&pipeline, 2);
    });
}

#[test]
fn a_replica_that_has_purged_changes_not_yet_delivered_stops_the_run() {
    on(FLAVOURS, |kind| {
        let (mut primary, replica) = pair(kind, 0);
        let mut pipeline = caught_up(&primary);
        insert(&primary, 1..=1);
        fail_over(&mut primary, &replica);
        replica.purge_binlogs();
        insert(&replica, 2..=2);
        pipeline.url(&replica.url()).try_catch_up().fails(1, &["offsets reset"]);
        assert_inserted_once(&pipeline, 0);
    });
}

#[test]
fn a_replica_that_has_reused_the_numbers_that_only_one_sink_was_given_stops_the_run() {
    let (primary, replica) = pair(Kind::Mariadb, 0);
    replica.catch_up_with(&primary);
    replica.promote();
    let mut pipeline = Pipeline::new(&primary);
    pipeline.sinks(QUICK_AND_SLOW_SINKS).catch_up();
    let mut run = pipeline.start_streaming();
    // Once the state is being written for the third row, it surely has the second.
    for id in 1..=3 {
        insert(&primary, id..=id);
        let gtid = primary.gtids();
        run.wait_until("the quick sink's watermark is saved", |_| pipeline.read(STATE).contains(&gtid));
    }
    run.kill();

    pipeline.url(&replica.url());
    (101..=102).for_each(|id| insert(&replica, id..=id));
    // First with as many transactions as were delivered, and then with more.
    for id in 103..=104 {
        insert(&replica, id..=id);
        pipeline.try_catch_up().fails(1, &["in place of", "offsets reset"]);
    }
    pipeline.url(&primary.url()).catch_up();
    assert_inserted_once(&pipeline, 3);
}

#[test]
fn a_replica_that_filters_other_tables_repeats_the_transaction_in_flight_and_loses_none_of_it() {
    const ROWS: i64 = 30_000;
    on(FLAVOURS, |kind| {
        let mut primary = Server::with(kind, &[]);
        primary.sql("CREATE TABLE audit (id int PRIMARY KEY); CREATE TABLE items (id int PRIMARY KEY)");
        primary.sql("CREATE TABLE seeds (id int PRIMARY KEY)");
        fill(&primary, "seeds", 1..=ROWS, |id| id.to_string());
        let replica = primary.replica_with(&["replicate-ignore-table=shop.audit"]);
        let mut pipeline = Pipeline::new(&primary);
        let sink = "[[sink]]\nplugin = 'file'\nconfig = { path = 'out/changes.jsonl' }\nflush = { bytes = '64KiB' }";
        pipeline.source("tables", "['shop.items']").sinks(sink).catch_up();
        primary.sql(
            "BEGIN; INSERT INTO audit SELECT id FROM seeds LIMIT 1000;
             INSERT INTO items SELECT id FROM seeds ORDER BY id; COMMIT",
        );
        // A full disk stops it inside the transaction.
        pipeline.catch_up_within(4096).fails(1, &["changes.jsonl"]);

        fail_over(&mut primary, &replica);
        pipeline.url(&replica.url()).catch_up().logs(&["delivered again"]);
        let ids = pipeline.ids("insert");
        let repeated = ids.len() as i64 - ROWS;
        assert!(repeated > 0 && ids.into_iter().eq((1..=repeated).chain(1..=ROWS)), "{repeated} rows too many");
    });
}
