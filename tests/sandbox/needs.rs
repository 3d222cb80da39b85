//! What a plugin declares, against what it is given. It connects to nothing here.

use serde_json::{Value, json};

use crate::support::certificates::Authority;
use crate::support::probes::probe_transform;
use crate::support::{Outcome, Pipeline, workload};

fn run(pipeline: &mut Pipeline, needs: &Value, rest: &str) -> Outcome {
    pipeline.transforms(&probe_transform(&format!("action = 'rebuild', needs = {needs}"), rest)).try_catch_up()
}

#[test]
fn the_lines_that_are_printed_for_servers_credentials_and_tls_are_enough() {
    let (db, authority) = (workload::shop(0), Authority::named("own"));
    let (mut pipeline, (certificate, key)) = (Pipeline::new(&db), authority.issue("client.test"));
    for (name, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate), ("key.pem", key)] {
        pipeline.write(name, pem);
    }
    let needs = json!([["net", "*.kafka.test:*"], ["aws"], ["tls", "ca.pem", "cert.pem", "key.pem"]]);
    let allow = r#"allow = { net = ["*.kafka.test:*"], aws = true }"#;
    let tls = r#"tls = { ca = "ca.pem", cert = "cert.pem", key = "key.pem" }"#;
    for (given, line) in [
        (String::new(), allow),
        ("allow.net = ['*.kafka.test:*']".into(), allow),
        (allow.into(), tls),
        (format!("{allow}\ntls = {{ cert = 'cert.pem', key = 'key.pem' }}"), tls),
    ] {
        run(&mut pipeline, &needs, &given).fails(2, &[line]);
    }
    run(&mut pipeline, &needs, &format!("{allow}\n{tls}")).succeeds();
}

#[test]
fn a_wildcard_covers_a_domain_or_a_hosts_ports_and_no_more() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    let grants = ["*.one.test:9092", "*.two.test:*", "kafka-*.test:9093", "db.test:*", "[::1]:*"];
    let within = ["a.one.test:9092", "A.b.ONE.test:9092", "a.two.test:1", "kafka-1.test:9093", "db.test:5", "[::1]:5"];
    let beyond = [
        "one.test:9092",
        "none.test:9092",
        "a.one.test:90",
        "a.one.test.other.test:9092",
        "other.test/.one.test:9092",
        "[a.two.test:1.other.test]:1",
        "*.one.test:*",
        "mysql-1.test:9093",
        "a.db.test:5",
        "[::2]:5",
    ];
    let needs = Value::from_iter(within.iter().chain(&beyond).map(|place| json!(["net", place])));
    let line = format!("allow = {{ net = {} }}", json!([&beyond[..], &grants[..]].concat()));
    run(&mut pipeline, &needs, &format!("allow.net = {}", json!(grants))).fails(2, &[&line]);

    for grant in ["*:*", "*.:1", "*one.test:1", "*.*.test:1", "*.0.0.1:1", "[::*]:1", "db.test:*2", "*.one.test"] {
        run(&mut pipeline, &json!([]), &format!("allow.net = ['{grant}']")).fails(2, &["`allow.net` lists"]);
    }
    for grant in ["*.one.test", "db.test:*"] {
        run(&mut pipeline, &json!([]), &format!("allow.http = ['{grant}']")).fails(2, &["`allow.http` lists"]);
    }
}
