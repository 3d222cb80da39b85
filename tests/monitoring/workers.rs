//! A worker has the same metrics and page, with its lag in messages.

use super::kit::Site;
use crate::delivery::kit::{FILE, cue, store, stored};
use crate::support::browser::Browser;
use crate::support::ids;
use crate::support::workload::{insert, shop};
use crate::workers::kit::Relay;

#[test]
fn its_rows_count_once_over_all_partitions_and_its_lag_is_in_messages() {
    let db = shop(20);
    let relay = Relay::new(&db, 3);
    relay.reader.catch_up();
    let mut worker = relay.worker(&db);
    cue(&worker, "store", &[r#"flush lose "insert""#]);
    let (site, mut run) = Site::start(&mut worker, &store("store", ""));
    relay.drain(&mut run);

    insert(&db, 21..=50);
    relay.reader.catch_up();
    run.wait_until("it has failed again", |_| site.metric("restarts_total") >= Some(2.0));
    run.wait_until("it lags", |_| site.metric("lag_messages") >= Some(30.0) && site.metric("lag_seconds") > Some(0.0));
    assert_eq!(site.metric("lag_bytes"), None);

    cue(&worker, "store", &[]);
    run.wait_until("the rows arrive", |_| ids(&stored(&worker, "store"), "insert").len() >= 30);
    run.wait_until("the lag is gone", |_| {
        ["lag_messages", "lag_seconds"].map(|lag| site.metric(lag)) == [Some(0.0); 2]
    });
    assert_eq!(site.rows(&db), [20.0, 30.0, 0.0, 0.0]);

    let mut browser = Browser::open(&site.url());
    browser.shows("main", &["kafka", "0 messages", "shop-2 at "]);
    run.stop();
}

#[test]
fn before_its_reader_has_begun_it_is_healthy_but_not_ready() {
    let (db, site) = (shop(1), Site::reserve());
    let relay = Relay::new(&db, 1);
    let worker = relay.worker_with(&db, &site.beside(FILE));
    let mut run = worker.start();
    run.wait_until("it waits", |run| run.stderr().contains("Waiting for that"));
    assert_eq!(["/healthz", "/readyz"].map(|path| site.code(path)), [200, 503]);
    assert_eq!(site.metric("phase{phase=\"starting\"}"), Some(1.0));
    relay.reader.catch_up();
    run.wait_until("it is ready", |_| site.code("/readyz") == 200 && worker.ids("read") == [1]);
    run.stop();
}
