//! A user who is neither superuser nor owner, as on managed services.

use crate::support::workload::{Workload, create_items, insert, shop};
use crate::support::{Kind, Pipeline, Server, Tables};

/// A pipeline whose user may only read and replicate.
fn as_reader(db: &Server) -> Pipeline {
    db.sql(
        "CREATE ROLE reader LOGIN REPLICATION;
         ALTER ROLE reader SET default_transaction_read_only = on;
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader",
    );
    let mut pipeline = Pipeline::new(db);
    pipeline.url(&db.url_as("reader"));
    pipeline
}

/// The same, with the owner's publication of `tables`.
fn with_publication(db: &Server, tables: &str) -> Pipeline {
    db.sql(&format!("CREATE PUBLICATION owners FOR {tables}"));
    let mut pipeline = as_reader(db);
    pipeline.source("publication", "'owners'");
    pipeline
}

#[test]
fn read_and_replication_grants_are_enough() {
    for kind in [Kind::OLDEST, Kind::NEWEST] {
        let db = Server::with(kind, &[]);
        create_items(&db, 1000);
        let mut pipeline = with_publication(&db, "ALL TABLES");
        pipeline.command(&["check"]).succeeds();
        let churn = Workload::Keyed.churn(&db, 1000, 21);
        pipeline.source("snapshot", "{ chunk-rows = 100 }").catch_up();
        drop(churn);
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    }
}

#[test]
fn an_owner_who_is_no_superuser_needs_no_publication() {
    let db = shop(1);
    db.sql("CREATE ROLE app LOGIN REPLICATION; GRANT CREATE ON DATABASE shop TO app; ALTER TABLE items OWNER TO app");
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&db.url_as("app")).catch_up();
    insert(&db, 2..=2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_reader_without_a_publication_is_given_the_sql_for_the_owner() {
    let db = shop(1);
    let pipeline = as_reader(&db);
    pipeline.command(&["check"]).exits(2).prints(&["CREATE PUBLICATION", "items", "source.publication"]);
    pipeline.try_catch_up().fails(2, &["source.publication"]);
    db.assert_left_with(&[]);
}

#[test]
fn a_missing_grant_is_named() {
    let db = shop(1);
    let pipeline = with_publication(&db, "TABLE items");
    db.sql("REVOKE SELECT ON items FROM reader");
    pipeline.try_catch_up().fails(2, &["GRANT SELECT", "items"]);
    db.sql("GRANT SELECT ON items TO reader; ALTER ROLE reader NOREPLICATION");
    pipeline.try_catch_up().fails(2, &["REPLICATION", "reader"]);
    db.assert_left_with(&["publication owners"]);
}

#[test]
fn a_publication_that_does_not_exist_is_refused() {
    let db = shop(1);
    Pipeline::new(&db).source("publication", "'absent'").try_catch_up().fails(2, &["absent"]);
    db.assert_left_with(&[]);
}

#[test]
fn snapshots_obey_column_lists_and_row_filters() {
    for kind in [Kind::Postgres(15), Kind::NEWEST] {
        let db = Server::with(kind, &[]);
        create_items(&db, 3);
        let pipeline = with_publication(&db, "TABLE items (id, n) WHERE (id % 2 = 1)");
        pipeline.catch_up();
        insert(&db, 4..=5);
        db.sql("UPDATE items SET id = 6 WHERE id = 3; UPDATE items SET id = 7 WHERE id = 2");
        pipeline.catch_up();
        let expected = r#"{"items": [{"id": 1, "n": 0}, {"id": 5, "n": 0}, {"id": 7, "n": 0}]}"#;
        assert_eq!(pipeline.replay(), Tables::parse(expected));
    }
}

#[test]
fn a_table_that_the_publication_lacks_is_reported_and_captured_once_the_owner_adds_it() {
    let db = shop(1);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)");
    let pipeline = with_publication(&db, "TABLE items");
    pipeline.command(&["check"]).prints(&["public.other", "ALTER PUBLICATION"]);
    pipeline.catch_up().logs(&["public.other"]);
    db.sql("ALTER PUBLICATION owners ADD TABLE other");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn someone_elses_publication_is_never_altered_or_dropped_even_by_a_superuser() {
    let db = shop(1);
    db.sql(
        "CREATE TABLE lacking (id int PRIMARY KEY); CREATE TABLE unwanted (id int PRIMARY KEY);
         CREATE PUBLICATION owners FOR TABLE items, unwanted",
    );
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("publication", "'owners'").source("exclude", "['public.unwanted']").catch_up();
    db.sql("INSERT INTO unwanted VALUES (1)");
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [0; 0]);
    pipeline.command(&["teardown", "--yes"]).succeeds();
    db.assert_left_with(&["publication owners"]);
    assert_eq!(db.sql("SELECT tablename FROM pg_publication_tables ORDER BY 1"), "items\nunwanted");
}

#[test]
fn a_snapshot_that_row_security_would_thin_out_fails() {
    let db = shop(4);
    db.sql("ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON items USING (id < 3)");
    let pipeline = with_publication(&db, "TABLE items");
    pipeline.try_catch_up().fails(2, &["public.items", "BYPASSRLS"]);
    db.sql("ALTER ROLE reader BYPASSRLS");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
