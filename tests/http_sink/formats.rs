//! Formats that give a change no line, or two. `stdout` runs beside the sink.

use serde_json::{Value, json};

use super::{ONE_FLUSH, posting, posting_to};
use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::parse_lines;
use crate::support::workload::insert;

const DEBEZIUM: &str = "config.format = 'debezium'\n";

fn outline(lines: &str) -> Value {
    let id = |line: &Value| line[if line["op"] == "d" { "before" } else { "after" }]["id"].clone();
    parse_lines(lines).iter().map(|line| json!([line["op"], id(line)])).collect()
}

#[test]
fn halving_keeps_the_lines_of_a_change_together_and_posts_no_empty_body() {
    let endpoint = Endpoint::serve(|post| Response::new(if post.body.contains(r#""id":12,"#) { 422 } else { 200 }));
    let rest = format!("{ONE_FLUSH}{DEBEZIUM}on-error = 'dead-letter'\n[[sink]]\nplugin = 'stdout'\n{DEBEZIUM}");
    let (db, endpoint, pipeline) = posting_to(endpoint, &rest);
    insert(&db, 1..=2);
    db.sql("BEGIN; UPDATE items SET id = 11 WHERE id = 1; UPDATE items SET id = 12 WHERE id = 2; COMMIT");
    db.sql("ALTER TABLE items ADD extra int; DELETE FROM items WHERE id = 11");
    let printed = pipeline.catch_up().stdout;

    assert_eq!(outline(&printed), json!([["c", 1], ["c", 2], ["d", 1], ["c", 11], ["d", 2], ["c", 12], ["d", 11]]));
    assert_eq!(outline(&endpoint.accepted()), json!([["c", 1], ["c", 2], ["d", 1], ["c", 11], ["d", 11]]));
    assert!(endpoint.requests().iter().all(|post| !post.body.is_empty()));
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    assert_eq!(Value::from_iter(letters.iter().map(|letter| letter["event"]["after"]["id"].clone())), json!([12]));
}

#[test]
fn a_body_that_shows_the_time_is_the_same_when_it_is_sent_again() {
    let (db, endpoint, pipeline) = posting(&format!("{ONE_FLUSH}{DEBEZIUM}"));
    // The change of shape parts the rows into several batches.
    insert(&db, 1..=1);
    db.sql("ALTER TABLE items ADD extra int; DELETE FROM items");
    endpoint.first(&[Reply::Status(503)]);
    pipeline.catch_up();
    let [first, second] = &endpoint.requests()[..] else { panic!("not two posts") };
    assert_eq!(outline(&first.body), json!([["c", 1], ["d", 1]]));
    assert_eq!((&first.body, &first.headers), (&second.body, &second.headers));
}
