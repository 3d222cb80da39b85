//! A log that no longer continues the stored position stops the run and names the way out. Nothing is skipped.

use super::kit::{FLAVOURS, MYSQL, NO_GTIDS, assert_inserted_once, caught_up, on, own_shop, reader_url};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Proxy, Server};

/// Each way of keeping a position: by MySQL's GTIDs, by MariaDB's, and by the file alone.
fn on_each_kind_of_position(test: impl Fn(Kind, &[&str])) {
    on(FLAVOURS, |kind| test(kind, &[]));
    println!("without GTIDs");
    test(Kind::Mysql(57), NO_GTIDS);
}

#[track_caller]
fn assert_stuck(pipeline: &Pipeline) {
    let before = (pipeline.rows(), pipeline.status()["position"].clone());
    for _ in 0..2 {
        pipeline.try_catch_up().fails(1, &["offsets reset"]);
    }
    assert_eq!((pipeline.rows(), pipeline.status()["position"].clone()), before);
}

fn reset_statement(kind: Kind) -> &'static str {
    if kind == MYSQL { "RESET BINARY LOGS AND GTIDS" } else { "RESET MASTER" }
}

fn reset_log(db: &Server, options: &str) {
    db.cut_connections();
    db.sql(&format!("{} {options}", reset_statement(db.kind())));
}

#[test]
fn a_purged_binlog_stops_the_run() {
    on_each_kind_of_position(|kind, settings| {
        let db = own_shop(kind, settings, 1);
        let pipeline = caught_up(&db);
        insert(&db, 2..=2);
        db.purge_binlogs();
        insert(&db, 3..=3);
        assert_stuck(&pipeline);
    });
}

#[test]
fn binlogs_that_were_all_delivered_may_be_purged() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&reader_url(&db)).catch_up();
        insert(&db, 1..=1);
        pipeline.catch_up();
        db.purge_binlogs();
        insert(&db, 2..=2);
        pipeline.catch_up().logs(&["is purged", "nothing is missing"]);
        assert_inserted_once(&pipeline, 2);
    });
}

#[test]
fn a_binlog_purged_while_the_connection_is_down_ends_the_retries() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let proxy = Proxy::to(&db);
        let mut pipeline = Pipeline::new(&db);
        let run = pipeline.url(proxy.url()).start_streaming();
        proxy.refuse();
        db.cut_connections();
        insert(&db, 1..=1);
        db.purge_binlogs();
        proxy.redirect(&db);
        run.wait().fails(1, &["offsets reset"]);
    });
}

#[test]
fn transactions_that_were_executed_but_never_logged_stop_the_run() {
    let db = own_shop(MYSQL, &[], 1);
    let pipeline = caught_up(&db);
    db.sql("SET GLOBAL gtid_purged = '+11111111-2222-3333-4444-555555555555:1-9'");
    insert(&db, 2..=2);
    assert_stuck(&pipeline);
}

#[test]
fn transactions_purged_before_the_first_run_are_no_gap() {
    let db = own_shop(MYSQL, &[], 0);
    db.sql("SET GLOBAL gtid_purged = '+11111111-2222-3333-4444-555555555555:1-9:20-30'");
    db.purge_binlogs();
    let pipeline = caught_up(&db);
    insert(&db, 1..=1);
    pipeline.catch_up();
    assert_inserted_once(&pipeline, 1);
}

#[test]
fn a_reset_log_stops_the_run_even_once_it_has_grown_past_the_position() {
    on_each_kind_of_position(|kind, settings| {
        let db = own_shop(kind, settings, 1);
        let pipeline = caught_up(&db);
        let (file, pos) = db.log_end();
        reset_log(&db, "");
        assert_stuck(&pipeline);

        (2..=9).for_each(|id| insert(&db, id..=id));
        assert!(db.log_end().0 == file && db.log_end().1 > pos);
        assert_stuck(&pipeline);
    });
}

#[test]
fn a_log_reset_to_a_later_file_stops_the_run_even_once_it_has_reused_the_gtids() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 1);
        let pipeline = caught_up(&db);
        reset_log(&db, "TO 100");
        (2..=9).for_each(|id| insert(&db, id..=id));
        assert_stuck(&pipeline);
    });
}

#[test]
fn a_log_reset_under_a_running_pipeline_ends_it() {
    on_each_kind_of_position(|kind, settings| {
        let db = own_shop(kind, settings, 0);
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        insert(&db, 1..=1);
        run.wait_until("the row arrives", |_| pipeline.ids("insert") == [1]);
        db.sql(reset_statement(kind));
        insert(&db, 2..=2);
        run.wait().fails(1, &["offsets reset"]);
        assert_inserted_once(&pipeline, 1);
    });
}

#[test]
fn an_unrelated_server_stops_the_run_even_if_its_log_has_the_same_layout() {
    on_each_kind_of_position(|kind, settings| {
        let [db, other] = [(); 2].map(|()| own_shop(kind, settings, 1));
        let mut pipeline = caught_up(&db);
        insert(&other, 2..=2);
        assert_stuck(pipeline.url(&other.url()));

        insert(&db, 3..=3);
        pipeline.url(&db.url()).catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_server_of_the_other_flavour_stops_the_run() {
    for (first, second) in [(MYSQL, Kind::Mariadb), (Kind::Mariadb, MYSQL)] {
        let [db, other] = [first, second].map(Server::shared);
        assert_stuck(caught_up(&db).url(&other.url()));
    }
}
