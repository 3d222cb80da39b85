//! A lost connection is made again, with no gap and no repeat.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, NO_GTIDS, assert_inserted_once, caught_up, on, own_shop, shop};
use crate::support::workload::{fill, insert};
use crate::support::{Kind, Pipeline, Proxy, Server};

fn rides_out(mut db: Server, faults: &[fn(&mut Server)]) {
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    for (first, fault) in (1..).step_by(10).zip(faults) {
        insert(&db, first..=first + 4);
        fault(&mut db);
        insert(&db, first + 5..=first + 9);
        run.wait_until("the rows after the fault arrive", |_| pipeline.ids("insert").contains(&(first + 9)));
    }
    run.stop();
    assert_inserted_once(&pipeline, faults.len() as i64 * 10);
}

fn crash(db: &mut Server) {
    db.crash();
    db.recover();
}

#[test]
fn it_rides_out_killed_connections_a_crash_and_a_restart() {
    on(FLAVOURS, |kind| rides_out(own_shop(kind, &[], 0), &[|db| db.cut_connections(), crash, Server::restart]));
}

#[test]
fn it_rides_out_killed_connections_and_a_crash_without_gtids() {
    rides_out(own_shop(Kind::Mysql(57), NO_GTIDS, 0), &[|db| db.cut_connections(), crash]);
}

#[test]
fn table_ids_that_a_restarted_server_gives_to_other_tables_mislead_nobody() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let mut db = Server::with(kind, &[]);
        db.sql("CREATE TABLE a (x int PRIMARY KEY); CREATE TABLE b (y int unsigned PRIMARY KEY)");
        let (live, late) = (Pipeline::new(&db), caught_up(&db));
        let mut run = live.start_streaming();
        // Ids go to tables in the order in which they are first opened after a start.
        for statements in [
            "INSERT INTO a VALUES (-1); INSERT INTO b VALUES (1)",
            "INSERT INTO b VALUES (4000000000); INSERT INTO a VALUES (-2)",
        ] {
            crash(&mut db);
            db.sql(statements);
        }
        run.wait_until("the rows arrive", |_| live.rows().len() >= 4);
        run.stop();
        late.catch_up();
        let expected = [
            json!(["insert", "a", {"x": -1}]),
            json!(["insert", "b", {"y": 1}]),
            json!(["insert", "b", {"y": 4_000_000_000_u32}]),
            json!(["insert", "a", {"x": -2}]),
        ];
        assert_eq!([live.rows(), late.rows()], [&expected; 2]);
    });
}

#[test]
fn a_connection_cut_inside_a_transaction_delivers_each_row_once() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let proxy = Proxy::to(&db);
        let mut pipeline = Pipeline::new(&db);
        let mut run = pipeline.url(proxy.url()).start_streaming();
        proxy.cut_after(100_000);
        insert(&db, 1..=10_000);
        run.wait_until("the last row arrives", |_| proxy.has_cut() && pipeline.ids("insert").contains(&10_000));
        run.stop();
        assert_inserted_once(&pipeline, 10_000);
    });
}

#[test]
fn a_connection_cut_inside_a_snapshot_loses_no_row() {
    on(FLAVOURS, |kind| {
        for key in ["PRIMARY KEY", ""] {
            let db = Server::shared(kind);
            db.sql(&format!("CREATE TABLE t (id int {key}, body text)"));
            fill(&db, "t", 1..=2000, |id| format!("{id}, repeat('x', 1000)"));
            let proxy = Proxy::to(&db);
            proxy.cut_after(1_200_000);
            let mut pipeline = Pipeline::new(&db);
            pipeline.url(proxy.url()).source("snapshot", "{ chunk-rows = 300 }").catch_up();
            assert!(proxy.has_cut());
            pipeline.assert_replays(&db);
        }
    });
}

/// An idle server sends heartbeats, so the connection that is only idle outlasts the one that is dead.
fn tells_a_half_open_connection_from_an_idle_one(kind: Kind) {
    let db = own_shop(kind, &[], 0);
    let (idle, mut cut_off, proxy) = (Pipeline::new(&db), Pipeline::new(&db), Proxy::to(&db));
    let mut idle_run = idle.start_streaming();
    insert(&db, 1..=1);
    idle_run.wait_until("the row arrives", |_| idle.ids("insert") == [1]);
    let reader = db.sql("SELECT max(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'");

    let mut run = cut_off.url(proxy.url()).start_streaming();
    proxy.fall_silent();
    // A look at the server's retention is a new connection too.
    run.wait_until("it gives the connection up", |run| run.stderr().contains("starting again"));
    run.wait_until("it connects again", |_| proxy.has_connection_since_silence());
    insert(&db, 2..=2);
    run.wait_until("the row arrives", |_| cut_off.ids("insert") == [2]);
    run.stop();

    idle_run.wait_until("the row arrives", |_| idle.ids("insert") == [1, 2]);
    assert!(db.holds(&format!("count(*) FROM information_schema.processlist WHERE id = {reader}")));
    idle_run.stop();
}

#[test]
fn a_half_open_connection_to_mysql_is_replaced_and_an_idle_one_is_kept() {
    tells_a_half_open_connection_from_an_idle_one(MYSQL);
}

#[test]
fn a_half_open_connection_to_mariadb_is_replaced_and_an_idle_one_is_kept() {
    tells_a_half_open_connection_from_an_idle_one(Kind::Mariadb);
}

#[test]
fn a_worker_whose_connection_alone_falls_silent_is_replaced_and_one_whose_query_is_slow_is_kept() {
    /// Only a worker asks where a range ends.
    const SPLIT: &str = "LIMIT 1 OFFSET";
    let start = |kind, is_silent| {
        let db = shop(kind, 100);
        let (mut pipeline, proxy) = (Pipeline::new(&db), Proxy::to(&db));
        match is_silent {
            true => proxy.fall_silent_at(SPLIT),
            // Longer than a connection may be silent. Having no row, it makes the rest of the table one range.
            false => proxy.replace_query(SPLIT, "SELECT 1 FROM DUAL WHERE SLEEP(20)"),
        }
        pipeline.url(&format!("{}?ssl-mode=DISABLED", proxy.url())).source("snapshot", "{ chunk-rows = 10 }");
        (pipeline.spawn(&["run", "--until-caught-up"]), pipeline, proxy, db, is_silent)
    };
    // All four wait at once.
    let cases = FLAVOURS.map(|kind| [true, false].map(|is_silent| start(kind, is_silent)));
    for (run, pipeline, proxy, db, is_silent) in cases.into_iter().flatten() {
        let log = run.wait().succeeds().stderr;
        assert!(proxy.has_met_the_query());
        assert_eq!(log.contains("gone silent"), is_silent, "on {}:\n{log}", db.kind());
        pipeline.assert_replays(&db);
    }
}

#[test]
fn it_stops_cleanly_while_the_server_is_down_and_does_not_start_then() {
    let mut db = own_shop(Kind::Mariadb, &[], 1);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    let logged = run.stderr().len();
    db.crash();
    run.wait_until("it reports the loss", |run| run.stderr().len() > logged);
    run.stop();
    pipeline.try_catch_up().fails(1, &["127.0.0.1", &db.port().to_string()]);
    db.recover();
    insert(&db, 2..=2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
