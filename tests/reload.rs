//! Swapping plugins in a running pipeline.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::delivery::kit::{FILE, SOURCES, cue, shop_on, store, stored};
use crate::support::endpoint::Endpoint;
use crate::support::workload::{Workload, insert, shop};
use crate::support::{Pipeline, Server, ids, wait_until};

fn mask(schema: &str, with: &str) -> String {
    format!("[[transform]]\nplugin = 'mask'\nconfig = {{ columns = ['{schema}.items.note'], with = '{with}' }}")
}

fn notes(events: &[Value]) -> Vec<&str> {
    events.iter().filter_map(|event| event["after"]["note"].as_str()).collect()
}

/// Inserts a row, and waits for it in the usual sink.
fn pass(db: &Server, pipeline: &Pipeline, id: i64) {
    insert(db, id..=id);
    wait_until("the row arrives", || pipeline.ids("insert").contains(&id));
}

#[test]
fn the_command_and_a_hangup_each_swap_a_transform() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.transforms(&mask("public", "first")).start_streaming();
    pass(&db, &pipeline, 1);
    pipeline.transforms(&mask("public", "second")).command(&["reload"]).succeeds().prints(&["reloaded", "`mask`"]);
    pass(&db, &pipeline, 2);
    pipeline.transforms("");
    run.send(Signal::HUP);
    run.wait_until("it has reloaded", |_| pipeline.status()["transforms"] == json!([]));
    pass(&db, &pipeline, 3);
    run.stop();
    assert_eq!(notes(&pipeline.events()), ["first", "second", "item 3"]);
    pipeline.command(&["reload"]).succeeds().prints(&["is not running"]);
}

#[test]
fn under_writes_a_sink_that_keeps_no_state_gets_each_change_once() {
    for kind in SOURCES {
        let (db, endpoint) = (shop_on(kind, 50), Endpoint::start());
        let hook = |path: usize| {
            let url = format!("{}/{path}", endpoint.origin());
            format!("{FILE}[[sink]]\nplugin = 'http'\nconfig.url = '{url}'\nflush.interval = '1h'\n")
        };
        let mut pipeline = Pipeline::new(&db);
        let mut run = pipeline.sinks(&hook(0)).start_streaming();
        let churn = Workload::Keyed.churn(&db, 50, 7);
        for path in 1..5 {
            let size = pipeline.output_size();
            run.wait_until("more has come", |_| pipeline.output_size() > size + 2000);
            pipeline.sinks(&hook(path)).command(&["reload"]).succeeds().never_shows(&["sent again"]);
        }
        drop(churn);
        run.stop();
        pipeline.catch_up();
        pipeline.assert_replays(&db);

        let ids = |events: Vec<Value>| {
            Vec::from_iter(events.iter().filter_map(|event| event["id"].as_str()).map(String::from))
        };
        let posted = endpoint.requests().iter().flat_map(|request| request.events()).collect();
        assert_eq!(ids(posted), ids(pipeline.events()));
        let mut paths = Vec::from_iter(endpoint.requests().iter().map(|request| request.path().to_owned()));
        paths.dedup();
        assert_eq!(paths[..4], ["/0", "/1", "/2", "/3"]);
    }
}

#[test]
fn whatever_is_refused_leaves_the_old_plugins_running() {
    let (db, old) = (shop(0), mask("public", "old"));
    let mut pipeline = Pipeline::new(&db);
    let run = pipeline.transforms(&old).start_streaming();
    let new = mask("public", "new");
    // Only opening it shows that this one is at fault.
    pipeline.write("taken/by-a-folder/file", "");
    let unopenable = format!("{FILE}[[sink]]\nname = 'second'\nplugin = 'file'\nconfig.path = 'taken/by-a-folder'");
    let refusals = [
        ("[[transform]]\nplugin = './missing.wasm'", FILE, "missing.wasm"),
        (&mask("pubilc", "new"), FILE, "did you mean `public.items.note`"),
        (&new, &unopenable, "sink `second`"),
    ];
    for (id, (transforms, sinks, cause)) in (1..).zip(refusals) {
        pipeline.transforms(transforms).sinks(sinks).command(&["reload"]).fails(2, &[cause, "Nothing was reloaded"]);
        pass(&db, &pipeline, id);
    }
    pipeline.sinks(FILE).source("reselect", "true").command(&["reload"]).fails(2, &["`source`", "takes a restart"]);
    pass(&db, &pipeline, 4);
    assert_eq!(pipeline.status()["sinks"].as_array().unwrap().len(), 1);
    run.stop();
    assert_eq!(notes(&pipeline.events()), ["old"; 4]);
}

#[test]
fn a_sink_that_is_added_can_be_filled_at_once_and_one_that_is_removed_holds_nothing_back() {
    let db = shop(2);
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    pipeline.sinks(&format!("{FILE}{}", store("store", "")));
    pipeline.command(&["reload"]).succeeds().logs(&["snapshot start --sink store"]);
    pipeline.command(&["snapshot", "start", "public.items", "--sink", "store"]).succeeds();
    run.wait_until("it is filled", |_| ids(&stored(&pipeline, "store"), "read") == [1, 2]);
    run.wait_until("the snapshot is done", |_| pipeline.status()["snapshot"].is_null());

    cue(&pipeline, "store", &["flush lose item 3"]);
    pass(&db, &pipeline, 3);
    run.wait_until("it is stuck", |_| pipeline.status()["sinks"][1]["retries"] != 0);
    pipeline.sinks(FILE).command(&["reload"]).succeeds();
    pass(&db, &pipeline, 4);
    run.stop();
    assert_eq!((pipeline.ids("read"), pipeline.ids("insert")), (vec![1, 2], vec![3, 4]));
}
