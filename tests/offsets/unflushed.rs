//! Moves while one sink has flushed changes that another has not.

use serde_json::json;

use super::kit::{SOURCES, head, next_events, offsets, on, shop, skip_to};
use crate::mysql::kit::QUICK_AND_SLOW_SINKS;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::insert;
use crate::support::{OUTPUT, Pipeline, ids, parse_lines, rows};

#[test]
fn a_skip_into_what_a_running_sink_has_buffered_drops_the_changes_before_it() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(QUICK_AND_SLOW_SINKS).catch_up();
        let mut run = pipeline.start_streaming();
        insert(&db, 2..=2);
        let target = head(&db);
        insert(&db, 3..=3);
        run.wait_until("the quick sink has both rows", |_| pipeline.ids("insert") == [2, 3]);
        skip_to(&pipeline, &target);
        insert(&db, 4..=4);
        run.wait_until("a later row arrives", |_| pipeline.ids("insert").contains(&4));
        run.stop();
        pipeline.catch_up();
        assert_eq!(ids(&parse_lines(&pipeline.read("slow.jsonl")), "insert"), [3, 4]);
    });
}

#[test]
fn a_skip_that_repeats_keyless_changes_to_a_sink_that_was_ahead_warns() {
    on(SOURCES, |kind| {
        let (db, endpoint) = (shop(kind, 0), Endpoint::start());
        db.sql("CREATE TABLE visits (n int)");
        if !kind.is_mysql() {
            db.sql("ALTER TABLE visits REPLICA IDENTITY FULL");
        }
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(&format!("{}[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'", endpoint.sink())).catch_up();
        let mut run = pipeline.start_streaming();
        endpoint.always(Reply::Hold);
        db.sql("INSERT INTO visits VALUES (1)");
        let target = head(&db).to_string();
        db.sql("INSERT INTO visits VALUES (2)");
        let second = json!(["insert", "visits", {"n": 2}]);
        run.wait_until("the file is ahead", |_| pipeline.rows().contains(&second));
        // Unlike a kill, the other sink's failure lets the file's watermark be stored.
        endpoint.always(Reply::Status(400));
        run.wait().fails(1, &["400"]);

        let warning = format!("{}.visits has no key", db.schema());
        offsets(&pipeline, &["skip-to", &target]).succeeds().logs(&[&warning, "--replace"]).never_shows(&["items"]);
        endpoint.always(Reply::Status(200));
        assert_eq!(rows(&next_events(&pipeline)), [second]);
        db.sql("INSERT INTO visits VALUES (3)");
        offsets(&pipeline, &["skip-to", &head(&db).to_string()]).succeeds().never_shows(&[&warning]);
    });
}
