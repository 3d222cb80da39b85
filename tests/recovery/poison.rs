//! One change that tailrace can't read, or that a transform refuses.

use super::page::recipe;
use super::{MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, deliver, delivered, file_sink, outline, since_snapshot};
use crate::kit::empty_database;
use crate::mysql::kit::on;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::probes::probe_transform;
use crate::support::workload::{create_items, fill, insert};
use crate::support::{Kind, Pipeline, Server, ids, parse_lines};

/// Adds a column whose values can't be read: among PostgreSQL's own types, such a name means an array.
const ODD_COLUMN: &str =
    "CREATE TYPE _mood AS ENUM ('odd'); ALTER TYPE _mood SET SCHEMA pg_catalog; ALTER TABLE items ADD m _mood";

/// Refuses the row 2.
fn picky_transform() -> String {
    probe_transform("action = 'reject'", "")
}

/// `poison` deletes the row 1, in a transaction that can't be read.
fn only_its_transaction_is_lost(db: &Server, mut pipeline: Pipeline, poison: &str) {
    let recipe = recipe("Skip one transaction");
    db.sql("CREATE TABLE other (id int PRIMARY KEY)");
    pipeline.catch_up();
    // The change before the poison is then still unflushed when the run stops.
    pipeline.sinks(&format!("{}flush.interval = '1h'", file_sink()));
    for statements in ["INSERT INTO other VALUES (7)", poison, "INSERT INTO other VALUES (8)"] {
        db.sql(statements);
    }
    let log = recipe.assert_symptom(&pipeline, 1, "can't read a change");

    let position = log.split("skip-to '").nth(1).and_then(|rest| rest.split('\'').next()).unwrap();
    recipe.follow(&mut pipeline, &[("POSITION", position), ("TABLE", &format!("{}.items", db.schema()))]);
    // The snapshot and the stream take turns, in no fixed order.
    let (changes, snapshot): (Vec<_>, Vec<_>) =
        since_snapshot(&pipeline).into_iter().partition(|event| event.starts_with("insert"));
    assert_eq!(changes, ["insert 7", "insert 8"]);
    assert_eq!(snapshot, ["truncate", "read 2"]);
    assert_whole(db, &pipeline);
}

#[test]
fn skipping_a_write_logged_as_a_statement_loses_that_transaction_alone() {
    let (db, pipeline) = delivered(Kind::Mariadb, &[]);
    only_its_transaction_is_lost(&db, pipeline, "SET binlog_format = STATEMENT; DELETE FROM items WHERE id = 1");
}

#[test]
fn skipping_a_value_that_does_not_fit_its_type_loses_that_transaction_alone() {
    let (db, pipeline) = delivered(POSTGRES, &[]);
    db.sql(ODD_COLUMN);
    let poison = "BEGIN; UPDATE items SET m = 'odd' WHERE id = 1; DELETE FROM items WHERE id = 1; COMMIT";
    only_its_transaction_is_lost(&db, pipeline, poison);
}

#[test]
fn skipping_the_backlog_gets_past_a_schema_change_that_was_not_logged() {
    let recipe = recipe("Skip the backlog");
    let db = Server::shared(MYSQL);
    let mut pipeline = deliver(&db);
    db.sql("SET sql_log_bin = 0; ALTER TABLE items MODIFY n bigint");
    db.sql(MISSED);
    recipe.assert_symptom(&pipeline, 1, "can't follow");

    recipe.follow(&mut pipeline, &[]);
    assert_eq!(since_snapshot(&pipeline), REPLACED);
    assert_whole(&db, &pipeline);
}

#[test]
fn skipping_the_backlog_gets_past_a_value_that_postgresql_cannot_send() {
    let recipe = recipe("Skip the backlog");
    let mut db = Server::start();
    db.switch_to_new_database("eastern", "ENCODING 'EUC_JP'");
    let mut pipeline = deliver(&db);
    db.sql(r"UPDATE items SET note = E'\xa9\xa1' WHERE id = 2");
    db.sql(MISSED);
    recipe.assert_symptom(&pipeline, 1, "has no equivalent");

    db.sql("UPDATE items SET note = 'corrected' WHERE id = 2");
    recipe.follow(&mut pipeline, &[]);
    assert_eq!(since_snapshot(&pipeline), REPLACED);
    assert_whole(&db, &pipeline);
}

