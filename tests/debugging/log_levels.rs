//! A plugin's `log-level` takes the place of the process's, for that plugin alone.

use serde_json::{Value, json};

use crate::support::endpoint::{Endpoint, Reply};
use crate::support::probes::probe_transform;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, parse_lines};

#[test]
fn each_level_adds_denials_then_prints_then_requests() {
    let (db, granted, denied) = (shop(0), Endpoint::start(), Endpoint::start());
    granted.always(Reply::Status(404));
    let steps = json!([["get", granted.url()], ["get", denied.url()]]);
    let probe = |name: &str, level: &str| {
        let rest = format!("name = '{name}'\nallow.http = ['{}']\n{level}", granted.address());
        probe_transform(&format!("action = 'reach', steps = {steps}"), &rest)
    };
    let levels = ["error", "warn", "info", "DEBUG"].map(|level| probe(level, &format!("log-level = '{level}'")));
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&(levels.concat() + &probe("unset", ""))).catch_up();

    let signs = [
        format!("not allowed to reach {}", denied.address()),
        "reached [".into(),
        format!("GET {} answered 404 Not Found after ", granted.origin()),
    ];
    for (row, process, unset) in [(1, "error", 0), (2, "debug", 3)] {
        insert(&db, row..=row);
        let arguments = ["run", "--until-caught-up", "--log-format", "json", "--log-level", process];
        let log = parse_lines(&pipeline.command(&arguments).succeeds().stderr);
        for (name, count) in [("error", 0), ("warn", 1), ("info", 2), ("DEBUG", 3), ("unset", unset)] {
            let says =
                |line: &Value, sign: &str| line["plugin"] == name && line["message"].as_str().unwrap().contains(sign);
            let shown = signs.each_ref().map(|sign| log.iter().any(|line| says(line, sign)));
            assert_eq!(shown, [0, 1, 2].map(|nth| nth < count), "{name}, in a process at {process}: {log:#?}");
        }
    }
    assert_eq!(denied.requests().len(), 0);
}

#[test]
fn a_request_is_logged_without_its_path_headers_or_rows() {
    let (db, endpoint) = (shop(1), Endpoint::start());
    endpoint.first(&[Reply::Status(503), Reply::HangUp]);
    let mut pipeline = Pipeline::new(&db);
    let origin = endpoint.origin();
    pipeline.sinks(&format!(
        "[[sink]]\nplugin = 'http'\nlog-level = 'trace'\nconfig.url = '{origin}/hooks/hush?key=mum'\n\
         config.headers.Authorization = 'Bearer sesame'"
    ));
    let outcomes = ["answered 503", "failed (", "answered 200"].map(|outcome| format!("POST {origin} {outcome}"));
    let outcome = pipeline.catch_up().logs(&outcomes.each_ref().map(String::as_str));
    outcome.logs(&["it opens with allow = { http = "]).never_shows(&["hush", "mum", "sesame", "item 1"]);
}
