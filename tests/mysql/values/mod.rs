//! Every value has its documented form, and the very same text from a snapshot as from the log.

mod bytes;
mod character_sets;
mod json;
mod labels;
mod mariadb;
mod numbers;
mod times;

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::oracle::Oracle;
use crate::support::{Json, OUTPUT, Pipeline, Server, Tables};

/// Rows that a pipeline sees in the log. Every table needs a key.
struct Capture<'a> {
    db: &'a Server,
    pipeline: Pipeline,
    oracle: Oracle,
}

/// What the runs wrote to stderr.
struct Logs {
    stream: String,
    snapshot: String,
}

impl<'a> Capture<'a> {
    fn start(db: &'a Server) -> Self {
        let pipeline = Pipeline::new(db);
        pipeline.catch_up();
        Self { db, pipeline, oracle: Oracle::new(db) }
    }

    /// Runs statements in UTC and outside strict mode.
    #[track_caller]
    fn sql(&mut self, statements: &str) -> String {
        self.oracle.0.sql(statements)
    }

    /// Adds the rows, with ids from 1 up before their values.
    #[track_caller]
    fn insert(&mut self, table: &str, rows: impl IntoIterator<Item = String>) {
        let rows: Vec<_> = (1..).zip(rows).map(|(id, row)| format!("({id}, {row})")).collect();
        self.sql(&format!("INSERT INTO {table} VALUES {}", rows.join(",\n")));
    }

    /// Creates a table with `id` and a column of each type, and fills it with rows of what `value` gives for them.
    #[track_caller]
    fn fill<T>(&mut self, table: &str, types: &[(String, T)], rows: usize, mut value: impl FnMut(&T, usize) -> String) {
        let columns: Vec<_> = types.iter().map(|(name, _)| format!("`{name}` {name} NULL")).collect();
        self.sql(&format!("CREATE TABLE {table} (id int PRIMARY KEY, {})", columns.join(", ")));
        self.insert(table, (0..rows).map(|row| Vec::from_iter(types.iter().map(|(_, of)| value(of, row))).join(", ")));
    }

    #[track_caller]
    fn gives_what_select_does(mut self) {
        let catalog = self.oracle.catalog(&[self.db.schema()]);
        let expected = self.oracle.rows(&catalog);
        self.compare(&expected, "");
    }

    /// `expected` is `{"table": [row, …], …}`.
    #[track_caller]
    fn gives(self, expected: &str) -> Logs {
        let schema = self.db.schema();
        self.compare(&Tables::parse(expected), schema)
    }

    #[track_caller]
    fn compare(mut self, expected: &Tables, default_schema: &str) -> Logs {
        let fresh = Pipeline::new(self.db);
        let [snapshot, stream] = [(&fresh, "the snapshot"), (&self.pipeline, "the log")].map(|(pipeline, origin)| {
            let outcome = pipeline.catch_up().never_shows(&["differs from the catalog"]);
            Tables::replay_in(default_schema, &pipeline.read(OUTPUT)).assert_same_as(expected, origin);
            outcome.stderr
        });
        let (read, logged) = (images(&fresh.read(OUTPUT), &["read"], "after"), self.pipeline.read(OUTPUT));
        assert_eq!(images(&logged, &["read"], "after"), BTreeMap::new(), "these did not come from the log");

        for table in self.sql("SHOW TABLES").lines() {
            self.sql(&format!("DELETE FROM {table}"));
        }
        self.pipeline.catch_up();
        let written = images(&logged, &["insert", "update"], "after");
        let deleted = images(&self.pipeline.read(OUTPUT)[logged.len()..], &["delete"], "before");
        for (row, text) in &read {
            assert_eq!(written.get(row), Some(text), "{row} as it was written and as it was read");
            assert_eq!(deleted.get(row), Some(text), "{row} as it was deleted and as it was read");
        }
        assert_eq!(deleted.len(), read.len(), "rows deleted and rows read");
        Logs { stream, snapshot }
    }
}

/// The text of each row's last image in events with these ops, by table and key.
fn images(lines: &str, ops: &[&str], image: &str) -> BTreeMap<String, String> {
    let events = lines.lines().map(|line| serde_json::from_str::<BTreeMap<&str, &RawValue>>(line).unwrap());
    let events = events.filter(|event| ops.contains(&Json::parse(event["op"].get()).text()));
    events.map(|event| (format!("{} {}", event["table"], event["key"]), event[image].to_string())).collect()
}