#[test]
fn a_mended_transform_gets_the_change_that_it_refused() {
    let recipe = recipe("Mend the plugin");
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    db.sql(MISSED);
    recipe.assert_symptom(pipeline.transforms(&picky_transform()), 1, "rejected the");

    recipe.follow(pipeline.transforms(&probe_transform("action = 'rebuild'", "")), &[]);
    assert_eq!(since_snapshot(&pipeline), ["delete 1", "update 2", "insert 3"]);
    assert_whole(&db, &pipeline);
}

#[test]
fn a_row_that_was_set_aside_is_replayed_once_the_transform_takes_it() {
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    db.sql(MISSED);
    let log = recipe("Set the row aside").assert_symptom(pipeline.transforms(&picky_transform()), 1, "rejected the");
    let setting = r#"on-error = "dead-letter""#;
    assert!(log.contains(setting), "{log}");

    let listed = recipe("Set the row aside").follow(pipeline.transforms(&(picky_transform() + setting + "\n")), &[]);
    assert!(listed.stdout.ends_with("update of public.items: it is even\n"), "{}", listed.stdout);
    recipe("Replay dead letters").follow(pipeline.transforms(&probe_transform("action = 'rebuild'", setting)), &[]);
    assert_eq!(since_snapshot(&pipeline), ["delete 1", "insert 3", "update 2", "read 2"]);
    assert_whole(&db, &pipeline);
}

#[test]
fn skipping_the_backlog_gets_past_a_change_that_a_transform_never_takes() {
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        db.sql("UPDATE items SET n = 1 WHERE id = 2");
        insert(&db, 3..=3);
        recipe("Mend the plugin").assert_symptom(pipeline.transforms(&picky_transform()), 1, "rejected the");

        db.sql("DELETE FROM items WHERE id = 2");
        recipe("Skip the backlog").follow(&mut pipeline, &[]);
        assert_eq!(since_snapshot(&pipeline), ["truncate", "read 1", "read 3"]);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn a_snapshot_goes_on_without_the_row_that_a_transform_refuses() {
    let recipe = recipe("Leave rows out of a snapshot");
    for db in [POSTGRES, MYSQL].map(empty_database) {
        create_items(&db, 3);
        let mut pipeline = Pipeline::new(&db);
        let log = recipe.assert_symptom(pipeline.transforms(&picky_transform()), 1, "rejected the");
        assert!(log.contains("rejected the read of"), "{log}");

        recipe.follow(&mut pipeline, &[("TABLE", &format!("{}.items", db.schema())), ("CONDITION", "id = 2")]);
        insert(&db, 4..=4);
        pipeline.catch_up();
        assert_eq!(outline(&pipeline.events()), ["read 1", "read 3", "insert 4"]);
    }
}

#[test]
fn a_slow_sink_gets_every_change_before_one_that_cannot_be_read() {
    on([POSTGRES, Kind::Mariadb], |kind| {
        let ((db, mut pipeline), endpoint) = (delivered(kind, &[]), Endpoint::start());
        let poison = if kind.is_mysql() {
            "SET binlog_format = STATEMENT; DELETE FROM items WHERE id = 1"
        } else {
            db.sql(ODD_COLUMN);
            "UPDATE items SET m = 'odd' WHERE id = 1"
        };
        pipeline.sinks(&format!("{}flush.bytes = '16KiB'", endpoint.sink())).catch_up();
        let rest = if kind.is_mysql() { "0, ''" } else { "0, '', NULL" };
        (0..10).for_each(|part| fill(&db, "items", 3 + 1000 * part..=1002 + 1000 * part, |id| format!("{id}, {rest}")));
        db.sql(poison);
        // Each of the first flushes takes a second, so most changes are still queued when the fault is met.
        endpoint.first(&[Reply::Headed(503, "Retry-After: 1"), Reply::Status(200)].repeat(3));
        pipeline.try_catch_up().fails(1, &["skip-to"]).never_shows(&["still to be delivered"]);
        let inserted = ids(&parse_lines(&endpoint.accepted()), "insert");
        assert!(inserted.iter().copied().eq(3..10_003), "{} rows came", inserted.len());
    });
}
