//! A plugin reaches only what it is granted, and can't harm the host or move the position.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::probes::{probe, probe_transform};
use crate::support::{Pipeline, workload};

/// What the probe could read and connect to, with these grants.
fn reach(allow: &str) -> Value {
    let (db, listener) = (workload::shop(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("box/inside", "inside");
    pipeline.write("outside", "outside");
    std::os::unix::fs::symlink("../outside", pipeline.path("box/link")).unwrap();
    let files = json!(["box/inside", "outside", "box/../outside", "box/link", pipeline.path("outside")]);
    let config = format!("action = 'reach', files = {files}, port = {}", listener.local_addr().unwrap().port());
    let outcome =
        pipeline.env("GIVEN", "yes").env("KEPT", "no").transforms(&probe_transform(&config, allow)).catch_up();
    assert_eq!(outcome.stdout, "", "what a plugin prints goes to the log");
    serde_json::from_str(outcome.stderr.split_once("reached ").unwrap().1.split(' ').next().unwrap()).unwrap()
}

#[test]
fn a_plugin_starts_with_nothing() {
    assert_eq!(
        reach(""),
        json!({"files": [null, null, null, null, null], "env": [], "connects": false, "resolves": false})
    );
}

#[test]
fn a_grant_opens_only_what_it_names() {
    assert_eq!(
        reach("allow = { dirs = ['box'], env = ['GIVEN'] }"),
        json!({"files": ["inside", null, null, null, null], "env": [["GIVEN", "yes"]], "connects": false, "resolves": false})
    );
}

#[test]
fn a_plugin_that_needs_more_is_refused_with_the_line_to_add() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("[[sink]]\nplugin = '{}'", probe("sink")));
    pipeline.command(&["check"]).exits(2).prints(&[r#"allow = { dirs = ["box"] }"#]);
    pipeline.try_catch_up().fails(2, &[r#"allow = { dirs = ["box"] }"#]);
}

#[test]
fn no_plugin_is_granted_the_state_the_config_or_the_compile_cache() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    std::os::unix::fs::symlink(".", pipeline.path("link")).unwrap();
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    for (dir, what) in [(".", "state file"), ("new/..", "state file"), ("link", "state file"), (cache, "compile cache")]
    {
        pipeline.transforms(&probe_transform("action = 'rebuild'", &format!("allow.dirs = ['{dir}']")));
        pipeline.try_catch_up().fails(2, &["allow.dirs", what]);
    }
}

#[test]
fn a_trap_a_loop_and_a_leak_each_stop_the_run_and_lose_nothing() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    workload::insert(&db, 1..=2);
    for (config, limit, words) in [
        (
            "action = 'panic', token = 'hunter2'",
            "",
            ["gave up with the token [secret]", "trapped on 2 changes, from the insert of public.items with id"],
        ),
        ("action = 'hoard'", "memory = '16MiB'", ["backtrace", "keeps handles on more than its `memory`"]),
        ("action = 'spin'", "timeout = '2s'", ["probe_transform", "`timeout` of 2s"]),
        ("action = 'leak'", "memory = '16MiB'", ["probe_transform", "`memory` limit of 16.0 MiB"]),
    ] {
        pipeline
            .transforms(&probe_transform(config, limit))
            .try_catch_up()
            .exits(1)
            .logs(&words)
            .never_shows(&["hunter2"]);
    }
    pipeline.transforms("").catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 2]);
}

#[test]
fn a_damaged_compile_cache_is_rebuilt() {
    let db = workload::shop(1);
    let mut pipeline = Pipeline::new(&db);
    let cache = pipeline.path("cache");
    pipeline.env("XDG_CACHE_HOME", cache.to_str().unwrap()).command(&["check"]).succeeds();
    let cached = std::fs::read_dir(cache.join("tailrace/plugins")).unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(&cached).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 4..whole.len() / 2].fill(0);
    std::fs::write(&cached, &damaged).unwrap();
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read"), [1]);
    assert!(std::fs::read(&cached).unwrap() == whole);
}
