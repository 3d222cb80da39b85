//! `check` reports every setting that would lose changes, with its fix, and changes nothing.

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, on, own_shop, reader_url, shop};
use crate::support::{Kind, Outcome, Pipeline, Server, wait_until};

fn check(db: &Server) -> Outcome {
    Pipeline::new(db).command(&["check"])
}

#[test]
fn a_server_with_its_defaults_passes_without_a_warning() {
    on(Kind::MYSQL_FAMILY, |kind| {
        let db = shop(kind, 1);
        let pipeline = Pipeline::new(&db);
        let table = format!("{}.items", db.schema());
        pipeline.command(&["check"]).succeeds().prints(&[&table]).never_shows(&["warning"]);
        assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);
    });
}

#[test]
fn a_server_without_a_binlog_is_refused() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["skip-log-bin"], 1);
        check(&db).exits(2).prints(&["log_bin"]);
        Pipeline::new(&db).try_catch_up().fails(2, &["log_bin"]);
    });
}

#[test]
fn the_format_is_a_fault_and_partial_images_and_short_retention_are_warnings() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["binlog-row-image=MINIMAL", "binlog-expire-logs-seconds=600"], 1);
        let log = db.log_end();
        let warned = &["binlog_row_image", "binlog_expire_logs_seconds"];
        check(&db).succeeds().prints(warned).prints(&["FULL"]);
        for format in ["STATEMENT", "MIXED"] {
            db.sql(&format!("SET GLOBAL binlog_format = {format}"));
            check(&db).exits(2).prints(&["binlog_format", "ROW"]).prints(warned);
            Pipeline::new(&db).try_catch_up().fails(2, &["binlog_format"]);
        }
        assert_eq!(db.log_end(), log);
    });
}

#[test]
fn a_log_filter_is_a_fault_only_if_it_hides_a_captured_table() {
    on(FLAVOURS, |kind| {
        for (filter, databases) in [("binlog-do-db", ["logged", "more"]), ("binlog-ignore-db", ["more", "shop"])] {
            let settings = databases.map(|database| format!("{filter}={database}"));
            let db = own_shop(kind, &settings.each_ref().map(String::as_str), 1);
            let report = check(&db).exits(2).prints(&["shop"]).stdout;
            assert!(report.to_lowercase().replace('_', "-").contains(filter), "{report}");

            db.sql("CREATE DATABASE logged; CREATE TABLE logged.t (id int PRIMARY KEY)");
            Pipeline::new(&db).source("tables", "['logged.*']").command(&["check"]).succeeds();
        }
    });
}

#[test]
fn it_warns_of_foreign_keys_that_change_captured_rows_unlogged() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 1);
        for (table, action) in [("strict", ""), ("deleted", "ON DELETE CASCADE"), ("nulled", "ON UPDATE SET NULL")] {
            db.sql(&format!(
                "CREATE TABLE {table} (id int PRIMARY KEY, item int, FOREIGN KEY (item) REFERENCES items (id) {action})"
            ));
        }
        // The catalog shows less to a user who may only read.
        for url in [db.url(), reader_url(&db)] {
            let report = Pipeline::new(&db).url(&url).command(&["check"]).succeeds().stdout;
            let warnings: String = report.lines().filter(|line| line.starts_with("warning")).collect();
            let warned = ["strict", "deleted", "nulled"].map(|table| warnings.contains(&format!(".{table}")));
            assert_eq!(warned, [false, true, true], "as {url}:\n{report}");
        }
    });
}

#[test]
fn a_replica_that_does_not_log_what_it_applies_is_refused_until_it_is_promoted() {
    on(FLAVOURS, |kind| {
        let primary = own_shop(kind, &[], 1);
        let url = reader_url(&primary);
        primary.sql("CREATE TABLE last (id int PRIMARY KEY)");
        let replica = primary.replica_with(&["log-slave-updates=OFF"]);
        wait_until("the replica has caught up", || replica.sql("SHOW TABLES") == "items\nlast");
        let mut pipeline = Pipeline::new(&replica);
        pipeline.url(&url.replace(&format!(":{}/", primary.port()), &format!(":{}/", replica.port())));
        for read_only in ["OFF", "ON"] {
            replica.sql(&format!("SET GLOBAL read_only = {read_only}"));
            pipeline.command(&["check"]).exits(2).prints(&["log_slave_updates"]);
            pipeline.try_catch_up().fails(2, &["log_slave_updates"]);
        }

        // It is now a primary, though still read-only.
        replica.promote();
        pipeline.command(&["check"]).succeeds();
        pipeline.catch_up();
        pipeline.assert_replays(&replica);
    });
}

#[test]
fn a_server_that_allows_no_prepared_statement_is_refused() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["max-prepared-stmt-count=0"], 1);
        check(&db).exits(2).prints(&["max_prepared_stmt_count"]);
        Pipeline::new(&db).try_catch_up().fails(2, &["max_prepared_stmt_count"]);
    });
}
