//! `SELECT` and the replication grants are enough, and `check` says how to get each.

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, on, reader_url, shop, user};
use crate::support::workload::Workload;
use crate::support::{Kind, OUTPUT, Pipeline, STATE, Server};

#[test]
fn a_user_who_may_only_read_captures_tables_of_every_kind_under_churn() {
    on(Kind::MYSQL_FAMILY, |kind| {
        let db = Server::shared(kind);
        let workloads = [Workload::Keyed, Workload::Keyless];
        workloads.iter().for_each(|workload| workload.create(&db, 500));
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&reader_url(&db)).source("snapshot", "{ workers = 2, chunk-rows = 25, max-rate = 1000 }");
        pipeline.command(&["check"]).succeeds();
        let churn = workloads.map(|workload| workload.churn(&db, 500, 11));
        pipeline.catch_up();
        drop(churn);
        db.sql("ALTER TABLE items ADD extra int FIRST; UPDATE items SET extra = 1 WHERE id < 9");
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

/// Expects a refusal, runs the `GRANT` statements that `check` prints, and expects that to be the cure.
#[track_caller]
fn is_cured_by_the_printed_grants(db: &Server, name: &str) {
    let mut pipeline = Pipeline::new(db);
    pipeline.url(&db.url_as(&format!("{name}:secret")));
    pipeline.try_catch_up().fails(2, &["GRANT "]);
    let report = pipeline.command(&["check"]).exits(2).prints(&["GRANT "]).stdout;
    for (start, _) in report.match_indices("GRANT ") {
        db.sql(report[start..].split([';', '\n']).next().unwrap());
    }
    pipeline.command(&["check"]).succeeds();
    pipeline.catch_up();
    pipeline.assert_replays(db);
}

#[test]
fn each_missing_grant_is_reported_with_the_statement_that_gives_it() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 1);
        // `INSERT` lets a user see a table that it may not read.
        for privileges in
            ["SELECT, REPLICATION CLIENT", "SELECT, REPLICATION SLAVE", "INSERT, REPLICATION SLAVE, REPLICATION CLIENT"]
        {
            println!("with {privileges}");
            is_cured_by_the_printed_grants(&db, &user(&db, privileges));
        }
    });
}

#[test]
fn a_user_with_no_grants_is_told_of_all_at_once() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        is_cured_by_the_printed_grants(&db, &user(&db, "USAGE"));
    });
}

#[test]
fn a_grant_on_only_some_columns_is_not_enough() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let name = user(&db, "REPLICATION SLAVE, REPLICATION CLIENT");
        db.sql(&format!("GRANT SELECT (id, n) ON items TO {name}"));
        is_cured_by_the_printed_grants(&db, &name);
    });
}

#[test]
fn grants_may_come_through_a_role() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let name = user(&db, "USAGE");
        let of = if kind == Kind::Mariadb { "FOR" } else { "TO" };
        db.sql(&format!(
            "CREATE ROLE {name}_role; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}_role;
             GRANT {name}_role TO {name}; SET DEFAULT ROLE {name}_role {of} {name}"
        ));
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&db.url_as(&format!("{name}:secret"))).command(&["check"]).succeeds();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn passwords_in_logged_statements_and_in_the_url_reach_no_output_or_state() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let name = user(&db, "SELECT, REPLICATION SLAVE, REPLICATION CLIENT");
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&db.url_as(&format!("{name}:secret"))).catch_up();
        db.sql(&format!("ALTER USER {name} IDENTIFIED BY 'hunter2'; UPDATE items SET n = 1"));
        pipeline.url(&db.url_as(&format!("{name}:hunter2"))).catch_up().never_shows(&["hunter2"]);
        for file in [OUTPUT, STATE] {
            assert!(!pipeline.read(file).contains("hunter2"), "it is in {file}");
        }
    });
}
