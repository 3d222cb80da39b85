//! `--where` picks rows, and can do nothing else.

use serde_json::Value;

use super::kit::{CRAWL, ENDLESS, KINDS, SOURCES, SPRINT, add_table, assert_at_rest, await_end, await_reads, from_now};
use super::kit::{full_name, on, outline, request, shop, sorted, try_request};
use crate::support::workload::Workload;
use crate::support::{Kind, ids};

#[test]
fn each_matching_row_is_read_once() {
    on(KINDS, |kind| {
        let db = shop(kind, 40);
        db.sql("UPDATE items SET note = 'it''s); ? $1 -- é' WHERE id = 9; UPDATE items SET n = NULL WHERE id = 21");
        let mut pipeline = from_now(&db);
        let mut run = pipeline.source("snapshot", "{ workers = 3, chunk-rows = 2 }").start_streaming();
        for (filter, expected) in [
            ("id < 4 OR id > 36", &[1, 2, 3, 37, 38, 39, 40][..]),
            ("note LIKE '%0'", &[10, 20, 30, 40]),
            ("note = 'it''s); ? $1 -- é'", &[9]),
            ("n IS NULL -- a comment to the end of the line", &[21]),
            ("-id = -5", &[5]),
            ("id IN (SELECT max(id) FROM items)", &[40]),
            ("id > 40", &[]),
        ] {
            let earlier = pipeline.events().len();
            request(&pipeline, &db, "items", &["--where", filter]);
            await_end(&pipeline, &mut run);
            assert_eq!(sorted(ids(&pipeline.events()[earlier..], "read")), expected, "where {filter}");
        }
        run.stop();
        assert_eq!(outline(&pipeline.events()), ["read items"]);
    });
}

#[test]
fn a_few_rows_are_found_by_a_column_without_an_index_however_slow_the_search() {
    on(KINDS, |kind| {
        let db = shop(kind, 300);
        db.sql("UPDATE items SET n = 1 WHERE id IN (1, 150, 151, 300)");
        let mut pipeline = from_now(&db);
        // The pause for each row stands for a large table.
        let is_awake = if kind.is_mysql() { "SLEEP(0.002) = 0" } else { "pg_sleep(0.002)::text = ''" };
        request(&pipeline, &db, "items", &["--where", &format!("CASE WHEN {is_awake} THEN n = 1 END")]);
        pipeline.source("snapshot", "{ workers = 2, chunk-rows = 50 }").catch_up();
        assert_eq!(sorted(pipeline.ids("read")), [1, 150, 151, 300]);
    });
}

#[test]
fn a_filter_holds_after_a_crash() {
    on(SOURCES, |kind| {
        let db = shop(kind, 2 * ENDLESS);
        let mut pipeline = from_now(&db);
        request(&pipeline, &db, "items", &["--where", "id % 2 = 0"]);
        let mut run = pipeline.source("snapshot", CRAWL).start();
        await_reads(&pipeline, &mut run, 10);
        run.kill();
        pipeline.source("snapshot", SPRINT).catch_up();
        let mut read = sorted(pipeline.ids("read"));
        read.dedup();
        assert_eq!(read, Vec::from_iter((1..=ENDLESS).map(|half| 2 * half)));
    });
}

