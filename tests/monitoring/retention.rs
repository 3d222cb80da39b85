//! The log, `status` and the metrics warn before the server removes log that the pipeline needs.

use serde_json::json;

use super::kit::Site;
use crate::delivery::kit::{SLOW, cue, store};
use crate::mysql::kit::{FLAVOURS, on, own_shop};
use crate::support::workload::{insert, shop};
use crate::support::{Kind, Pipeline, Run, Server};

fn set(db: &Server, setting: &str) {
    db.sql(&format!("ALTER SYSTEM SET {setting}; SELECT pg_reload_conf()"));
}

/// A run whose position is held before its first change, and which has found no cause to warn yet.
#[track_caller]
fn held_back(db: &Server, pipeline: &mut Pipeline, sinks: &str) -> (Site, Run) {
    let (site, mut run) = Site::start(pipeline, sinks);
    run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
    insert(db, 1..=1);
    run.wait_until("it has looked", |_| site.metric("retention_warning") == Some(0.0));
    (site, run)
}

#[track_caller]
fn warns(site: &Site, run: &mut Run, pipeline: &Pipeline, setting: &str) {
    run.wait_until("it warns", |_| site.metric("retention_warning") == Some(1.0));
    assert!(run.stderr().contains(&format!("raise `{setting}`")), "{}", run.stderr());
    run.wait_until("status warns", |_| pipeline.command(&["status"]).stdout.contains(&format!("raise `{setting}`")));
}

#[track_caller]
fn calms_down(site: &Site, mut run: Run) {
    run.wait_until("the warning is gone", |_| site.metric("retention_warning") == Some(0.0));
    assert_eq!(site.status()["warnings"], json!([]));
    run.stop().logs(&["no longer at risk"]);
}

#[test]
fn a_slot_that_holds_over_half_of_its_limit() {
    on([Kind::OLDEST, Kind::NEWEST], |kind| {
        let db = own_shop(kind, &[], 0);
        set(&db, "max_slot_wal_keep_size = '8MB'");
        let mut pipeline = Pipeline::new(&db);
        let (site, mut run) = held_back(&db, &mut pipeline, SLOW);
        // The test servers' segments have 1 MiB.
        for id in 2..=7 {
            db.sql("SELECT pg_switch_wal()");
            insert(&db, id..=id);
        }
        warns(&site, &mut run, &pipeline, "max_slot_wal_keep_size");
        assert!(site.metric("retained_bytes") > Some(f64::from(4 << 20)));
        assert!(site.metric("retention_left_bytes") > Some(0.0));
        assert!(db.holds("wal_status = 'reserved' FROM pg_replication_slots"));

        run.kill();
        pipeline.command(&["check"]).succeeds().prints(&["warning: retention is running out"]);
        let (site, mut run) = Site::start(&mut pipeline, SLOW);
        warns(&site, &mut run, &pipeline, "max_slot_wal_keep_size");
        set(&db, "max_slot_wal_keep_size = -1");
        calms_down(&site, run);
    });
}

#[test]
fn a_slot_that_is_idle_for_over_half_of_its_timeout() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "store", &["flush lose item 1"]);
    let (site, mut run) = held_back(&db, &mut pipeline, &store("store", ""));
    // The pauses between the failing sessions soon outgrow this. Only a checkpoint would invalidate the slot.
    set(&db, "idle_replication_slot_timeout = '1s'");
    run.wait_until("it warns", |run| run.stderr().contains("raise `idle_replication_slot_timeout`"));
    run.wait_until("the metrics warn", |_| site.metric("retention_warning") == Some(1.0));
    run.kill();
}

#[test]
fn a_binlog_that_is_past_half_of_its_life() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["binlog-expire-logs-seconds=86400"], 0);
        let mut pipeline = Pipeline::new(&db);
        let (site, mut run) = held_back(&db, &mut pipeline, SLOW);
        assert_eq!(site.metric("retention_left_seconds"), Some(86_400.0));
        // Only the next rotation would purge it.
        db.sql("FLUSH BINARY LOGS; SET GLOBAL binlog_expire_logs_seconds = 2");
        warns(&site, &mut run, &pipeline, "binlog_expire_logs_seconds");
        assert!(site.metric("retained_bytes") > Some(0.0));
        db.sql("SET GLOBAL binlog_expire_logs_seconds = 86400");
        calms_down(&site, run);
    });
}
