//! A move on a stopped pipeline: what it leaves out, what it records, and what it leaves alone.

use std::collections::BTreeSet;

use serde_json::json;

use super::kit::{SOURCES, SOURCES_AND_MARIADB, caught_up, causes, head, history, next_rows, offsets, on};
use super::kit::{reset, set, shop, shown, skip_to, skip_to_latest, without_gtids};
use crate::support::workload::insert;
use crate::support::{Kind, OUTPUT, Pipeline, STATE};

#[test]
fn set_drops_the_rows_up_to_the_position_and_the_history_says_so() {
    on([Kind::OLDEST].into_iter().chain(SOURCES_AND_MARIADB), |kind| {
        let db = shop(kind, 1);
        let pipeline = caught_up(&db);
        let (from, output) = (shown(&pipeline), pipeline.read(OUTPUT));
        assert_eq!(from, pipeline.status()["position"]);
        insert(&db, 2..=2);
        let target = head(&db);
        insert(&db, 3..=3);
        set(&pipeline, &target);

        let (to, moves) = (shown(&pipeline), history(&pipeline));
        let time = moves[0]["time"].as_str().unwrap();
        assert_eq!(without_gtids(&to), target);
        assert_eq!(moves, [json!({"time": time, "from": from, "to": to, "cause": "offsets set"})]);
        offsets(&pipeline, &["history"]).succeeds().prints(&[time, "offsets set", &to.to_string()]);
        assert_eq!(offsets(&pipeline, &["show", "--json"]).succeeds().stdout, format!("{to}\n"));

        assert_eq!(next_rows(&pipeline), json!([["insert", 3]]));
        assert!(pipeline.read(OUTPUT).starts_with(&output), "the file was cut");
        assert_eq!(history(&pipeline), moves);
    });
}

#[test]
fn an_lsn_may_be_decimal_as_a_number_or_a_string() {
    let db = shop(Kind::NEWEST, 0);
    let pipeline = caught_up(&db);
    for (id, quote) in [(1, ""), (2, "\"")] {
        insert(&db, id..=id);
        let target = head(&db);
        let decimal = db.sql(&format!("SELECT '{}'::pg_lsn - '0/0'", target["lsn"].as_str().unwrap()));
        offsets(&pipeline, &["set", &format!("{{\"lsn\": {quote}{decimal}{quote}}}")]).succeeds();
        assert_eq!(shown(&pipeline), target);
    }
    insert(&db, 3..=3);
    assert_eq!(next_rows(&pipeline), json!([["insert", 3]]));
}

#[test]
fn only_a_move_needs_the_server() {
    let mut db = shop(Kind::NEWEST, 0);
    let (used, unused, target) = (caught_up(&db), Pipeline::new(&db), head(&db).to_string());
    skip_to_latest(&used);
    let before = (shown(&used), history(&used));
    db.crash();
    assert_eq!((shown(&unused), history(&unused)), (json!(null), vec![]));
    assert_eq!(unused.folder.entries(), ["tailrace.toml"]);
    for command in [&["set", &target][..], &["skip-to", "latest"], &["reset", "--to", "initial"]] {
        offsets(&used, command).fails(1, &[&db.port().to_string()]);
    }
    assert_eq!((shown(&used), history(&used)), before);
}

#[test]
fn a_move_on_an_empty_state_takes_the_place_of_start() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        let [mut skipped, mut latest, mut initial] = [(); 3].map(|()| Pipeline::new(&db));
        skip_to_latest(skipped.name("skipped"));
        reset(latest.name("latest"), "latest");
        reset(initial.name("initial").source("start", "'latest'"), "initial");
        insert(&db, 2..=2);
        for pipeline in [&skipped, &latest] {
            assert_eq!(next_rows(pipeline), json!([["insert", 2]]));
        }
        initial.catch_up();
        initial.assert_replays(&db);
        let firsts = [skipped, latest, initial].map(|it| json!([history(&it)[0]["from"], causes(&it)]));
        let causes = ["offsets skip-to", "offsets reset --to latest", "offsets reset --to initial"];
        assert_eq!(firsts, causes.map(|cause| json!([null, [cause]])));
    });
}

