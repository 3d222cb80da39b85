//! Workers' transforms, and the sinks that keep a watermark where several workers share it.

use serde_json::json;

use super::kit::{Relay, await_sharing};
use crate::parquet::kit::{assert_current, folder_sink, lake};
use crate::redis::kit::Redis;
use crate::support::Run;
use crate::support::workload::{insert, shop};

#[test]
fn two_workers_share_a_cache_and_a_lake_without_getting_in_each_others_way() {
    let (db, redis) = (shop(40), Redis::with(&[]));
    let (relay, place) = (Relay::new(&db, 4), lake(&db));
    let shared = folder_sink("flush.interval = '0s'").replace("'lake'", &format!("{:?}", place.path("lake")));
    let sinks = format!("{}\n{shared}", redis.sink("cache", ""));
    let workers = [(); 2].map(|()| relay.worker_with(&db, &sinks));
    relay.reader.catch_up();
    let mut runs = relay.start_together(&workers);
    await_sharing(&mut runs, 4);
    for round in 1..=3 {
        db.sql(&format!("UPDATE items SET n = {round}; DELETE FROM items WHERE id = {round}"));
        relay.reader.catch_up();
    }
    relay.drain(&mut runs[0]);
    assert_current(place.folder.path(), &db, "items", Some("id"));
    let hashes = redis.hashes("crew.*");
    let counts = Vec::from_iter(hashes.as_object().unwrap().values().map(|hash| hash["n"].clone()));
    assert_eq!(counts, vec![json!("3"); 37]);
    runs.into_iter().for_each(Run::kill);
}

#[test]
fn a_workers_mask_is_checked_against_the_readers_tables_and_fails_closed_at_a_rename() {
    let db = shop(2);
    let relay = Relay::new(&db, 2);
    relay.reader.catch_up();
    let mask = |column: &str| format!("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.items.{column}']");
    let mut worker = relay.worker(&db);
    worker.transforms(&mask("notes")).try_catch_up().fails(2, &["public.items.notes"]);
    worker.transforms(&mask("note")).catch_up();
    assert_eq!(Vec::from_iter(worker.rows().iter().map(|row| row[2]["note"].clone())), ["***", "***"]);

    db.sql("ALTER TABLE items RENAME note TO remark");
    insert(&db, 3..=4);
    relay.reader.catch_up();
    assert_ne!(worker.try_catch_up().logs(&["remark"]).code, Some(0));
    worker.transforms(&mask("remark")).catch_up();
    assert_eq!(worker.rows().len(), 4);
    assert!(!worker.read(crate::support::OUTPUT).contains("item "));
}
