//! What the tests in this folder have in common.

use serde_json::Value;

use crate::support::{Outcome, Pipeline, Server, parse_lines};

/// A pipeline with a `file` sink for each format, which writes the file of that name.
pub fn writing(db: &Server, formats: &[&str]) -> Pipeline {
    let sink = |format: &&str| {
        format!("[[sink]]\nplugin = 'file'\nname = '{format}'\nconfig = {{ path = '{format}', format = '{format}' }}\n")
    };
    let mut pipeline = Pipeline::new(db);
    pipeline.sinks(&formats.iter().map(sink).collect::<String>());
    pipeline
}

/// Runs the SQL that Debezium was recorded on, with the snapshot in the same place. Gives the snapshot's run.
#[track_caller]
pub fn run_script(db: &Server, pipeline: &Pipeline) -> Outcome {
    let script = if db.kind().is_mysql() { include_str!("mysql.sql") } else { include_str!("postgres.sql") };
    let (before, after) = script.split_once("-- after the snapshot").unwrap();
    db.sql(before.trim_end().trim_end_matches(';'));
    let snapshot = pipeline.catch_up();
    db.sql(after.trim_end().trim_end_matches(';'));
    pipeline.catch_up();
    snapshot
}

/// On a shared server the database has a number, which this takes out of the text.
pub fn as_shop(db: &Server, text: &str) -> String {
    if db.kind().is_mysql() { text.replace(db.schema(), "shop") } else { text.into() }
}

pub fn written(db: &Server, pipeline: &Pipeline, format: &str) -> Vec<Value> {
    parse_lines(&as_shop(db, &pipeline.read(format)))
}
