//! Stops, kills and cancellations at any moment lose no request, and leave none behind.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use super::kit::{SOURCES, WALK, assert_at_rest, await_end, busy_shop, cancel, churn, count, on, request};
use super::kit::{replay_since_visits_was_read, with_only_visits};
use crate::support::{OUTPUT, Pipeline, Run, parse_lines};

/// Waits for a seeded number of rows, or for the end if that comes first.
fn await_a_moment(pipeline: &Pipeline, run: &mut Run, rng: &mut Rng) {
    let target = count(pipeline, OUTPUT, "read") + rng.usize(..300);
    run.wait_until("the moment has come", |_| {
        let status = pipeline.status();
        status["running"] == true && (status["snapshot"].is_null() || count(pipeline, OUTPUT, "read") >= target)
    });
}

/// Not those of `documents`: even a cancelled snapshot reads a key again that has moved without its large value.
fn read_ids(pipeline: &Pipeline) -> BTreeSet<String> {
    let text = pipeline.read(OUTPUT);
    let is_read = |line: &&str| line.contains(r#""op":"read""#) && !line.contains(r#""table":"documents""#);
    let lines: String = text.split_inclusive('\n').filter(is_read).collect();
    parse_lines(&lines).iter().map(|event| event["id"].to_string()).collect()
}

#[test]
fn a_snapshot_under_churn_is_completed_through_stops_and_kills() {
    on(SOURCES, |kind| {
        for (seed, flags) in [(63, &["--replace"][..]), (64, &["--blocking"])] {
            let (db, mut rng) = (busy_shop(kind), Rng::with_seed(seed));
            let mut pipeline = with_only_visits(&db);
            pipeline.source("snapshot", WALK);
            let churn = churn(&db, seed);
            request(&pipeline, &db, "*", flags);
            for round in 0..4 {
                let mut run = pipeline.start();
                await_a_moment(&pipeline, &mut run, &mut rng);
                if round == 1 { drop(run.stop()) } else { run.kill() }
            }
            drop(churn);
            pipeline.catch_up();
            pipeline.assert_replays(&db);
            assert_at_rest(&pipeline);
        }
    });
}

#[test]
fn cancelled_snapshots_under_churn_neither_come_back_nor_harm_the_next() {
    on(SOURCES, |kind| {
        let (db, mut rng) = (busy_shop(kind), Rng::with_seed(65));
        let mut pipeline = with_only_visits(&db);
        let mut run = pipeline.source("snapshot", WALK).start_streaming();
        let churn = churn(&db, 65);
        for (round, flags) in [&["--blocking"][..], &[], &["--replace"], &["--blocking"]].into_iter().enumerate() {
            request(&pipeline, &db, "*", flags);
            await_a_moment(&pipeline, &mut run, &mut rng);
            if round < 2 {
                cancel(&pipeline);
                run.kill();
            } else {
                run.kill();
                cancel(&pipeline);
            }
            let known = read_ids(&pipeline);
            run = pipeline.start_streaming();
            assert_eq!(pipeline.status()["snapshot"], Value::Null);
            assert_eq!(read_ids(&pipeline).difference(&known).next(), None, "in round {round}");
        }
        request(&pipeline, &db, "*", &["--replace"]);
        await_end(&pipeline, &mut run);
        run.kill();
        let read = count(&pipeline, OUTPUT, "read");
        drop(churn);
        pipeline.catch_up();
        assert_eq!(count(&pipeline, OUTPUT, "read"), read);
        replay_since_visits_was_read(&db, &pipeline.events()).assert_same_as(&db.tables(), "the output");
    });
}
