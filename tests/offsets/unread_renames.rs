//! On MySQL, a reset that takes no snapshot leaves a copy right, although the stream had yet to read a rename.

use super::kit::{FLAVOURS, caught_up, head, offsets, on, quoted, reset};
use crate::support::{Kind, Pipeline, Server};

const SWAP: &str = "RENAME TABLE a TO spare, b TO a, spare TO b";
const COLUMN: &str = "ALTER TABLE a CHANGE v w text";
const TABLE: &str = "RENAME TABLE a TO c";

/// Two tables of the same columns. Their rows are in no binlog, so a copy that loses them stays without.
fn twins(kind: Kind) -> Server {
    let db = Server::with(kind, &[]);
    db.sql("CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b LIKE a");
    db.sql("INSERT INTO a VALUES (1, 'first in a'); INSERT INTO b VALUES (1, 'first in b')");
    db.purge_binlogs();
    db
}

/// Makes the rename, and starts one pipeline anew from the oldest binlog and the other from just before the rename.
fn start_before(db: &Server, rename: &str, [earliest, mut positioned]: [Pipeline; 2]) {
    positioned.source("start", &quoted(&head(db))).source("reset-version", "1");
    db.sql(&format!("{rename}; INSERT INTO b VALUES (2, 'later')"));
    offsets(&earliest, &["reset", "--to", "earliest"]).succeeds().never_shows(&["can't be read"]);
    for pipeline in [earliest, positioned] {
        pipeline.catch_up().never_shows(&["can't be read"]);
        pipeline.assert_replays(db);
    }
}

#[test]
fn a_start_before_the_rename_gives_it_once() {
    on([SWAP, COLUMN, TABLE], |rename| {
        let db = twins(Kind::Mariadb);
        start_before(&db, rename, [caught_up(&db), caught_up(&db)]);
    });
}

#[test]
fn a_start_before_the_rename_gives_it_once_when_the_checkpoint_is_purged() {
    on(FLAVOURS.into_iter().flat_map(|kind| [SWAP, COLUMN, TABLE].map(|rename| (kind, rename))), |(kind, rename)| {
        let db = twins(kind);
        let pipelines = [caught_up(&db), caught_up(&db)];
        // With a transaction lost, no GTID leads back to the checkpoint.
        db.sql("CREATE DATABASE elsewhere");
        db.purge_binlogs();
        start_before(&db, rename, pipelines);
    });
}

#[test]
fn a_start_after_the_rename_tells_the_sinks_of_it() {
    on([SWAP, COLUMN, TABLE], |rename| {
        let db = twins(Kind::Mariadb);
        let (latest, mut positioned) = (caught_up(&db), caught_up(&db));
        db.sql(rename);
        positioned.source("start", &quoted(&head(&db))).source("reset-version", "1").catch_up();
        positioned.assert_replays(&db);
        // A reset to the end reads the log only if some name has changed.
        if rename != SWAP {
            reset(&latest, "latest");
            latest.catch_up();
            latest.assert_replays(&db);
        }
    });
}

#[test]
fn a_move_past_a_rename_that_is_purged_warns() {
    on([(COLUMN, "shop.a has lost a column"), (TABLE, "shop.a is gone")], |(rename, warning)| {
        let db = twins(Kind::Mariadb);
        let moves = [&["reset", "--to", "earliest"][..], &["reset", "--to", "latest"], &["skip-to", "latest"]];
        let (pipelines, mut positioned) = (moves.map(|_| caught_up(&db)), caught_up(&db));
        db.sql(rename);
        db.purge_binlogs();
        for (pipeline, arguments) in pipelines.iter().zip(moves) {
            offsets(pipeline, arguments).succeeds().logs(&[warning]).never_shows(&["shop.b"]);
            pipeline.catch_up();
        }
        positioned.source("start", &quoted(&head(&db))).source("reset-version", "1").catch_up().logs(&[warning]);
    });
}
