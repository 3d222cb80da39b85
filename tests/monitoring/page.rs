//! The page, in Chromium.

use serde_json::json;

use super::kit::{ODD_NAME, Site, create_odd_table};
use crate::delivery::kit::{FILE, KEEP_LETTERS, cue, gate, store};
use crate::support::Pipeline;
use crate::support::browser::Browser;
use crate::support::workload::{insert, shop};

const MARKUP: &str = "</p><script>alert(1)</script><img src=x onerror=alert(1)> &amp;";

#[test]
fn it_follows_a_pipeline_through_a_snapshot_a_reload_trouble_and_its_end() {
    let db = shop(0);
    create_odd_table(&db, 3000);
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&db.url_as("postgres:swordfish")).source("snapshot", "{ chunk-rows = 10, max-rate = 10 }");
    cue(&pipeline, "gate", &["apply hold item 1", "apply reject item 2"]);
    cue(&pipeline, "store", &["flush retry item 1"]);
    pipeline.write("store/excuse", MARKUP);
    let (site, mut run) = Site::start(&mut pipeline, "[[sink]]\nplugin = 'stdout'");

    let mut browser = Browser::open(&site.url());
    browser.shows(".node h3", &["postgres | stdout"]);
    browser.shows("#snapshot", &["initial", ODD_NAME]);
    browser.shows(".node.slow", &["postgres", "bottleneck"]);
    let has_risen = |chart| format!("document.querySelector('#{chart}-chart .curve').getBBox().y < 99");
    run.wait_until("the throughput is drawn", |_| browser.evaluate(&has_risen("throughput")) == true);
    assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    pipeline.command(&["snapshot", "stop"]).succeeds();
    browser.shows("#phase", &["streaming"]);

    pipeline.transforms(&gate(KEEP_LETTERS)).sinks(&site.beside(&format!("{FILE}{}", store("store", ""))));
    pipeline.command(&["reload"]).succeeds();
    browser.shows(".node h3", &["postgres | gate | file | store"]);
    insert(&db, 1..=2);
    browser.shows("#verdict", &["The transform “gate” holds the pipeline back."]);
    browser.shows(".node.slow", &["gate", "bottleneck"]);
    run.wait_until("the lag is drawn", |_| browser.evaluate(&has_risen("lag")) == true);
    cue(&pipeline, "gate", &["apply reject item 2"]);
    browser.shows(".node.bad", &["store", "retrying"]);
    browser.shows(".notice.bad", &["Last error", MARKUP, "Nothing is lost", "tailrace reload"]);
    browser.shows(".notice.slow", &["1 row is set aside"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('main img, main script, form, button').length"), 0);
    let all = [browser.evaluate("document.body.innerHTML").to_string(), site.body("/status"), site.body("/metrics")];
    assert!(!all.concat().contains("item ") && !all.concat().contains("swordfish"), "{all:?}");

    cue(&pipeline, "store", &[]);
    browser.shows(".notice.past", &["recovered"]);
    browser.shows("#verdict", &["Keeping up."]);
    assert!(site.body("/page.json").contains("\"lag\":"));

    run.stop();
    browser.shows("#phase", &["unreachable"]);
    let run = pipeline.start();
    browser.shows("#phase", &["streaming"]);
    assert_eq!(json!(browser.complaints()), json!([]));
    let asked = Vec::from_iter(browser.requested());
    assert!(asked.len() > 4 && asked.iter().all(|url| url.starts_with(&site.url())), "{asked:?}");
    run.stop();
}
