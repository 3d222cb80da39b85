//! Snapshots read in ranges, beside the stream and without locks, and go on where they stopped.

use std::collections::BTreeMap;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, on, reader_url, shop};
use crate::snapshots::{finish_quickly, start_slowly, survives};
use crate::support::workload::{Workload, fill, insert};
use crate::support::{Kind, Pipeline, Server};

/// A table's name, its key, and the key's values in the row numbered `n`.
const KEYS: [(&str, &str, &str); 17] = [
    ("composite", "a int, b char(3), c int, PRIMARY KEY (c, b, a)", "n, n % 4, -n % 3"),
    ("descending", "a int, b int, PRIMARY KEY (a DESC, b)", "n % 5, n"),
    (
        "sparse",
        "k bigint PRIMARY KEY",
        "CASE n WHEN 1 THEN -9223372036854775808 WHEN 2 THEN 9223372036854775807 ELSE n END",
    ),
    (
        "huge",
        "k bigint unsigned PRIMARY KEY",
        "IF(n % 2, 18446744073709551615 - n + 1, 9223372036854775780 + CAST(n AS unsigned))",
    ),
    ("decimals", "k decimal(30, 10) PRIMARY KEY", "10000000000000000000 + n * 0.0000000001"),
    ("floats", "k float PRIMARY KEY", "1 + n / 3e6"),
    (
        "folded",
        "k varchar(9) COLLATE utf8mb4_unicode_ci PRIMARY KEY",
        r"concat(ELT(n % 6 + 1, 'a', 'B', '''', '\\', 'É', '😀'), n)",
    ),
    ("swedish", "k char(9) COLLATE latin1_swedish_ci PRIMARY KEY", "concat(ELT(n % 4 + 1, 'å', 'Z', 'ä', '€'), n)"),
    ("wide", "k varchar(9) COLLATE utf16_bin PRIMARY KEY", "concat(ELT(n % 3 + 1, '😀', 'ﬁ', 'a'), n)"),
    ("prefixed", "k text, PRIMARY KEY (k(4))", "concat(n, '---', 100 - n)"),
    ("labels", "k enum('z', '2', 'a', '1'), i int, PRIMARY KEY (k, i)", "n % 4 + 1, n"),
    ("sets", "k set('z', 'y', 'x', 'c', 'b', 'a') PRIMARY KEY", "n"),
    ("bytes", "k varbinary(2) PRIMARY KEY", "IF(n % 2, char(n * 4), char(n * 4 - 4, 0))"),
    ("bits", "k bit(12) PRIMARY KEY", "n * 61"),
    ("instants", "k timestamp(6) DEFAULT '2000-01-01' PRIMARY KEY", "'2026-03-04' + INTERVAL n * 500001 MICROSECOND"),
    (
        "spans",
        "d date, t time(2), PRIMARY KEY (d, t)",
        "'2026-03-04' + INTERVAL n % 2 DAY, SEC_TO_TIME((n - 30) * 9000.25)",
    ),
    ("keyless", "k int", "n % 2"),
];

#[test]
fn ranges_cover_every_row_once_whatever_the_keys_type() {
    on(Kind::MYSQL_FAMILY, |kind| {
        let db = Server::shared(kind);
        db.sql("CREATE TABLE seeds (n int)");
        fill(&db, "seeds", 1..=60, |n| n.to_string());
        for (table, key, values) in KEYS {
            db.sql(&format!("CREATE TABLE {table} (n int, {key}); INSERT INTO {table} SELECT n, {values} FROM seeds"));
        }
        db.sql("DROP TABLE seeds");
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("snapshot", "{ workers = 3, chunk-rows = 7 }").catch_up();

        let mut read = BTreeMap::<_, Vec<_>>::new();
        for row in pipeline.rows() {
            read.entry(row[1].as_str().unwrap().to_owned()).or_default().push(row[2]["n"].as_i64().unwrap());
        }
        for (table, ..) in KEYS {
            let mut numbers = read.remove(table).unwrap_or_default();
            numbers.sort_unstable();
            assert_eq!(numbers, Vec::from_iter(1..=60), "in {table}");
        }
    });
}

#[test]
fn a_char_key_that_is_compared_without_its_padding_loses_no_row() {
    let db = Server::shared(Kind::Mariadb);
    for collation in ["utf8mb4_nopad_bin", "utf8mb4_general_nopad_ci", "latin1_swedish_nopad_ci"] {
        db.sql(&format!(
            r"CREATE TABLE {collation} (k char(5) COLLATE {collation} PRIMARY KEY);
              INSERT INTO {collation} VALUES ('a'), ('a\t'), ('b'), ('c')"
        ));
    }
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("snapshot", "{ chunk-rows = 1 }").catch_up();
    pipeline.assert_replays(&db);
    assert_eq!(pipeline.rows().len(), 12);
}

