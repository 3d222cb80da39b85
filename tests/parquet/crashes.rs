//! Whichever side dies, no change is lost, and no partial or repeated file is visible.

use std::time::Duration;

use super::kit::{AT_ONCE, assert_current, assert_no_repeats, duck, files, folder_sink, lake, log};
use super::relay::Relay;
use super::s3::{Gateway, static_keys};
use crate::support::Server;
use crate::support::workload::{Workload, insert, shop};

#[test]
fn kills_under_churn_leave_a_folder_with_whole_files_and_each_change_once() {
    const ROWS: i64 = 30;
    let (db, workloads) = (Server::start(), [Workload::Keyless, Workload::Toasted]);
    workloads.iter().for_each(|workload| workload.create(&db, ROWS));
    let mut pipeline = lake(&db);
    pipeline.sinks(&folder_sink(AT_ONCE)).catch_up();
    let (place, count) = (pipeline.folder.path(), || files(&pipeline.path("lake/public")).len());

    for pause_ms in [0, 3, 10] {
        let (earlier, mut run) = (count(), pipeline.start_streaming());
        let _churns = workloads.map(|workload| workload.churn(&db, ROWS, pause_ms));
        run.wait_until("files arrive", |_| count() > earlier + 6);
        std::thread::sleep(Duration::from_millis(pause_ms));
        run.kill();
        assert_no_repeats(place);
    }
    pipeline.write("lake/_tailrace/shop/parquet/staged/cut-short.staged", "PAR1");
    pipeline.catch_up();
    assert_no_repeats(place);
    assert_current(place, &db, "visits", None);
    assert_current(place, &db, "documents", Some("id"));
    assert_eq!(files(&pipeline.path("lake/_tailrace")), ["shop/parquet/manifest.json"]);
}

#[test]
fn a_kill_or_a_lost_answer_at_any_write_to_s3_repeats_and_loses_nothing() {
    let (db, s3) = (shop(1), Gateway::start("kills"));
    db.sql("CREATE TABLE others (id int PRIMARY KEY)");
    let (relay, mut pipeline) = (Relay::to(s3.service.port()), lake(&db));
    pipeline.sinks(&s3.sink_at(&relay.origin(), &static_keys())).catch_up();

    // A flush of two files is two uploads, the manifest, and a copy and a delete for each.
    let (kills, lost_answers) = ((1..=7).map(|write| (write, true)), [1, 3, 4, 5].map(|write| (write, false)));
    for (id, (write, is_killed)) in (2..).zip(kills.chain(lost_answers)) {
        db.sql(&format!("BEGIN; INSERT INTO items VALUES ({id}); INSERT INTO others VALUES ({id}); COMMIT"));
        relay.break_at(write);
        let mut run = pipeline.spawn(&["run", "--until-caught-up"]);
        run.wait_until("the write is made", |_| relay.is_broken());
        if is_killed {
            run.kill();
            relay.mend();
            pipeline.catch_up();
        } else {
            relay.mend();
            run.wait().succeeds();
        }
        let own = Vec::from_iter(s3.keys().into_iter().filter(|key| !key.starts_with("public/")));
        assert_eq!(own, ["_tailrace/shop/s3/manifest.json"], "after write {write}");
    }
    let inserted = format!("SELECT id FROM {} WHERE _op = 'insert' ORDER BY _id", log("public/*"));
    let twice = (2..=12).flat_map(|id: i32| [id.to_string(), id.to_string()]);
    assert_eq!(duck(s3.fetch().path(), &inserted), Vec::from_iter(twice));
}

#[test]
fn an_outage_of_s3_is_waited_out() {
    let (db, mut s3) = (shop(1), Gateway::start("outage"));
    let mut pipeline = lake(&db);
    pipeline.sinks(&s3.sink_at(&s3.origin(), &format!("{}{AT_ONCE}", static_keys()))).catch_up();
    let count = |s3: &Gateway| s3.keys().iter().filter(|key| key.ends_with(".parquet")).count();
    let (earlier, mut run) = (count(&s3), pipeline.start_streaming());

    s3.service.crash();
    insert(&db, 2..=3);
    run.wait_until("the outage is logged", |run| run.stderr().contains("no answer from"));
    s3.service.recover();
    run.wait_until("a file arrives", |_| count(&s3) > earlier);
    run.stop();

    s3.service.crash();
    insert(&db, 4..=4);
    let mut run = pipeline.spawn(&["run", "--until-caught-up"]);
    run.wait_until("a run that begins in an outage logs it", |run| run.stderr().contains("no answer from"));
    s3.service.recover();
    run.wait().succeeds();
    let rows = duck(s3.fetch().path(), &format!("SELECT _op, id FROM {} ORDER BY _id", log("public/items")));
    assert_eq!(rows, ["read|1", "insert|2", "insert|3", "insert|4"]);
}

#[test]
fn files_that_are_finished_early_stay_hidden_until_their_flush() {
    let db = Server::start();
    db.sql("CREATE TABLE wide (id int PRIMARY KEY, body text)");
    let mut pipeline = lake(&db);
    pipeline.sinks(&folder_sink("flush.bytes = '1GiB'\nconfig.compression = 'none'")).catch_up();
    // 110 MiB, of which the server stores and logs little.
    db.sql("INSERT INTO wide SELECT id, repeat('x', 1 << 20) || id FROM generate_series(1, 110) id");
    let (visible, mut run) = (|| files(&pipeline.path("lake/public")), pipeline.start());
    run.wait_until("a file is staged", |_| !files(&pipeline.path("lake/_tailrace/shop/parquet/staged")).is_empty());
    run.kill();
    assert_eq!(visible(), [""; 0]);

    pipeline.catch_up();
    assert_eq!(visible().len(), 2);
    let whole = format!("SELECT id FROM {} WHERE strlen(body) > 1 << 20 ORDER BY _id", log("public/wide"));
    assert_eq!(duck(pipeline.folder.path(), &whole), Vec::from_iter((1..=110).map(|id: i32| id.to_string())));
    assert_eq!(files(&pipeline.path("lake/_tailrace")), ["shop/parquet/manifest.json"]);
}
