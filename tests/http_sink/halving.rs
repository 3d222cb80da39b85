//! A body that the service refuses is halved until the rows at fault are found.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{ONE_FLUSH, inserted, posting_to};
use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::workload::insert;
use crate::support::{ids, parse_lines};

#[test]
fn refused_rows_become_dead_letters_and_the_rest_arrive_once_and_in_order() {
    let has_failed = AtomicBool::new(false);
    let endpoint = Endpoint::serve(move |post| {
        let rows = ids(&post.events(), "insert");
        let status = match rows.len() {
            7.. => 413,
            _ if rows.contains(&7) => 422,
            _ if rows.contains(&20) => 400,
            // An outage in the middle of the search.
            _ if rows.contains(&12) && !has_failed.swap(true, Ordering::Relaxed) => 503,
            _ => 200,
        };
        Response::new(status).body(post.body.clone())
    });
    let (db, endpoint, pipeline) = posting_to(endpoint, &format!("{ONE_FLUSH}on-error = 'dead-letter'"));
    insert(&db, 1..=9);
    insert(&db, 10..=20);
    pipeline.catch_up().never_shows(&["item 7", "item 20"]);

    assert_eq!(inserted(&endpoint.accepted()), Vec::from_iter((1..20).filter(|id| *id != 7)));
    assert_eq!(endpoint.requests().iter().filter(|post| post.reply == Reply::Status(503)).count(), 1);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let reason = |status: u16| format!("{} answered {status}", endpoint.address());
    assert_eq!(
        Value::from_iter(letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]]))),
        json!([[7, reason(422)], [20, reason(400)]])
    );
}

#[test]
fn without_dead_letters_the_run_stops_at_the_refused_row() {
    let endpoint = Endpoint::serve(|post| Response::new(if post.body.contains("item 3") { 422 } else { 200 }));
    let (db, endpoint, pipeline) = posting_to(endpoint, ONE_FLUSH);
    insert(&db, 1..=5);
    let words = ["rejected the insert of public.items", "answered 422"];
    pipeline.try_catch_up().fails(1, &words).never_shows(&["item 3"]);
    assert_eq!(inserted(&endpoint.accepted()), [1, 2]);
}
