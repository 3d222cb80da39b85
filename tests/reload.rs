//! Swapping plugins in a running pipeline.

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::delivery::kit::{FILE, cue, gate, numbering_gate, store, stored};
use crate::kit::{SOURCES, shop_on};
use crate::monitoring::kit::Site;
use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::probes::probe;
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

#[test]
fn a_component_that_is_overwritten_goes_on_from_its_state_which_no_refusal_harms() {
    let (db, wasm) = (shop(0), std::fs::read(probe("transform")).unwrap());
    let (mut pipeline, numbering) = (Pipeline::new(&db), numbering_gate("").replace(&probe("transform"), "./own.wasm"));
    pipeline.write("own.wasm", &wasm);
    let run = pipeline.transforms(&numbering).start_streaming();
    pass(&db, &pipeline, 1);
    pipeline.write("own.wasm", &wasm[..wasm.len() / 2]);
    pipeline.command(&["reload"]).fails(2, &["own.wasm", "not a valid component"]);
    pass(&db, &pipeline, 2);
    // Had this one gone through, the state would have gone with its transform.
    pipeline.write("taken/file", "");
    pipeline.transforms("").sinks("[[sink]]\nplugin = 'file'\nconfig.path = 'taken'").command(&["reload"]).exits(2);
    pass(&db, &pipeline, 3);
    pipeline.write("own.wasm", &wasm);
    pipeline.transforms(&numbering).sinks(FILE).command(&["reload"]).succeeds();
    pass(&db, &pipeline, 4);
    run.stop();
    let serials = pipeline.events().into_iter().filter_map(|event| event["after"]["serial"].as_i64());
    assert_eq!(Vec::from_iter(serials), [1, 2, 3, 4]);
}

#[test]
fn the_old_plugins_go_on_with_their_old_secrets_if_a_new_one_is_refused() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("secret", "out/changes.jsonl");
    let run = pipeline.sinks("[[sink]]\nplugin = 'file'\nconfig.path = '${file:secret}'").start_streaming();
    pipeline.write("out/taken/file", "");
    pipeline.write("secret", "out/taken");
    pipeline.command(&["reload"]).fails(2, &["sink `file`", "Nothing was reloaded"]);
    pass(&db, &pipeline, 1);
    run.stop();
}

#[test]
fn a_hangup_frees_a_stuck_snapshot_and_logs_its_warnings() {
    let db = shop(300);
    let mut pipeline = Pipeline::new(&db);
    cue(&pipeline, "gate", &[r#"apply hold "item 150""#]);
    pipeline.source("snapshot", "{ chunk-rows = 20, workers = 1 }").transforms(&gate(""));
    let mut run = pipeline.sinks(&format!("{FILE}tables = ['public.items']")).start();
    run.wait_until("it is under way", |_| pipeline.read("gate/calls").contains("begin"));
    pipeline.transforms("").sinks(FILE);
    run.send(Signal::HUP);
    run.wait_until("it warns", |run| run.stderr().contains("its `tables` have changed"));
    run.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");
    run.stop();
    pipeline.assert_replays(&db);
}

#[test]
fn a_run_that_still_loads_its_plugins_answers_probes_and_misses_no_reload() {
    for by_hangup in [false, true] {
        let (db, site, wasm) = (shop(0), Site::reserve(), std::fs::read(probe("transform")).unwrap());
        let pin = hex::encode(Sha256::digest(&wasm));
        let server = Endpoint::serve(move |_| Response::new(200).body(wasm.clone()));
        server.always(Reply::Hold);
        // The cache must not know it.
        let url = format!("{}/{}.wasm", server.origin(), fastrand::u64(..));
        let mut pipeline = Pipeline::new(&db);
        pipeline.transforms(&format!("[[transform]]\nplugin = '{url}'\nsha256 = '{pin}'\nconfig.action = 'reach'"));
        let mut run = pipeline.sinks(&site.beside(FILE)).start();
        run.wait_until("it has asked", |_| !server.requests().is_empty());
        assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| site.code(path)), [200, 503, 200]);
        assert_eq!(pipeline.status()["phase"], "starting");

        pipeline.transforms(&mask("public", "late"));
        let mut command = (!by_hangup).then(|| pipeline.spawn(&["reload"]));
        match &mut command {
            Some(command) => command.wait_until("it waits", |command| command.stderr().contains("is at it")),
            None => run.send(Signal::HUP),
        }
        server.always(Reply::Status(200));
        if let Some(command) = command {
            command.wait().succeeds().prints(&["reloaded"]);
        }
        run.wait_until("it has reloaded", |run| run.stderr().contains("reloaded") && site.code("/readyz") == 200);
        // It is ready while its snapshot is still to come, which would read the row too.
        run.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");
        pass(&db, &pipeline, 1);
        run.stop().never_shows(&["Nothing was reloaded"]);
        assert_eq!(notes(&pipeline.events()), ["late"]);
    }
}
