//! PostgreSQL rejects updates to a published table with no replica identity. Capture must never bring that about.

use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Server};

fn published(db: &Server) -> String {
    db.sql("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables")
}

fn warns_of(pipeline: &Pipeline, table: &str) -> bool {
    pipeline.status()["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(table))
}

#[test]
fn a_table_without_a_usable_identity_is_refused_before_anything_is_published() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    for (definition, fix) in [
        ("(n int)", "REPLICA IDENTITY"),
        ("(n int PRIMARY KEY DEFERRABLE)", "REPLICA IDENTITY"),
        ("(n int PRIMARY KEY); ALTER TABLE visits REPLICA IDENTITY NOTHING", "REPLICA IDENTITY"),
        ("(n int, twice int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY)", "generated"),
        ("(n int) PARTITION BY LIST (n); CREATE TABLE visits_all PARTITION OF visits DEFAULT", "REPLICA IDENTITY"),
    ] {
        db.sql(&format!("CREATE TABLE visits {definition}; INSERT INTO visits VALUES (1)"));
        pipeline.try_catch_up().fails(2, &["public.visits", fix]);
        db.assert_left_with(&[]);
        db.sql("UPDATE visits SET n = 2; DROP TABLE visits");
    }
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_keyless_table_that_appears_later_is_left_out_until_it_is_fixed() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    db.sql("CREATE TABLE visits (n int); INSERT INTO visits VALUES (1)");
    run.wait_until("status warns of it", |_| warns_of(&pipeline, "public.visits"));
    db.sql("UPDATE visits SET n = 2");
    assert_eq!(published(&db), "items");

    db.sql("ALTER TABLE visits REPLICA IDENTITY FULL");
    let source = db.tables();
    run.wait_until("it is captured", |_| pipeline.replay() == source && !warns_of(&pipeline, "public.visits"));
    run.stop().logs(&["public.visits", "REPLICA IDENTITY"]);
}

#[test]
fn a_table_that_is_left_out_from_the_start_is_reported_once_before_anything_is_read() {
    let db = shop(0);
    db.sql("CREATE UNLOGGED TABLE visits (id int PRIMARY KEY)");
    // The slot waits for this transaction.
    let mut writer = db.session();
    writer.sql("BEGIN; SELECT pg_current_xact_id()");
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start();
    run.wait_until("it warns", |run| run.stderr().contains("left out: public.visits"));
    writer.sql("COMMIT");
    run.wait_until("status warns too", |_| warns_of(&pipeline, "public.visits"));
    assert_eq!(run.stop().stderr.matches("left out").count(), 1);
}

#[test]
fn a_table_that_loses_its_key_is_unpublished_and_read_afresh_once_it_has_one() {
    let db = shop(0);
    db.sql("CREATE TABLE visits (id int PRIMARY KEY); INSERT INTO visits VALUES (1), (2)");
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    db.sql("ALTER TABLE visits DROP CONSTRAINT visits_pkey");
    run.wait_until("it is unpublished", |_| published(&db) == "items" && warns_of(&pipeline, "public.visits"));
    db.sql("DELETE FROM visits WHERE id = 1");
    insert(&db, 1..=1);
    run.wait_until("other tables go on", |_| pipeline.ids("insert") == [1]);
    run.stop();

    db.sql("ALTER TABLE visits ADD PRIMARY KEY (id)");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_keyless_table_whose_partitions_are_still_to_come_is_refused() {
    let db = Server::start();
    db.sql("CREATE TABLE visits (day int) PARTITION BY RANGE (day)");
    Pipeline::new(&db).try_catch_up().fails(2, &["public.visits", "future partitions"]);
    db.assert_left_with(&[]);
}
