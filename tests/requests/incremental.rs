//! A requested snapshot reads beside the stream, and leaves the sinks equal to the source.

use serde_json::json;

use super::kit::{CRAWL, ENDLESS, KINDS, SOURCES};
use super::kit::{assert_at_rest, await_end, await_reads, from_now, on, outline, read_all_under_churn, request, shop};
use crate::support::workload::{Workload, insert};
use crate::support::{Kind, Pipeline, rows};

#[test]
fn tables_of_every_kind_are_read_under_churn() {
    on(KINDS.into_iter().chain([Kind::OLDEST, Kind::Mysql(57)]), |kind| read_all_under_churn(kind, &[], 61));
}

#[test]
fn changes_arrive_while_their_table_is_read() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        let mut pipeline = from_now(&db);
        let mut run = pipeline.source("snapshot", CRAWL).start_streaming();
        request(&pipeline, &db, "items", &[]);
        await_reads(&pipeline, &mut run, 1);
        insert(&db, 0..=0);
        run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [0]);
        await_reads(&pipeline, &mut run, 1);
        run.stop();
    });
}

#[test]
fn only_replace_removes_the_rows_whose_deletion_was_skipped() {
    on(SOURCES, |kind| {
        let db = shop(kind, 3);
        let pipeline = Pipeline::new(&db);
        pipeline.catch_up();
        db.sql("DELETE FROM items WHERE id > 1; UPDATE items SET n = 7");
        pipeline.command(&["offsets", "skip-to", "latest"]).succeeds();
        let rows_from = |flags: &[&str]| {
            let earlier = pipeline.events().len();
            request(&pipeline, &db, "items", flags);
            pipeline.catch_up();
            rows(&pipeline.events()[earlier..])
        };
        let read = json!(["read", "items", {"id": 1, "n": 7, "note": "item 1"}]);
        assert_eq!(json!(rows_from(&[])), json!([read]));
        assert_eq!(json!(rows_from(&["--replace"])), json!([["truncate", "items", null], read]));
        pipeline.assert_replays(&db);

        db.sql("DELETE FROM items");
        pipeline.command(&["offsets", "skip-to", "latest"]).succeeds();
        assert_eq!(rows_from(&["--replace", "--blocking"]), [json!(["truncate", "items", null])]);
        assert_at_rest(&pipeline);
    });
}

#[test]
fn a_keyless_table_is_emptied_before_each_read() {
    on(KINDS, |kind| {
        let db = shop(kind, 1);
        Workload::Keyless.create(&db, 30);
        let pipeline = from_now(&db);
        let mut run = pipeline.start_streaming();
        for flags in [&[][..], &["--blocking"], &["--replace"]] {
            request(&pipeline, &db, "visits", flags);
            await_end(&pipeline, &mut run);
        }
        run.stop();
        assert_eq!(outline(&pipeline.events()), ["truncate visits", "read visits"].repeat(3));
        assert_eq!(pipeline.rows().len(), 3 * 31);
        assert_at_rest(&pipeline);
    });
}
