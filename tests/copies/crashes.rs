//! Each change arrives once, whichever side dies, and a destination that has lost some is noticed.

use std::time::Duration;

use super::kit::{ALL_PAIRS, CROSSED, SAME_KIND, assert_copied, create_keyless, on_pairs, pick};
use super::kit::{sink, swap_columns};
use crate::kit::empty_database;
use crate::mysql::kit::on;
use crate::support::workload::{Workload, create_items, insert};
use crate::support::{Pipeline, Server};

const ROWS: i64 = 200;

#[test]
fn kills_under_churn_repeat_no_keyless_row_and_show_no_half_transaction() {
    // Enough for a transaction to span batches.
    const ENTRIES: usize = 5000;
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        let workloads = [Workload::Keyless, Workload::Toasted];
        workloads.iter().for_each(|workload| workload.create(source, ROWS));
        create_keyless(source, "entries");
        source.sql("CREATE TABLE total (id int PRIMARY KEY, n int); INSERT INTO total VALUES (1, 0)");
        let churns = workloads.map(|workload| workload.churn(source, ROWS, 1));

        let mut run = pipeline.source("snapshot", "{ chunk-rows = 20, max-rate = 400 }").start();
        let has_begun = || copy.session().try_sql("SELECT 1 FROM documents LIMIT 1").is_ok_and(|row| row == "1");
        run.wait_until("the snapshot has begun", |_| has_begun());
        run.kill();
        pipeline.source("snapshot", "{ chunk-rows = 100 }").catch_up();

        let mut reader = copy.session();
        let mut entries_seen = || {
            let both = reader.sql("SELECT concat(n, ' ', (SELECT count(*) FROM entries)) FROM total");
            let (total, entries) = both.split_once(' ').unwrap();
            assert_eq!(entries, total, "a reader saw part of a transaction, or saw it twice");
            entries.parse::<usize>().unwrap()
        };
        let values = vec!["(1)"; ENTRIES].join(",");
        let book = format!("BEGIN; UPDATE total SET n = n + {ENTRIES}; INSERT INTO entries VALUES {values}; COMMIT;");
        for pause_ms in [0, 15, 50] {
            let earlier = entries_seen();
            source.sql(&book);
            let mut run = pipeline.start();
            run.wait_until("a transaction has arrived", |_| entries_seen() > earlier);
            source.sql(&book);
            std::thread::sleep(Duration::from_millis(pause_ms));
            run.kill();
        }
        drop(churns);
        pipeline.catch_up();
        assert_eq!(entries_seen(), 6 * ENTRIES);
        assert_copied(source, copy);
    });
}

#[test]
fn kills_during_a_run_of_schema_changes_apply_each_once() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        create_items(source, 1);
        create_keyless(source, "entries");
        let create = |step| {
            format!("CREATE TABLE t{step} (id int PRIMARY KEY, a int, b int); INSERT INTO t{step} VALUES (1, 1, 2);")
        };
        source.sql(&(0..6).map(create).collect::<String>());
        pipeline.catch_up();

        // A swap that is applied twice undoes itself, and an entry that is applied twice stays.
        let migrate = |step: u64| {
            format!(
                "INSERT INTO entries VALUES ({step});
                 ALTER TABLE items ADD c{step} int; UPDATE items SET c{step} = {step};
                 {}; INSERT INTO t{step} VALUES (2, 3, 4);
                 INSERT INTO entries VALUES ({step});
                 ALTER TABLE t{step} RENAME TO u{step}; INSERT INTO u{step} VALUES (3, 5, 6);",
                swap_columns(source, &format!("t{step}"))
            )
        };
        let mut reader = copy.session();
        for round in 0..3 {
            source.sql(&[2 * round, 2 * round + 1].map(migrate).concat());
            let has_column = format!(
                "SELECT count(*) FROM information_schema.columns WHERE table_schema = '{}' AND column_name = 'c{}'",
                copy.schema(),
                2 * round
            );
            let mut run = pipeline.start();
            run.wait_until("the round's first change has arrived", |_| reader.sql(&has_column) == "1");
            std::thread::sleep(Duration::from_millis(10 * round));
            run.kill();
        }
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}

#[test]
fn a_destination_that_crashes_or_restarts_loses_and_repeats_nothing() {
    on(CROSSED, |[from, to]| {
        let (source, mut copy) = (empty_database(from), Server::with(to, &[]));
        create_items(&source, 1);
        Workload::Keyless.create(&source, ROWS);
        let mut pipeline = Pipeline::new(&source);
        let mut run = pipeline.sinks(&sink(&copy, "")).start_streaming();
        let churn = Workload::Keyless.churn(&source, ROWS, 2);
        let has = |copy: &Server, id: i64| copy.holds(&format!("count(*) = 1 FROM items WHERE id = {id}"));

        insert(&source, 2..=2);
        run.wait_until("changes arrive", |_| has(&copy, 2));
        let logged = run.stderr().len();
        copy.crash();
        insert(&source, 3..=3);
        run.wait_until("the outage is logged", |run| run.stderr().len() > logged);
        copy.recover();
        run.wait_until("changes arrive after the crash", |_| has(&copy, 3));

        if to.is_mysql() {
            // Its clean shutdown takes seconds, and looks the same to a client.
            copy.cut_connections();
        } else {
            copy.restart();
        }
        drop(churn);
        insert(&source, 4..=4);
        run.wait_until("the last change has arrived", |_| has(&copy, 4));
        run.stop();
        assert_copied(&source, &copy);
    });
}

#[test]
fn a_restored_or_wiped_destination_stops_the_run_until_it_is_filled_again() {
    on_pairs(&SAME_KIND, |source, copy, pipeline| {
        let books = pick(copy, "tailrace.bookkeeping", "_tailrace");
        create_items(source, 1);
        pipeline.catch_up();
        insert(source, 2..=2);
        pipeline.catch_up();
        copy.sql(&format!("CREATE TABLE backup AS SELECT * FROM {books}"));
        insert(source, 3..=3);
        pipeline.catch_up();

        let restore = format!(
            "DELETE FROM items WHERE id = 3; DELETE FROM {books}; INSERT INTO {books} SELECT * FROM backup;
             DROP TABLE backup"
        );
        for (id, loss) in [(4, restore), (5, format!("DROP TABLE items, {books}"))] {
            copy.sql(&loss);
            insert(source, id..=id);
            pipeline.try_catch_up().fails(1, &["lost changes", "offsets set", "--sink copy --replace"]);

            let position = pipeline.command(&["offsets", "show"]).succeeds().stdout;
            pipeline.command(&["offsets", "set", position.trim()]).succeeds();
            pipeline.command(&["snapshot", "start", "*.*", "--sink", "copy", "--replace"]).succeeds();
            pipeline.catch_up();
            assert_copied(source, copy);
        }
    });
}