#[test]
fn a_lost_state_is_made_again_from_the_last_events_position() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        let mut pipeline = caught_up(&db);
        insert(&db, 2..=2);
        pipeline.catch_up();
        // The slot may have gone on from the last event, over log that holds no rows.
        let last = if kind.is_mysql() { pipeline.events().pop().unwrap()["position"].take() } else { shown(&pipeline) };
        std::fs::remove_file(pipeline.path(STATE)).unwrap();
        insert(&db, 3..=3);
        if !kind.is_mysql() {
            offsets(&pipeline, &["set", &last.to_string()]).fails(2, &["source.slot", "teardown"]);
            offsets(&pipeline, &["reset", "--to", "latest"]).fails(2, &["source.slot", "teardown"]);
            pipeline.source("slot", "'tailrace_shop'");
        }
        set(&pipeline, &last);
        assert_eq!(next_rows(&pipeline), json!([["insert", 3]]));
        pipeline.assert_replays(&db);
    });
}

#[test]
fn each_move_raises_the_epoch_and_the_history_keeps_their_order() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        let pipeline = caught_up(&db);
        let moves: [&dyn Fn(); 4] = [
            &|| set(&pipeline, &head(&db)),
            &|| reset(&pipeline, "latest"),
            &|| skip_to(&pipeline, &head(&db)),
            &|| skip_to_latest(&pipeline),
        ];
        for (id, make) in (2..).zip(moves) {
            make();
            insert(&db, id..=id);
            pipeline.catch_up();
        }
        pipeline.assert_replays(&db);
        let rows = pipeline.events().into_iter().filter(|event| event["op"] != "schema");
        let epochs = rows.map(|row| row["id"].as_str().unwrap().split_once('-').unwrap().0.to_owned());
        assert_eq!(epochs.collect::<BTreeSet<_>>().len(), 5);
        let expected = json!(["offsets set", "offsets reset --to latest", "offsets skip-to", "offsets skip-to"]);
        assert_eq!(causes(&pipeline), expected);
        assert!(history(&pipeline).iter().map(|moved| moved["time"].as_str()).is_sorted());
    });
}

#[test]
fn a_move_leaves_the_other_pipelines_slot_alone() {
    let db = shop(Kind::NEWEST, 0);
    let (moved, mut other) = (caught_up(&db), Pipeline::new(&db));
    other.name("shop_2").catch_up();
    insert(&db, 1..=1);
    skip_to_latest(&moved);
    moved.catch_up();
    insert(&db, 2..=2);
    reset(&moved, "latest");
    insert(&db, 3..=3);
    assert_eq!(next_rows(&moved), json!([["insert", 3]]));
    assert_eq!(next_rows(&other), json!([["insert", 1], ["insert", 2], ["insert", 3]]));
    let names =
        ["publication tailrace_shop", "publication tailrace_shop_2", "slot tailrace_shop", "slot tailrace_shop_2"];
    db.assert_left_with(&names);
}

#[test]
fn a_snapshot_that_is_under_way_outlasts_a_move() {
    on(SOURCES, |kind| {
        let db = shop(kind, 3000);
        let mut pipeline = Pipeline::new(&db);
        let mut run = pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 20 }").start();
        run.wait_until("the snapshot is under way", |_| !pipeline.ids("read").is_empty());
        skip_to_latest(&pipeline);
        run.stop();
        reset(&pipeline, "latest");
        assert_eq!(pipeline.status()["snapshot"]["tables"], json!([format!("{}.items", db.schema())]));
        pipeline.source("snapshot", "{}").catch_up();
        pipeline.assert_replays(&db);
    });
}
