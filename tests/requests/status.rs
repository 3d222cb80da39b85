//! What `status` shows of requested snapshots.

use serde_json::{Value, json};

use super::kit::{CRAWL, ENDLESS, SOURCES, add_table, await_end, cancel, from_now, full_name, on, request, shop};
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::{Pipeline, ids, parse_lines};

#[test]
fn it_shows_the_mode_the_tables_and_the_progress() {
    on(SOURCES, |kind| {
        let db = shop(kind, ENDLESS);
        add_table(&db, "others", 0);
        db.sql(if kind.is_mysql() { "ANALYZE TABLE items, others" } else { "ANALYZE" });
        let mut pipeline = from_now(&db);
        request(&pipeline, &db, "items", &[]);
        request(&pipeline, &db, "others", &["--blocking"]);
        let tables = ["items", "others"].map(|table| full_name(&db, table));

        let status = pipeline.status();
        let estimate = status["snapshot"]["estimated_rows"].as_i64().unwrap();
        let queued = json!({
            "mode": "incremental", "tables": tables, "rows": 0, "estimated_rows": estimate, "seconds_left": null
        });
        assert_eq!([&status["phase"], &status["snapshot"]], [&json!("stopped"), &queued]);
        assert!((ENDLESS / 2..ENDLESS * 2).contains(&estimate), "{status}");
        pipeline.command(&["status"]).succeeds().prints(&["incremental", &tables[0], &tables[1]]);

        let mut run = pipeline.source("snapshot", CRAWL).start();
        run.wait_until("it shows rows, and the time that is left", |_| {
            let snapshot = &pipeline.status()["snapshot"];
            snapshot["rows"].as_u64() > Some(0) && snapshot["seconds_left"].is_number()
        });
        let status = pipeline.status();
        assert_eq!(status["phase"], "snapshot", "the blocking request is not at the front");
        assert_eq!(json!([status["snapshot"]["mode"], status["snapshot"]["tables"]]), json!(["incremental", tables]));
        run.stop();
        let snapshot = &pipeline.status()["snapshot"];
        assert!((1..=pipeline.ids("read").len() as u64).contains(&snapshot["rows"].as_u64().unwrap()), "{snapshot}");
        assert_eq!(snapshot["seconds_left"], Value::Null);

        cancel(&pipeline);
        assert_eq!(pipeline.status()["snapshot"], Value::Null);
    });
}

#[test]
fn it_shows_a_snapshot_until_its_last_row_is_acknowledged() {
    on(SOURCES, |kind| {
        let (db, endpoint) = (shop(kind, 1), Endpoint::start());
        let mut pipeline = Pipeline::new(&db);
        // The long interval leaves the flush to the snapshot's end.
        pipeline.source("start", "'latest'").sinks(&format!("{}flush.interval = '1h'", endpoint.sink()));
        let mut run = pipeline.start_streaming();
        endpoint.always(Reply::Hold);
        request(&pipeline, &db, "items", &["--blocking"]);
        run.wait_until("the row is posted", |_| endpoint.requests().iter().any(|post| post.body.contains("item 1")));
        let status = pipeline.status();
        let shown = json!([status["phase"], status["snapshot"]["mode"], status["snapshot"]["tables"]]);
        assert_eq!(shown, json!(["paused", "blocking", [full_name(&db, "items")]]));

        endpoint.always(Reply::Status(200));
        await_end(&pipeline, &mut run);
        assert_eq!(pipeline.status()["phase"], "streaming");
        assert_eq!(ids(&parse_lines(&endpoint.accepted()), "read"), [1]);
        run.stop();
    });
}
