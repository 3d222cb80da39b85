//! A plugin reaches only what it is granted, and can't harm the host or move the position.

mod components;
mod grants;
mod greeter;
mod lent;
mod limits;
mod needs;
mod network;

use serde_json::{Deserializer, Value};

use crate::support::probes::probe_transform;
use crate::support::{Outcome, Pipeline, Server};

/// A `[[transform]]` section for the probe, which tries these steps at each call.
fn explorer(steps: &Value, rest: &str) -> String {
    probe_transform(&format!("action = 'reach', steps = {steps}"), rest)
}

/// Runs the probe on a new row of `items`, however that ends.
#[track_caller]
fn try_reach(db: &Server, pipeline: &mut Pipeline, steps: &Value, rest: &str) -> Outcome {
    db.sql("INSERT INTO items (id) SELECT count(*) + 1 FROM items");
    pipeline.transforms(&explorer(steps, rest)).try_catch_up()
}

/// What came of each step.
#[track_caller]
fn reach(db: &Server, pipeline: &mut Pipeline, steps: &Value, rest: &str) -> (Value, Outcome) {
    let outcome = try_reach(db, pipeline, steps, rest).succeeds().logs(&["reached ["]);
    assert_eq!(outcome.stdout, "", "what a plugin prints goes to the log");
    let start = outcome.stderr.find("reached [").unwrap() + "reached ".len();
    let report = Deserializer::from_str(&outcome.stderr[start..]).into_iter::<Value>().next().unwrap().unwrap();
    (report, outcome)
}
