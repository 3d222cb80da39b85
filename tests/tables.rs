//! Which tables are captured, as they and the config come and go.

use serde_json::json;

use crate::support::workload::{insert, shop};
use crate::support::{Kind, Pipeline, Server, Tables};

const OTHER: &str = "CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)";

#[test]
fn globs_choose_tables_and_exclude_wins() {
    let db = shop(1);
    db.sql(
        "CREATE SCHEMA sales; CREATE VIEW sales.summary AS SELECT 1;
         CREATE TABLE sales.orders (id int PRIMARY KEY); CREATE TABLE sales.audit_log (n int)",
    );
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['sales.*']").source("exclude", "['*.audit_*']").catch_up();
    db.sql("INSERT INTO sales.orders VALUES (1); INSERT INTO sales.audit_log VALUES (1); UPDATE items SET n = 1");
    pipeline.catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"sales.orders": [{"id": 1}]}"#));
}

#[test]
fn a_table_added_to_the_config_is_snapshotted_alone() {
    let db = shop(1);
    db.sql(OTHER);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['public.items']").catch_up();
    db.sql("INSERT INTO other VALUES (2)");
    pipeline.source("tables", "['public.items', 'public.other']").catch_up();
    pipeline.assert_replays(&db);
    assert_eq!(pipeline.rows().iter().filter(|row| row[1] == "items").count(), 1);
}

#[test]
fn a_table_taken_out_of_the_config_is_no_longer_published() {
    let db = shop(0);
    db.sql(OTHER);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql("INSERT INTO other VALUES (2)");
    pipeline.source("tables", "['public.items']").catch_up();
    assert_eq!(pipeline.ids("insert"), [0; 0]);
    assert_eq!(db.sql("SELECT tablename FROM pg_publication_tables"), "items");
}

#[test]
fn a_write_still_open_when_its_table_is_added_is_not_lost() {
    let db = shop(0);
    db.sql(OTHER);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['public.items']").catch_up();
    // Made before the table is published, this insert is never sent, and only a late enough snapshot sees it.
    let mut writer = db.session();
    writer.sql("BEGIN; INSERT INTO other VALUES (2)");

    let mut run = pipeline.source("tables", "['public.*']").start();
    run.wait_until("the table is published", |_| db.holds("count(*) = 2 FROM pg_publication_tables"));
    insert(&db, 1..=1);
    run.wait_until("the stream goes on meanwhile", |_| pipeline.ids("insert") == [1]);
    writer.sql("INSERT INTO other VALUES (3); COMMIT");
    let source = db.tables();
    run.wait_until("all rows have arrived", |_| pipeline.replay() == source);
    run.stop();
}

#[test]
fn tables_created_and_dropped_while_running_are_noticed() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    for statements in [OTHER, "INSERT INTO other VALUES (2)", "DROP TABLE other"] {
        db.sql(statements);
        let source = db.tables();
        run.wait_until(&format!("the output shows `{statements}`"), |_| pipeline.replay() == source);
    }
    run.stop();
    assert_eq!(pipeline.rows().last(), Some(&json!(["drop", "other", null])));
}

#[test]
fn a_table_renamed_out_of_the_set_is_dropped_and_one_renamed_into_it_is_snapshotted() {
    let db = shop(1);
    db.sql(OTHER);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['public.item*']").catch_up();
    db.sql("ALTER TABLE items RENAME TO retired; UPDATE retired SET n = 1; ALTER TABLE other RENAME TO items_v2");
    pipeline.catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"items_v2": [{"id": 1}]}"#));
}

#[test]
fn a_change_that_rewrites_values_without_logging_them_is_warned_of() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql("ALTER TABLE items ADD stock int DEFAULT 5; INSERT INTO items VALUES (2)");
    pipeline.catch_up().logs(&["public.items", "snapshot start"]);
}

#[test]
fn an_exclusion_without_its_schema_is_refused_and_a_misspelt_one_is_reported() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("exclude", "['items']").try_catch_up().fails(2, &["lacks its schema", "public.items"]);
    pipeline.source("exclude", "['audit_*']").try_catch_up().fails(2, &["`public.audit_*`"]);
    pipeline
        .source("exclude", "['public.itmes']")
        .command(&["check"])
        .succeeds()
        .prints(&["did you mean `public.items`"]);
}

#[test]
fn the_catalog_is_not_read_again_for_each_partition_in_a_backlog() {
    let db = Server::with(Kind::NEWEST, &["shared_preload_libraries=pg_stat_statements"]);
    db.sql("CREATE EXTENSION pg_stat_statements; CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id)");
    db.sql(&(1..=100).map(|id| format!("CREATE TABLE t{id} PARTITION OF t FOR VALUES IN ({id});")).collect::<String>());
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql("INSERT INTO t SELECT generate_series(1, 100); SELECT FROM pg_stat_statements_reset()");
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), Vec::from_iter(1..=100));
    assert!(db.holds("sum(calls) BETWEEN 1 AND 10 FROM pg_stat_statements WHERE query LIKE '%AS leaves%'"));
}
