//! A move reaches a running pipeline, does not wait for a stuck sink, and is durable when the command returns.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, SOURCES, SOURCES_AND_MARIADB, caught_up, causes, head, history, next_rows};
use super::kit::{offsets, on, reset, set, shop, shown, skip_to, skip_to_latest, without_gtids};
use crate::support::probes::probe;
use crate::support::workload::{Workload, insert};
use crate::support::{Kind, Pipeline, Run, Server, ids, parse_lines};

/// A running pipeline whose only sink can't flush row 1 until `box/stall` is removed.
fn stuck(db: &Server) -> (Pipeline, Run) {
    let mut pipeline = Pipeline::new(db);
    pipeline.sinks(&format!("[[sink]]\nplugin = '{}'\nallow.dirs = ['box']", probe("sink"))).catch_up();
    let mut run = pipeline.start_streaming();
    pipeline.write("box/stall", "");
    insert(db, 1..=1);
    run.wait_until("the sink is stuck", |_| pipeline.status()["sinks"][0]["error"] != Value::Null);
    (pipeline, run)
}

fn free(pipeline: &Pipeline) {
    std::fs::remove_file(pipeline.path("box/stall")).unwrap();
}

fn flushed_keys(pipeline: &Pipeline) -> Vec<Value> {
    let inserts = parse_lines(&pipeline.read("box/calls")).into_iter().filter(|call| call["op"] == "insert");
    inserts.map(|call| serde_json::from_str(call["key"].as_str().unwrap()).unwrap()).collect()
}

#[test]
fn a_move_past_a_stuck_sink_outlasts_a_kill() {
    on(SOURCES_AND_MARIADB, |kind| {
        let db = shop(kind, 0);
        let (pipeline, run) = stuck(&db);
        let target = head(&db);
        insert(&db, 2..=2);
        set(&pipeline, &target);
        run.kill();
        assert_eq!(causes(&pipeline), json!(["offsets set"]));
        assert_eq!(without_gtids(&history(&pipeline)[0]["to"]), target);
        free(&pipeline);
        pipeline.catch_up();
        assert_eq!(flushed_keys(&pipeline), [json!({"id": 2})]);
    });
}

#[test]
fn a_stuck_sink_loses_nothing_to_a_refusal_and_goes_on_after_a_skip() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let (pipeline, mut run) = stuck(&db);
        for position in [r#"{"lsn":"A0/0"}"#, r#"{"file":"binlog.900000","pos":4}"#] {
            offsets(&pipeline, &["set", position]).fails(2, &[]);
        }
        free(&pipeline);
        run.wait_until("the row arrives", |_| !flushed_keys(&pipeline).is_empty());

        pipeline.write("box/stall", "");
        insert(&db, 2..=2);
        skip_to(&pipeline, &head(&db));
        free(&pipeline);
        insert(&db, 3..=3);
        run.wait_until("a later row arrives", |_| flushed_keys(&pipeline).contains(&json!({"id": 3})));
        run.stop();
        assert_eq!(flushed_keys(&pipeline), [json!({"id": 1}), json!({"id": 3})]);
        assert_eq!(causes(&pipeline), json!(["offsets skip-to"]));
    });
}

#[test]
fn a_move_does_not_wait_for_a_sink_that_is_blocked_inside_a_call() {
    let db = shop(MYSQL, 0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks("[[sink]]\nplugin = 'stdout'").catch_up();
    insert(&db, 1..=5000);
    let shell = |script| Run::spawn(pipeline.program("sh").args(["-c", script]));
    shell("mkfifo pipe").wait().succeeds();
    let run = shell("exec \"$TAILRACE\" run 1<>pipe");
    // Only these bytes are ever read, and the rest is far more than a pipe holds.
    shell("head -c 2000 pipe").wait().succeeds();
    skip_to_latest(&pipeline);
    run.kill();
    insert(&db, 0..=0);
    assert_eq!(ids(&parse_lines(&pipeline.catch_up().stdout), "insert"), [0]);
}

#[test]
fn a_sink_that_keeps_its_own_watermark_gets_the_rewound_changes_again() {
    let db = shop(MYSQL, 0);
    let back = head(&db);
    let (pipeline, mut run) = stuck(&db);
    free(&pipeline);
    run.wait_until("the row arrives", |_| flushed_keys(&pipeline).len() == 1);
    set(&pipeline, &back);
    run.wait_until("the row arrives again", |_| flushed_keys(&pipeline).len() == 2);
    run.stop();
    pipeline.catch_up();
    assert_eq!(flushed_keys(&pipeline), [json!({"id": 1}), json!({"id": 1})]);
}

#[test]
fn rewinds_under_load_leave_the_copy_right() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 200);
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        let (back, churn) = (head(&db), Workload::Keyed.churn(&db, 200, 1));
        for _ in 0..3 {
            let size = pipeline.output_size();
            run.wait_until("changes flow", |_| pipeline.output_size() > size + 10_000);
            set(&pipeline, &back);
        }
        run.kill();
        drop(churn);
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn resets_under_load_leave_the_copy_right_and_the_run_going() {
    on(SOURCES, |kind| {
        let db = shop(kind, 200);
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        let churn = Workload::Keyed.churn(&db, 200, 2);
        for to in ["initial", "latest", "initial"] {
            reset(&pipeline, to);
        }
        drop(churn);
        insert(&db, 0..=0);
        run.wait_until("the last row arrives", |_| pipeline.ids("insert").contains(&0));
        run.stop();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn commands_that_meet_a_starting_run_and_each_other_all_succeed() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        let commands: [&[&str]; 5] = [
            &["offsets", "skip-to", "latest"],
            &["offsets", "show"],
            &["offsets", "reset", "--to", "latest"],
            &["status"],
            &["offsets", "history"],
        ];
        for (id, started_first) in (1..).zip([0, 1, 3, 5]) {
            let mut others: Vec<_> = commands[..started_first].iter().map(|it| pipeline.spawn(it)).collect();
            let mut run = pipeline.start();
            others.extend(commands[started_first..].iter().map(|it| pipeline.spawn(it)));
            others.into_iter().for_each(|command| drop(command.wait().succeeds()));
            insert(&db, id..=id);
            run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&id));
            run.stop();
        }
        assert_eq!((history(&pipeline).len(), pipeline.ids("insert")), (8, vec![1, 2, 3, 4]));
    });
}

#[test]
fn status_answers_and_a_run_starts_while_a_reset_waits_for_the_server() {
    let db = shop(Kind::NEWEST, 1);
    let pipeline = caught_up(&db);
    let before = shown(&pipeline);
    // A new slot waits for every open transaction.
    let mut open = db.session();
    open.sql("BEGIN; SELECT pg_current_xact_id()");
    let mut command = pipeline.spawn(&["offsets", "reset", "--to", "latest"]);
    command
        .wait_until("it waits", |_| db.holds("count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'transactionid'"));
    let mut run = pipeline.start();
    assert_eq!([pipeline.status()["position"].take(), shown(&pipeline)], [before.clone(), before]);
    open.sql("COMMIT");
    command.wait().succeeds();
    insert(&db, 2..=2);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [2]);
    run.stop();
    assert_eq!(next_rows(&pipeline), json!([]));
}
