//! Failures that may pass.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::kit::{KEEP_LETTERS, cue, gate, letters, started, store, stored, taker_of, text};
use crate::support::ids;
use crate::support::workload::{insert, shop};

#[test]
fn status_shows_a_retry_while_it_lasts_and_counts_it_afterwards() {
    let db = shop(0);
    let pipeline = started(&db, &gate("on-error = 'retry'\nworkers = 2"), &store("store", KEEP_LETTERS));
    let mut run = pipeline.start_streaming();
    for (id, call, role) in [(1, "apply", "transforms"), (2, "write", "sinks")] {
        let shown = || pipeline.status()[role][0].clone();
        let mut stage = shown();
        assert_eq!(json!([stage["error"], stage["retrying"], stage["retries"]]), json!([null, null, 0]));

        cue(&pipeline, taker_of(call), &[&format!(r#"{call} retry "item {id}""#)]);
        let began = Instant::now();
        insert(&db, id..=id);
        run.wait_until("it has tried thrice", |_| {
            stage = shown();
            stage["retrying"]["attempts"].as_u64() >= Some(3)
        });
        let seconds = |field: &str| stage["retrying"][field].as_f64().unwrap();
        assert!(text(&stage["error"]).contains("cued to be busy"), "{stage}");
        assert!((0.0..=began.elapsed().as_secs_f64() + 1.0).contains(&seconds("seconds")), "{stage}");
        assert!(seconds("next_in_seconds") >= 0.0, "{stage}");
        pipeline.command(&["status"]).succeeds().prints(&["retrying", "cued to be busy"]);

        cue(&pipeline, taker_of(call), &[]);
        run.wait_until("it has recovered", |_| {
            stage = shown();
            stage["error"].is_null() && stage["retrying"].is_null()
        });
        assert!(stage["retries"].as_u64() >= Some(2), "{stage}");
        run.wait_until("the row arrives", |_| ids(&stored(&pipeline, "store"), "insert").contains(&id));
    }
    run.stop();
    assert_eq!(ids(&stored(&pipeline, "store"), "insert"), [1, 2]);
    assert_eq!(letters(&pipeline), [] as [Value; 0]);
}

#[test]
fn retry_for_bounds_every_kind_of_retry_and_stop_allows_none() {
    const BRIEFLY: &str = "on-error = 'dead-letter'\nretry-for = '500ms'";
    let db = shop(0);
    let mut pipeline = started(&db, &gate(BRIEFLY), &store("store", BRIEFLY));
    insert(&db, 1..=1);
    for (call, mishap, rest, words) in [
        ("apply", "retry", BRIEFLY, ["`retry-for`", "cued to be busy"]),
        ("flush", "retry", BRIEFLY, ["`retry-for`", "cued to be busy"]),
        // Each new instance opens and writes well, which must not count as a recovery.
        ("flush", "lose", BRIEFLY, ["`retry-for`", "cued to forget"]),
        ("apply", "hold", "on-error = 'retry'\nretry-for = '500ms'\ntimeout = '2s'", ["`retry-for`", "`timeout`"]),
        ("write", "retry", "on-error = 'stop'", ["store", "cued to be busy"]),
        ("flush", "lose", "on-error = 'stop'", ["store", "cued to forget"]),
    ] {
        println!("with {call} {mishap}");
        let (of_gate, of_store) = if call == "apply" { (rest, "") } else { ("", rest) };
        pipeline.transforms(&gate(of_gate)).sinks(&store("store", of_store));
        cue(&pipeline, taker_of(call), &[&format!(r#"{call} {mishap} "item 1""#)]);
        let began = Instant::now();
        pipeline.try_catch_up().fails(1, &words);
        assert!(!rest.contains("retry-for") || began.elapsed() >= Duration::from_millis(500));
        cue(&pipeline, taker_of(call), &[]);
    }
    pipeline.catch_up();
    assert_eq!(ids(&stored(&pipeline, "store"), "insert"), [1]);
    assert_eq!(letters(&pipeline), [] as [Value; 0]);
}
