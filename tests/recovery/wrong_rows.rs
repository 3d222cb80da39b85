//! A running pipeline whose copy differs from the source.

use super::page::{Recipe, recipe};
use super::{MYSQL, POSTGRES, assert_whole, deliver, file_sink, outline, since_snapshot};
use crate::kit::empty_database;
use crate::support::{Pipeline, Server, Tables, parse_lines};

/// Runs a statement that leaves no trace in the stream.
fn unlogged(db: &Server, statement: &str) {
    db.sql(&match db.kind().is_mysql() {
        true => format!("SET sql_log_bin = 0; {statement}"),
        false => format!(
            "ALTER PUBLICATION tailrace_shop SET (publish = ''); {statement};
             ALTER PUBLICATION tailrace_shop SET (publish = 'insert, update, delete, truncate')"
        ),
    });
}

#[track_caller]
fn follow_while_running(recipe: &Recipe, pipeline: &mut Pipeline, values: &[(&str, &str)]) {
    let mut run = pipeline.start_streaming();
    recipe.follow(pipeline, values);
    run.wait_until("the snapshot ends", |_| pipeline.status()["snapshot"].is_null());
    run.stop();
}

fn is_mended(recipe: &Recipe, statement: &str, expected: &[&str]) {
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        unlogged(&db, statement);
        pipeline.catch_up();
        assert_ne!(pipeline.replay(), db.tables());

        let table = format!("{}.items", db.schema());
        follow_while_running(recipe, &mut pipeline, &[("TABLE", &table), ("CONDITION", "note = 'new'")]);
        assert_eq!(since_snapshot(&pipeline), expected);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn only_the_rows_that_meet_the_condition_come_again() {
    is_mended(&recipe("Some rows"), "UPDATE items SET note = 'new' WHERE id = 2", &["read 2"]);
}

#[test]
fn a_row_that_the_source_has_deleted_goes() {
    is_mended(&recipe("Deleted rows"), "DELETE FROM items WHERE id = 1", &["truncate", "read 2"]);
}

#[test]
fn one_sink_is_filled_and_the_other_gets_nothing() {
    const COPY: &str = "copy/changes.jsonl";
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        pipeline.sinks(&format!("{}[[sink]]\nname = 'copy'\nplugin = 'file'\nconfig.path = '{COPY}'", file_sink()));
        pipeline.catch_up();
        assert_eq!(pipeline.read(COPY), "");

        follow_while_running(&recipe("One sink only"), &mut pipeline, &[("SINK", "copy")]);
        assert!(since_snapshot(&pipeline).is_empty());
        assert_whole(&db, &pipeline);
        let copy = pipeline.read(COPY);
        assert_eq!(outline(&parse_lines(&copy)), ["truncate", "read 1", "read 2", "insert 99"]);
        Tables::replay_in(db.schema(), &copy).assert_same_as(&db.tables(), "the second sink");
    }
}
