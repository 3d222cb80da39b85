//! In trouble, the probes, `/status` and the metrics say what is wrong and where.

use serde_json::{Value, json};

use super::kit::Site;
use crate::delivery::kit::{FILE, cue, gate, store, stored};
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids};

fn blamed(status: &Value) -> Value {
    let plugins = ["transforms", "sinks"].into_iter().filter_map(|role| status[role].as_array()).flatten();
    let stages = plugins.chain([&status["source"]]).filter(|stage| stage["bottleneck"] == true);
    stages.map(|stage| stage.get("name").unwrap_or(&stage["kind"]).clone()).collect()
}

#[test]
fn without_its_source_it_is_healthy_but_not_ready_and_its_lag_rises() {
    let mut db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let (site, mut run) = Site::start(pipeline.url(&db.url_as("postgres:swordfish")), FILE);
    db.crash();
    run.wait_until("it is not ready", |_| site.code("/readyz") == 503);
    run.wait_until("the lag rises", |_| site.metric("lag_seconds") > Some(1.0));
    assert_eq!(site.code("/healthz"), 200);
    let status = site.status();
    assert_eq!((&status["phase"], blamed(&status)), (&json!("starting"), json!(["postgres"])));
    assert!(status["last_error"]["remedy"].as_str().unwrap().contains("tailrace check"), "{status}");
    assert!(!status.to_string().contains("swordfish"), "{status}");

    db.recover();
    run.wait_until("it is ready again", |_| site.code("/readyz") == 200);
    run.wait_until("the lag is gone", |_| site.metric("lag_seconds") == Some(0.0));
    assert_eq!(site.status()["source"]["error"], json!(null));
    assert!(site.metric("restarts_total") >= Some(1.0));
    run.stop();
}

#[test]
fn the_stage_that_hangs_is_the_bottleneck() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "gate", &["apply hold item 1"]);
    cue(&pipeline, "store", &["write hold item 1"]);
    let (site, mut run) = Site::start(pipeline.transforms(&gate("")), &format!("{}{FILE}", store("store", "")));
    run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
    insert(&db, 1..=1);
    for (stage, name) in [("transform gate", "gate"), ("sink store", "store")] {
        run.wait_until("it is blamed", |_| blamed(&site.status()) == json!([name]));
        run.wait_until("the metrics agree", |_| site.of_stage(stage, "bottleneck") == Some(1.0));
        run.wait_until("it lags", |_| site.metric("lag_seconds") > Some(1.0) && site.metric("lag_bytes") > Some(0.0));
        cue(&pipeline, name, &[]);
    }
    run.wait_until("nothing is blamed", |_| blamed(&site.status()) == json!([]));
    run.stop();
}

#[test]
fn rows_that_are_read_again_for_a_failing_sink_count_once() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "store", &["flush lose item 2"]);
    let (site, mut run) = Site::start(&mut pipeline, &store("store", "retry-for = '1h'"));
    run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
    insert(&db, 1..=3);
    run.wait_until("it has failed again", |_| site.of_stage("sink store", "plugin_retries_total") >= Some(3.0));
    run.wait_until("the restarts are counted", |_| site.metric("restarts_total") >= Some(3.0));
    run.wait_until("it has failed for a while", |_| site.of_stage("sink store", "plugin_retrying_seconds") > Some(0.0));
    assert_eq!(site.code("/healthz"), 200);
    // A slow server may refuse a session in between, which is then the last error.
    run.wait_until("the sink alone is blamed, with its cause and its remedy", |_| {
        let status = site.status();
        let error = status["last_error"].to_string();
        (blamed(&status), &status["source"]["error"]) == (json!(["store"]), &json!(null))
            && error.contains("cued to forget")
            && error.contains("for 1h (its `retry-for`)")
    });

    cue(&pipeline, "store", &[]);
    insert(&db, 4..=4);
    run.wait_until("the rows arrive", |_| ids(&stored(&pipeline, "store"), "insert").contains(&4));
    assert_eq!(site.rows(&db), [0.0, 4.0, 0.0, 0.0]);
    run.stop();
}