#[test]
fn an_account_with_few_connections_finishes_a_snapshot_with_fewer_workers() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 2000);
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&reader_url(&db)).source("snapshot", "{ workers = 4, chunk-rows = 50 }");
        db.sql(&format!("ALTER USER app_{} WITH MAX_USER_CONNECTIONS 3", db.schema()));
        pipeline.catch_up().logs(&["fewer workers"]);
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_killed_snapshot_resumes_without_reading_finished_ranges_again() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 10_000);
        let mut pipeline = Pipeline::new(&db);
        let mut run = start_slowly(&mut pipeline, 1000);
        run.wait_until("a range is acknowledged", |_| pipeline.status()["snapshot"]["rows"].as_u64() > Some(0));
        let first = pipeline.events().into_iter().find(|event| event["op"] == "read").unwrap();
        run.kill();
        finish_quickly(&mut pipeline);

        pipeline.assert_replays(&db);
        let reads: Vec<_> = pipeline.events().into_iter().filter(|event| event["key"] == first["key"]).collect();
        assert_eq!(reads, [first]);
    });
}

#[test]
fn the_stream_advances_and_the_table_can_be_altered_during_the_initial_snapshot() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 5000);
        let mut pipeline = Pipeline::new(&db);
        let mut run = pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 20 }").start();
        run.wait_until("the snapshot is under way", |_| !pipeline.rows().is_empty());
        db.sql("ALTER TABLE items MODIFY n bigint");
        insert(&db, 0..=0);
        run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [0]);
        assert_eq!(pipeline.status()["phase"], "snapshot");
        run.stop();
    });
}

#[test]
fn an_open_transaction_neither_holds_a_snapshot_up_nor_shows_in_it() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 3);
        let committed = db.tables();
        let mut open = db.session();
        open.sql("BEGIN; UPDATE items SET n = 1; INSERT INTO items (id) VALUES (4)");
        let pipeline = Pipeline::new(&db);
        pipeline.catch_up();
        pipeline.replay().assert_same_as(&committed, "the snapshot");
        open.sql("COMMIT");
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn the_servers_own_timeouts_and_limits_do_not_cut_a_snapshot_short() {
    on(FLAVOURS, |kind| {
        let db = Server::with(kind, &[]);
        Workload::Keyed.create(&db, 300);
        Workload::Keyless.create(&db, 300);
        let expected = db.tables();
        let limit = if kind == Kind::Mariadb { "max_statement_time = 0.2" } else { "max_execution_time = 200" };
        db.sql(&format!("SET GLOBAL {limit}, GLOBAL wait_timeout = 1, GLOBAL sql_select_limit = 2"));
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("snapshot", "{ workers = 2, chunk-rows = 100, max-rate = 250 }").catch_up();
        pipeline.replay().assert_same_as(&expected, "the snapshot");
        assert_eq!(pipeline.rows().len(), 600);
    });
}

fn survives_during_a_snapshot(statements: &str) {
    on(FLAVOURS, |kind| survives(&shop(kind, 1000), statements));
}

#[test]
fn columns_may_change_during_a_snapshot() {
    survives_during_a_snapshot(
        "ALTER TABLE items DROP n, ADD extra int FIRST; ALTER TABLE items RENAME COLUMN note TO label;
         UPDATE items SET extra = id WHERE id % 100 = 0",
    );
}

#[test]
fn a_table_may_swap_names_with_another_during_its_snapshot() {
    survives_during_a_snapshot(
        "CREATE TABLE goods LIKE items; INSERT INTO goods VALUES (900, 1, 'other');
         RENAME TABLE items TO spare, goods TO items, spare TO goods; DELETE FROM goods WHERE id IN (1, 1000)",
    );
}

#[test]
fn a_key_may_be_redefined_during_a_snapshot() {
    survives_during_a_snapshot(
        "ALTER TABLE items DROP PRIMARY KEY, MODIFY note varchar(20) PRIMARY KEY;
         DELETE FROM items WHERE id IN (1, 1000)",
    );
}

#[test]
fn a_table_may_be_truncated_during_its_snapshot() {
    survives_during_a_snapshot("TRUNCATE items; INSERT INTO items VALUES (1, 1, 'low'), (1000, 1, 'high')");
}

#[test]
fn a_table_may_be_dropped_and_made_anew_during_its_snapshot() {
    survives_during_a_snapshot("DROP TABLE items; CREATE TABLE items (n int); INSERT INTO items VALUES (1), (1)");
}

#[test]
fn a_key_that_sorts_otherwise_makes_the_snapshot_start_over() {
    on(FLAVOURS, |kind| {
        let db = Server::shared(kind);
        db.sql("CREATE TABLE t (id varchar(9) COLLATE utf8mb4_bin PRIMARY KEY)");
        fill(&db, "t", 1..=5000, |i| format!("'{}{i}'", if i % 2 == 0 { 'a' } else { 'B' }));
        let mut pipeline = Pipeline::new(&db);
        start_slowly(&mut pipeline, 300).stop();
        db.sql("ALTER TABLE t MODIFY id varchar(9) COLLATE utf8mb4_general_ci");
        finish_quickly(&mut pipeline);
        pipeline.assert_replays(&db);
    });
}
