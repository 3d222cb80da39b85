//! A standby that keeps a copy of the slot is promoted.

use std::fs;

use super::page::recipe;
use super::{MISSED, POSTGRES, assert_whole, delivered, since_snapshot};
use crate::support::workload::{Workload, insert};
use crate::support::{Kind, Pipeline, Proxy, STATE, Server, wait_until};

const COPYING: [&str; 2] = ["hot_standby_feedback=on", "sync_replication_slots=on"];

/// Returns once the standby has a copy of the slot that outlasts its promotion.
fn standby_of(primary: &Server, pipeline: &Pipeline) -> Server {
    let standby = primary.standby(&COPYING);
    let mut run = pipeline.start();
    run.wait_until("the slot is copied", |_| {
        // The slot must first let go of all that the standby never had.
        primary.sql("SELECT pg_log_standby_snapshot()");
        standby.holds("count(*) = 1 FROM pg_replication_slots WHERE synced AND NOT temporary")
    });
    run.stop();
    standby
}

/// Does what `check` advises.
fn hold_stream_behind_standby(primary: &Server, pipeline: &Pipeline) {
    let advice = pipeline.command(&["check"]).succeeds().stdout;
    primary.sql(advice.split('`').find(|code| code.contains("synchronized_standby_slots")).unwrap());
    wait_until("it is in force", || primary.sql("SHOW synchronized_standby_slots") == "standby");
}

#[test]
fn with_the_slot_nothing_is_lost_or_repeated() {
    let recipe = recipe("PostgreSQL with a failover slot");
    let (mut primary, mut pipeline) = delivered(Kind::Postgres(17), &[]);
    let standby = standby_of(&primary, &pipeline);
    hold_stream_behind_standby(&primary, &pipeline);
    insert(&primary, 4..=4);
    pipeline.catch_up();
    primary.sql(MISSED);
    standby.await_replay_of(&primary);
    assert!(standby.holds("pg_promote()"));
    let has_left = "count(*) = 0 FROM pg_replication_slots WHERE active";
    wait_until("the primary misses its standby", || primary.holds(has_left));
    pipeline.command(&["check"]).succeeds().prints(&["the stream waits for a standby on the slot standby"]);
    primary.crash();

    recipe.assert_quotes("has taken over", &recipe.follow(&mut pipeline, &[("URL", &standby.url())]).stderr);
    assert_eq!(since_snapshot(&pipeline), ["insert 4", "delete 1", "update 2", "insert 3"]);
    assert_whole(&standby, &pipeline);
}

#[test]
fn a_running_pipeline_waits_for_the_promotion_and_goes_on_by_itself() {
    let (mut primary, mut pipeline) = delivered(POSTGRES, &[]);
    let (standby, address) = (standby_of(&primary, &pipeline), Proxy::to(&primary));
    hold_stream_behind_standby(&primary, &pipeline);
    let mut run = pipeline.url(address.url()).start_streaming();
    let churn = Workload::Keyed.churn(&primary, 50, 1);
    run.wait_until("changes arrive", |_| pipeline.output_size() > 20_000);
    drop(churn);
    primary.crash();

    address.redirect(&standby);
    run.wait_until("it waits", |run| run.stderr().contains("once it is promoted"));
    assert!(standby.holds("pg_promote()"));
    insert(&standby, 100..=100);
    run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&100));
    run.stop();
    assert_eq!(pipeline.ids("read").len(), 2);
    pipeline.assert_replays(&standby);
}

/// A promoted standby that lacks the row 4, which was delivered. Its log ends beyond the stream's position, and has
/// changes before that.
fn standby_that_was_behind() -> (Server, Pipeline) {
    let (mut primary, mut pipeline) = delivered(POSTGRES, &[]);
    let standby = standby_of(&primary, &pipeline);
    assert!(standby.holds("pg_promote()"));
    let padding = |bytes: u32| format!("SELECT pg_logical_emit_message(false, 'padding', repeat('x', {bytes}), true)");
    primary.sql(&padding(100_000));
    insert(&primary, 4..=4);
    pipeline.catch_up();
    primary.crash();
    standby.sql(MISSED);
    standby.sql(&padding(4_000_000));
    pipeline.url(&standby.url());
    (standby, pipeline)
}

#[test]
fn a_backup_from_past_the_promotion_goes_on_from_the_slot_and_only_a_restore_does() {
    let (standby, pipeline) = standby_that_was_behind();
    pipeline.command(&["state", "backup", "saved"]).succeeds();
    // As by a run on this server that is since lost, or a slot made anew. It stays before the first change.
    standby.sql(
        "SELECT pg_replication_slot_advance('tailrace_shop', min(lsn)) FROM pg_logical_slot_peek_binary_changes(
            'tailrace_shop', NULL, NULL, 'proto_version', '1', 'publication_names', 'tailrace_shop')",
    );
    pipeline.try_catch_up().fails(1, &["took over"]);

    fs::remove_file(pipeline.path(STATE)).unwrap();
    pipeline.command(&["state", "restore", "saved"]).succeeds().logs(&["taken over without", "--replace"]);
    pipeline.catch_up();
    assert_eq!(since_snapshot(&pipeline), ["insert 4", "delete 1", "update 2", "insert 3"]);
}

#[test]
fn a_standby_that_lacks_delivered_changes_stops_the_run_and_none_of_its_own_is_skipped() {
    let recipe = recipe("PostgreSQL with a standby that was behind");
    let (standby, mut pipeline) = standby_that_was_behind();
    let log = recipe.assert_symptom(&pipeline, 1, "took over");
    let lsn = log.split("took over at ").nth(1).and_then(|rest| rest.split(',').next()).unwrap();
    recipe.follow(&mut pipeline, &[("LSN", lsn)]);
    let mut later = since_snapshot(&pipeline);
    // The snapshot and the stream take turns, in no fixed order.
    later.sort();
    assert_eq!(later, ["delete 1", "insert 3", "insert 4", "read 2", "read 3", "truncate", "update 2"]);
    assert_whole(&standby, &pipeline);
}
