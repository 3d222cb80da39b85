//! Random DDL and DML on a real server, with the events compared to what the server said after each step.
//!
//! The pipeline is stopped while the statements run, so the catalog is always ahead of the log that it then reads.
//! `TAILRACE_SEEDS=100..200` takes other seeds than the usual few.

mod alter;
mod author;
mod columns;
mod indexes;
mod migrations;
mod state;
mod trial;
mod writes;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::trial::Trial;
use crate::support::{Kind, Server};

const CAPTURED: [&str; 2] = ["shop", "depot"];
/// Its tables are not captured, but captured ones are made from them.
const UNCAPTURED: &str = "attic";

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("TAILRACE_SEEDS") else { return 0..6 };
    let ends = range.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    ends.expect("TAILRACE_SEEDS is a range, such as 100..200")
}

fn follows_random_migrations(db: &Server) {
    let (mut failed, mut accepted, mut refused) = (Vec::new(), 0, 0);
    for seed in seeds() {
        let mut trial = Trial::new(db, seed);
        if catch_unwind(AssertUnwindSafe(|| trial.run())).is_err() {
            eprintln!("-- {}, seed {seed}, up to the step that failed:\n{}", db.kind(), trial.script());
            failed.push(seed);
        }
        (accepted, refused) = (accepted + trial.accepted, refused + trial.refused);
    }
    assert_eq!(failed, [0; 0], "these seeds failed; TAILRACE_SEEDS=7..8 runs seed 7 alone");
    assert!(accepted > 2 * refused, "the server accepted {accepted} statements of migrations, and refused {refused}");
}

#[test]
fn shapes_and_rows_follow_random_migrations_on_mysql57() {
    // With GTIDs, this version refuses CREATE TABLE … SELECT.
    follows_random_migrations(&Server::with(Kind::Mysql(57), &["gtid-mode=OFF", "enforce-gtid-consistency=OFF"]));
}

#[test]
fn shapes_and_rows_follow_random_migrations_on_mysql80() {
    follows_random_migrations(&Server::with(Kind::Mysql(80), &[]));
}

#[test]
fn shapes_and_rows_follow_random_migrations_on_mysql84() {
    follows_random_migrations(&Server::with(Kind::Mysql(84), &[]));
}

#[test]
fn shapes_and_rows_follow_random_migrations_on_mariadb() {
    follows_random_migrations(&Server::with(Kind::Mariadb, &[]));
}
