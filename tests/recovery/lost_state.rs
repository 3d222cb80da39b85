//! A state file that is missing or damaged.

use std::fs;

use serde_json::Value;

use super::page::{beside, recipe};
use super::{
    MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, deliver, delivered, file_sink, last_time, since_snapshot,
};
use crate::copies::kit::{assert_copied, pick, sink};
use crate::kit::empty_database;
use crate::support::workload::{create_items, insert};
use crate::support::{Kind, Pipeline, STATE, Server};

#[test]
fn a_backup_gives_every_change_that_was_not_delivered() {
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        recipe("Back up beforehand").follow(&mut pipeline, &[("FILE", "saved")]);
        insert(&db, 4..=4);
        pipeline.catch_up();
        db.sql(MISSED);
        fs::remove_file(pipeline.path(STATE)).unwrap();

        recipe("Restore a backup").follow(&mut pipeline, &[("FILE", "saved")]);
        let repeats = pick(&db, &[][..], &["insert 4"]);
        assert_eq!(since_snapshot(&pipeline), [repeats, &["insert 4", "delete 1", "update 2", "insert 3"]].concat());
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn the_binlog_gives_every_change_after_a_copys_watermark_with_or_without_gtids() {
    let recipe = recipe("Go on from a sink's watermark");
    let pairs = [(Server::shared(MYSQL), POSTGRES), (Server::with(Kind::Mysql(57), &["gtid-mode=OFF"]), MYSQL)];
    for (db, copy) in pairs.map(|(db, kind)| (db, empty_database(kind))) {
        create_items(&db, 2);
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(&(file_sink() + &sink(&copy, ""))).catch_up();
        insert(&db, 4..=4);
        pipeline.catch_up();
        db.sql(MISSED);
        fs::remove_file(pipeline.path(STATE)).unwrap();

        let query = beside(pick(&copy, "`postgres`", "`mysql`")).replace("PIPELINE/SINK", "shop/copy");
        recipe.follow(&mut pipeline, &[("WATERMARK", &copy.sql(&query))]);
        assert_eq!(since_snapshot(&pipeline), ["insert 4", "delete 1", "update 2", "insert 3"]);
        assert_whole(&db, &pipeline);
        assert_copied(&db, &copy);
    }
}

#[test]
fn the_slot_gives_every_change_that_was_not_delivered() {
    let recipe = recipe("Go on from PostgreSQL's slot");
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    insert(&db, 4..=4);
    pipeline.catch_up();
    db.await_idle_slots();
    db.sql(MISSED);
    fs::remove_file(pipeline.path(STATE)).unwrap();
    recipe.assert_symptom(&pipeline, 2, "has no state");

    recipe.follow(&mut pipeline, &[("NAME", "tailrace_shop")]);
    assert_eq!(since_snapshot(&pipeline), ["insert 4", "delete 1", "update 2", "insert 3"]);
    assert_whole(&db, &pipeline);
}

#[test]
fn the_binlog_gives_every_change_from_the_last_one_that_was_delivered() {
    let db = Server::shared(MYSQL);
    let mut pipeline = deliver(&db);
    (4..=5).for_each(|id| insert(&db, id..=id));
    pipeline.catch_up();
    db.sql(MISSED);
    fs::remove_file(pipeline.path(STATE)).unwrap();
    assert_eq!(pipeline.status()["position"], Value::Null);

    let time = last_time(&pipeline);
    recipe("Go on from a time in MySQL's log").follow(&mut pipeline, &[("TIME", &time)]);
    assert_eq!(since_snapshot(&pipeline), ["insert 4", "insert 5", "insert 5", "delete 1", "update 2", "insert 3"]);
    assert_whole(&db, &pipeline);
}

#[test]
fn a_fresh_start_after_a_damaged_state_replaces_the_tables() {
    let recipe = recipe("Start afresh");
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        db.sql(MISSED);
        pipeline.write(STATE, "not a database");
        recipe.assert_symptom(&pipeline, 1, "is damaged");

        fs::rename(pipeline.path(STATE), pipeline.path("damaged")).unwrap();
        recipe.follow(&mut pipeline, &[]);
        assert_eq!(since_snapshot(&pipeline), REPLACED);
        assert_whole(&db, &pipeline);
    }
}
