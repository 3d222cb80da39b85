//! A lost connection is made again, with no gap and no repeat.

use crate::support::workload::{create_items, insert, shop};
use crate::support::{Kind, Pipeline, Proxy, Server};

fn rides_out(mut db: Server, fault: fn(&mut Server)) {
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    for first in [1, 11] {
        insert(&db, first..=first + 4);
        fault(&mut db);
        insert(&db, first + 5..=first + 9);
        run.wait_until("the rows after the fault arrive", |_| pipeline.ids("insert").contains(&(first + 9)));
    }
    run.stop();
    assert_eq!(pipeline.ids("insert"), Vec::from_iter(1..=20));
}

#[test]
fn it_rides_out_connections_that_the_server_ends() {
    rides_out(shop(0), |db| db.cut_connections());
}

#[test]
fn it_rides_out_a_server_crash() {
    rides_out(shop(0), |db| {
        db.crash();
        db.recover();
    });
}

#[test]
fn it_lets_the_server_shut_down_and_rides_out_the_restart() {
    let db = Server::with(Kind::OLDEST, &[]);
    create_items(&db, 0);
    rides_out(db, Server::restart);
}

#[test]
fn a_connection_cut_inside_a_transaction_delivers_each_row_once() {
    let db = shop(0);
    let proxy = Proxy::to(&db);
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.url(proxy.url()).start_streaming();
    proxy.cut_after(300_000);
    insert(&db, 1..=10_000);
    run.wait_until("the last row arrives", |_| proxy.has_cut() && pipeline.ids("insert").contains(&10_000));
    run.stop();
    assert!(pipeline.ids("insert").into_iter().eq(1..=10_000), "rows are missing, repeated or out of order");
}

#[test]
fn a_connection_cut_inside_a_snapshot_loses_no_row() {
    let db = shop(0);
    db.sql("INSERT INTO items SELECT i, 0, repeat('x', 500) FROM generate_series(1, 2000) i");
    let proxy = Proxy::to(&db);
    proxy.cut_after(500_000);
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(proxy.url()).source("snapshot", "{ chunk-rows = 300 }").catch_up();
    assert!(proxy.has_cut());
    pipeline.assert_replays(&db);
}

#[test]
fn it_stops_cleanly_while_the_server_is_down() {
    let mut db = shop(1);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    let logged = run.stderr().len();
    db.crash();
    run.wait_until("it reports the loss", |run| run.stderr().len() > logged);
    run.stop();
    db.recover();
    insert(&db, 2..=2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