#[test]
fn what_is_not_one_condition_is_refused_and_never_run() {
    on(KINDS, |kind| {
        let db = shop(kind, 3);
        Workload::Keyless.create(&db, 3);
        add_table(&db, "others", 1);
        let (pipeline, before) = (from_now(&db), db.tables());
        // With these, a second statement would get out of a read-only transaction, and find its table.
        let delete = format!("COMMIT; DELETE FROM {}", full_name(&db, "items"));
        let refuses_all = || {
            for filter in [
                "",
                " ",
                "-- nothing",
                "absent = 1",
                "id =",
                "note = 'open",
                "true /* open",
                "(true",
                "true) OR (true",
                "true;",
                &format!("true; {delete}"),
                &format!("true); {delete} WHERE (true"),
                &format!("true); {delete}; --"),
                "false UNION SELECT 1",
                "false) UNION (SELECT 1",
                "false) UNION (SELECT 7, 7, 'seven'",
                "true ORDER BY 1",
                "true LIMIT 1",
                if kind.is_mysql() { "id = ?" } else { "id = $1" },
            ] {
                println!("where {filter}");
                try_request(&pipeline, &db, "items", &["--where", filter]).fails(2, &["--where"]);
            }
            try_request(&pipeline, &db, "items", &["--where", "true", "--replace"]).fails(2, &["--where", "--replace"]);
            try_request(&pipeline, &db, "visits", &["--where", "true"]).fails(2, &["--where", "visits"]);
            // It suits `items`, but not the other table that the glob names.
            try_request(&pipeline, &db, "*t*e*s", &["--where", "n = 0"]).fails(2, &["--where", "others"]);
            assert_eq!(pipeline.status()["snapshot"], Value::Null);
        };
        refuses_all();
        let run = pipeline.start_streaming();
        refuses_all();
        run.stop();
        pipeline.catch_up();
        assert_eq!((pipeline.rows(), db.tables()), (vec![], before));
    });
}

#[test]
fn a_filter_cannot_write_through_a_function() {
    on(KINDS, |kind| {
        let db = shop(kind, 3);
        add_table(&db, "others", 1);
        db.sql(match kind {
            Kind::Postgres(_) => "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM others; SELECT 1'",
            _ => {
                "DELIMITER //
                 CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM others; RETURN 1; END//
                 DELIMITER ;"
            }
        });
        let (pipeline, before) = (from_now(&db), db.tables());
        // One server sees it in the statement, and another only at the first row.
        let asked =
            try_request(&pipeline, &db, "items", &["--where", &format!("{}() = n + 1", full_name(&db, "wipe"))]);
        assert!(matches!(asked.code, Some(0 | 2)), "{}", asked.stderr);
        pipeline.catch_up();
        assert_eq!((pipeline.rows(), db.tables()), (vec![], before));
    });
}

#[test]
fn a_filter_that_fails_later_cancels_only_its_own_snapshot() {
    on(KINDS, |kind| {
        // MySQL divides by zero without an error.
        let by_value = if kind.is_mysql() { "exp(n) > 0" } else { "1 / (1000 - n) = 0" };
        for (filter, harm) in [(by_value, "UPDATE items SET n = 1000"), ("note <> ''", "ALTER TABLE items DROP note")] {
            let db = shop(kind, 1);
            add_table(&db, "others", 7);
            let pipeline = from_now(&db);
            request(&pipeline, &db, "items", &["--blocking", "--where", filter]);
            request(&pipeline, &db, "others", &[]);
            db.sql(harm);
            let mut run = pipeline.start();
            await_end(&pipeline, &mut run);
            db.sql("INSERT INTO items (id) VALUES (2)");
            run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [2]);
            run.stop().logs(&["--where", "cancelled", &full_name(&db, "items")]);
            assert_eq!(pipeline.ids("read"), [7]);
            assert_at_rest(&pipeline);
        }
    });
}

#[test]
fn a_subquery_on_a_locked_table_does_not_hold_the_stream() {
    let db = shop(Kind::NEWEST, 3000);
    add_table(&db, "others", 7);
    let pipeline = from_now(&db);
    request(&pipeline, &db, "items", &["--where", "id IN (SELECT id FROM others)"]);
    let mut holder = db.session();
    holder.sql("BEGIN; LOCK TABLE others");
    let mut run = pipeline.start();
    run.wait_until("the read meets the lock", |_| db.holds("count(*) > 0 FROM pg_locks WHERE NOT granted"));
    db.sql("INSERT INTO items (id) VALUES (0)");
    run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [0]);
    holder.sql("COMMIT");
    await_end(&pipeline, &mut run);
    run.stop();
    assert_eq!(pipeline.ids("read"), [7]);
}
