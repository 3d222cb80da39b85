//! The `http` sink.

mod bodies;
mod formats;
mod halving;
mod oauth;
mod posts;
mod tls;

use crate::support::endpoint::Endpoint;
use crate::support::workload::shop;
use crate::support::{Pipeline, Server, ids, parse_lines};

/// Leaves the flush to the end of the run, so that a run makes one request.
const ONE_FLUSH: &str = "flush.interval = '1h'\n";

/// A pipeline that has had its first run, on an empty table. `rest` has further keys of the sink.
fn posting(rest: &str) -> (Server, Endpoint, Pipeline) {
    posting_to(Endpoint::start(), rest)
}

fn posting_to(endpoint: Endpoint, rest: &str) -> (Server, Endpoint, Pipeline) {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'latest'").sinks(&format!("{}{rest}", endpoint.sink())).catch_up();
    (db, endpoint, pipeline)
}

fn inserted(lines: &str) -> Vec<i64> {
    ids(&parse_lines(lines), "insert")
}
