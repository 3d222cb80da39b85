//! `/metrics` counts exactly, and is what Prometheus, the alert rules and the manual take it for.

use std::collections::BTreeSet;
use std::fs::File;

use super::kit::{Site, create_odd_table, promtool};
use crate::delivery::kit::{FILE, KEEP_LETTERS, cue, dead_letters, gate, store, stored};
use crate::kit::{SOURCES, shop_on};
use crate::mysql::kit::on;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids, succeed};

fn names_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("tailrace_") || word.starts_with("process_")).collect()
}

#[test]
fn rows_are_counted_by_table_and_op_and_work_by_plugin() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 5);
        let mut pipeline = Pipeline::new(&db);
        let filter = "[[transform]]\nplugin = 'filter'\nconfig.where = 'row.id != 7'";
        let (site, mut run) = Site::start(pipeline.transforms(filter), FILE);
        run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
        db.sql("DELETE FROM items WHERE id = 1; UPDATE items SET n = 1 WHERE id < 4");
        insert(&db, 6..=8);
        run.wait_until("the rows arrive", |_| pipeline.ids("insert") == [6, 8]);
        run.wait_until("it has caught up", |_| site.metric("lag_seconds") == Some(0.0));

        assert_eq!(site.rows(&db), [5.0, 3.0, 2.0, 1.0]);
        for (stage, rows) in [("transform filter", 11.0), ("sink file", 10.0)] {
            assert_eq!(site.of_stage(stage, "plugin_rows_total"), Some(rows));
            assert_eq!(site.of_stage(stage, "plugin_retries_total"), Some(0.0));
            assert!(site.of_stage(stage, "plugin_seconds_total") > Some(0.0));
            assert!(site.of_stage(stage, "plugin_memory_bytes") >= Some(65_536.0));
        }
        assert!(site.of_stage("sink file", "plugin_flushes_total") >= Some(2.0));
        assert_eq!(site.metric("phase{phase=\"streaming\"}"), Some(1.0));
        assert_eq!(site.status()["process"], pipeline.status()["process"]);
        run.stop();
    });
}

#[test]
fn counts_go_on_across_a_reload_and_a_removed_plugin_leaves_none() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "gate", &["apply reject item 2"]);
    let (site, mut run) = Site::start(pipeline.transforms(&gate(KEEP_LETTERS)), &format!("{FILE}{}", store("old", "")));
    run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
    insert(&db, 1..=3);
    let are_both_given = || pipeline.ids("insert") == [1, 3] && ids(&stored(&pipeline, "old"), "insert") == [1, 3];
    run.wait_until("the rows arrive", |_| are_both_given());
    assert_eq!(site.metric("dead_letters"), Some(1.0));

    cue(&pipeline, "gate", &[]);
    pipeline.sinks(&site.beside(&format!("{}{FILE}", store("new", "")))).command(&["reload"]).succeeds();
    dead_letters(&pipeline, &["replay"]).succeeds();
    run.wait_until("the letter is delivered", |_| site.metric("dead_letters") == Some(0.0));
    assert_eq!(site.rows(&db)[1..], [3.0, 0.0, 0.0]);
    assert_eq!(site.of_stage("transform gate", "plugin_dead_letters_total"), Some(1.0));
    let given = |sink| site.of_stage(sink, "plugin_rows_total");
    run.wait_until("the sink that stays is two rows ahead", |_| {
        given("sink new").map(|n| n + 2.0) == given("sink file")
    });
    assert_eq!(given("sink old"), None);
    run.stop();
}

#[test]
fn promtool_accepts_them_with_any_names_and_the_manual_lists_each() {
    let db = shop(0);
    create_odd_table(&db, 3000);
    let mut pipeline = Pipeline::new(&db);
    let filter = "[[transform]]\nplugin = 'filter'\nconfig.where = 'true'\n";
    pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 20 }").transforms(&filter.repeat(2));
    let (site, mut run) = Site::start(&mut pipeline, FILE);
    let odd = r#"rows_total{table="public.<img src=x onerror=alert(1)>\"} 1\n\\n`é`",op="read"}"#;
    run.wait_until("the snapshot is under way", |_| site.metric("snapshot_rows") > Some(0.0));
    run.wait_until("its rows are counted", |_| site.metric(odd) > Some(0.0));
    assert!(site.metric("snapshot_tables") >= Some(1.0));
    assert!(site.of_stage("transform filter#2", "plugin_rows_total").is_some());

    let metrics = site.body("/metrics");
    run.stop();
    pipeline.write("metrics", &metrics);
    succeed(promtool().args(["check", "metrics"]).stdin(File::open(pipeline.path("metrics")).unwrap()));
    assert_eq!(names_in(include_str!("../../docs/monitoring.md")), names_in(&metrics));
    assert!(names_in(include_str!("../../examples/alerts.yml")).is_subset(&names_in(&metrics)));
}

#[test]
fn each_alert_fires_for_its_fault_alone() {
    succeed(promtool().args(["check", "rules", "examples/alerts.yml"]));
    succeed(promtool().args(["test", "rules", "tests/monitoring/alerts.yml"]));
}
