//! What the tests on MySQL have in common, in this folder and others.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use crate::support::workload::create_items;
use crate::support::{Kind, Pipeline, Server};

pub const MYSQL: Kind = Kind::Mysql(84);
/// The newest server of each flavour.
pub const FLAVOURS: [Kind; 2] = [MYSQL, Kind::Mariadb];
/// Those, and the one whose binlog says least.
pub const FLAVOURS_AND_OLDEST: [Kind; 3] = [MYSQL, Kind::Mariadb, Kind::Mysql(57)];
/// For MySQL only: MariaDB always logs GTIDs.
pub const NO_GTIDS: &[&str] = &["gtid-mode=OFF"];
/// The usual sink, and one that flushes `slow.jsonl` only when the pipeline stops.
pub const QUICK_AND_SLOW_SINKS: &str = "[[sink]]\nplugin = 'file'\nconfig = { path = 'out/changes.jsonl' }
    [[sink]]\nname = 'slow'\nplugin = 'file'\nconfig = { path = 'slow.jsonl' }\nflush = { interval = '1h' }";

/// Runs a test on each case, also after it has failed on one.
#[track_caller]
pub fn on<T: std::fmt::Debug + Copy>(cases: impl IntoIterator<Item = T>, test: impl Fn(T)) {
    let fails = |case: &T| {
        println!("on {case:?}");
        catch_unwind(AssertUnwindSafe(|| test(*case))).is_err()
    };
    let failed: Vec<_> = cases.into_iter().filter(fails).collect();
    assert!(failed.is_empty(), "it failed on {failed:?}");
}

/// A database on a shared server, whose one table is `items`, with the ids 1 to `rows`.
pub fn shop(kind: Kind, rows: i64) -> Server {
    let db = Server::shared(kind);
    create_items(&db, rows);
    db
}

/// As `shop`, on a server of the test's own.
pub fn own_shop(kind: Kind, settings: &[&str], rows: i64) -> Server {
    let db = Server::with(kind, settings);
    create_items(&db, rows);
    db
}

/// As `Server::log_end`, less the checkpoint that MariaDB logs at a moment of its own after a rotation.
pub fn last_commit_end(db: &Server) -> (String, u64) {
    let file = db.log_end().0;
    let listing = db.sql(&format!("SHOW BINLOG EVENTS IN '{file}'"));
    let mut events = listing.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let last = events.rfind(|event| event[0] == file && event[2] != "Binlog_checkpoint").unwrap();
    (file, last[4].parse().unwrap())
}

/// Creates a user with these global privileges, and returns its name. The password is `secret`.
pub fn user(db: &Server, privileges: &str) -> String {
    let name = format!("app_{}", db.schema());
    db.sql(&format!("DROP USER IF EXISTS {name}; CREATE USER {name} IDENTIFIED BY 'secret'"));
    db.sql(&format!("GRANT {privileges} ON *.* TO {name}"));
    name
}

/// The URL of a new user who has only the grants that the manual asks for.
pub fn reader_url(db: &Server) -> String {
    let name = user(db, "REPLICATION SLAVE, REPLICATION CLIENT");
    db.sql(&format!("GRANT SELECT ON {}.* TO {name}", db.schema()));
    db.url_as(&format!("{name}:secret"))
}

/// A pipeline that has had its first run.
#[track_caller]
pub fn caught_up(db: &Server) -> Pipeline {
    let pipeline = Pipeline::new(db);
    pipeline.catch_up();
    pipeline
}

/// As `caught_up`, for one table or glob of the database.
#[track_caller]
pub fn capturing(db: &Server, tables: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.source("tables", &format!("['{}.{tables}']", db.schema())).catch_up();
    pipeline
}

/// The events that these statements lead to, less the `schema` events that only announce a table.
#[track_caller]
pub fn events_from(db: &Server, pipeline: &Pipeline, statements: &str) -> Vec<Value> {
    let earlier = pipeline.events().len();
    db.sql(statements);
    pipeline.catch_up();
    let says_something = |event: &Value| {
        event["op"] != "schema"
            || ["ddl", "renamed_from", "renamed_columns"].iter().any(|field| !event[field].is_null())
    };
    pipeline.events().into_iter().skip(earlier).filter(says_something).collect()
}

/// These fields of each event.
pub fn pick(events: &[Value], fields: &[&str]) -> Vec<Value> {
    events.iter().map(|event| fields.iter().map(|&field| event[field].clone()).collect()).collect()
}

/// `["schema", table, columns, old table, renamed columns]` or `[op, table, after]` of each event.
pub fn outline(events: &[Value]) -> Vec<Value> {
    let one = |event: &Value| match event["columns"].as_array() {
        Some(columns) => {
            let names: Value = columns.iter().map(|column| column["name"].clone()).collect();
            json!([event["op"], event["table"], names, event["renamed_from"]["table"], event["renamed_columns"]])
        }
        None => json!([event["op"], event["table"], event["after"]]),
    };
    events.iter().map(one).collect()
}

#[track_caller]
pub fn assert_inserted_once(pipeline: &Pipeline, last: i64) {
    let ids = pipeline.ids("insert");
    let fault = ids.iter().zip(1..).find(|(id, expected)| *id != expected);
    assert_eq!((ids.len() as i64, fault), (last, None), "rows are missing, repeated or out of order");
}
