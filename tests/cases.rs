//! Each file in `tests/cases` must give its expected rows twice: by replaying the log, and from a fresh snapshot. On
//! most servers it must also give them in the copy that the sink of its own kind keeps, in a second database.
//!
//! A case has the headers `about`, `servers` (those that it runs on, which for PostgreSQL are a range) and, if it
//! needs a server of its own, `options`. Its sections are `before`, any number of `change` (the pipeline is stopped
//! during each, and catches up after it) and `expect`, in which `{"$md5": …}` stands for a long string. `CASE=name`
//! runs just one.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::support::{Kind, OUTPUT, Pipeline, Server, Tables, checkout};
use crate::workers::kit::Relay;

/// The cases that also go through Kafka to a worker. With `CASE`, any does.
const RELAYED: [&str; 10] = [
    "column-migrations",
    "number-extremes",
    "table-replaced",
    "tables-swap-names",
    "text-and-bytes",
    "unchanged-toast",
    "json-values",
    "partial-row-images",
    "table-swaps",
    "truncate-and-recreate",
];

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn all() -> Vec<Self> {
        let cases = checkout("tests/cases");
        let entries = ["postgres", "mysql"].into_iter().flat_map(|folder| fs::read_dir(cases.join(folder)).unwrap());
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let read = |path: &Path| Self {
            name: path.file_stem().unwrap().to_string_lossy().into_owned(),
            text: fs::read_to_string(path).unwrap(),
        };
        let mut cases: Vec<_> = paths.iter().map(|path| read(path)).collect();
        if let Ok(only) = std::env::var("CASE") {
            cases.retain(|case| case.name == only);
        }
        assert!(!cases.is_empty(), "no such case");
        cases
    }

    fn header(&self, name: &str) -> Vec<&str> {
        let prefix = format!("-- {name}:");
        self.text.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or("").split_whitespace().collect()
    }

    fn sections(&self, name: &str) -> impl Iterator<Item = &str> {
        self.text.split("\n-- == ").filter_map(move |section| section.strip_prefix(name)?.strip_prefix('\n'))
    }

    fn runs_on(&self, kind: Kind) -> bool {
        let servers: Vec<_> = self.header("servers").into_iter().map(Kind::named).collect();
        servers.contains(&kind) || !kind.is_mysql() && (servers[0]..=servers[servers.len() - 1]).contains(&kind)
    }

    /// An empty database for it, on the shared server unless it has `options`.
    fn on_database(&self, kind: Kind, shared: &mut Server, test: fn(&Self, &Server, &str)) {
        let name = self.name.replace('-', "_");
        let flag = if kind.is_mysql() { "--" } else { "-c" };
        let settings: Vec<_> = self.header("options").iter().map(|option| option.trim_start_matches(flag)).collect();
        let db = if settings.is_empty() { shared } else { &mut Server::with(kind, &settings) };
        if kind.is_mysql() {
            // Some cases name their database.
            db.sql("DROP DATABASE shop; CREATE DATABASE shop");
        } else {
            db.switch_to_new_database(&name, "");
        }
        db.sql(&self.sections("before").collect::<String>());
        test(self, db, &name);
    }

    fn expected(&self) -> (&str, Tables) {
        let expect = self.sections("expect").next().expect("an expect section");
        (expect, Tables::parse(expect))
    }

    fn relay(&self, db: &Server, name: &str) {
        let (mut relay, mirror) = (Relay::new(db, 3), Mirror::beside(db, name).expect("a server with a copy"));
        relay.reader.name(name).source("tables", &format!("['{}.*']", db.schema())).catch_up();
        for change in self.sections("change") {
            db.sql(change);
            relay.reader.catch_up();
        }
        let (worker, (expect, expected)) = (relay.worker_with(db, &mirror.sinks()), self.expected());
        worker.catch_up();
        worker.replay().abbreviated_as_in(expect).assert_same_as(&expected, "a worker's log");
        mirror.tables(&expected).abbreviated_as_in(expect).assert_same_as(&expected, "a worker's copy");
    }

    fn run(&self, db: &Server, name: &str) {
        let (tables, (expect, expected)) = (format!("['{}.*']", db.schema()), self.expected());
        let mirror = Mirror::beside(db, name);
        let mut streamed = Pipeline::new(db);
        if let Some(mirror) = &mirror {
            streamed.sinks(&mirror.sinks());
        }
        streamed.name(name).source("tables", &tables).catch_up();
        for change in self.sections("change") {
            db.sql(change);
            streamed.catch_up();
        }
        streamed.replay().abbreviated_as_in(expect).assert_same_as(&expected, "the log");

        let mut fresh = Pipeline::new(db);
        fresh.name(&format!("{name}_fresh")).source("tables", &tables);
        fresh.source("start", "'snapshot'").source("snapshot", "{ chunk-rows = 2 }").command(&["run"]).succeeds();
        fresh.replay().abbreviated_as_in(expect).assert_same_as(&expected, "a snapshot");

        if let Some(mirror) = &mirror {
            mirror.tables(&expected).abbreviated_as_in(expect).assert_same_as(&expected, "the copy");
            if matches!(db.kind(), Kind::Postgres(18) | Kind::Mysql(84) | Kind::Mariadb) {
                streamed.command(&["verify"]).succeeds();
            }
        }
    }
}

/// The database that a case is copied to. It is on the case's own server, so the sink too meets its `options`.
struct Mirror<'a> {
    db: &'a Server,
    name: String,
    url: String,
    is_destructive: bool,
}

impl<'a> Mirror<'a> {
    fn beside(db: &'a Server, case: &str) -> Option<Self> {
        let is_destructive = match db.kind() {
            Kind::Postgres(15..=17) => return None,
            kind => !matches!(kind, Kind::Postgres(14) | Kind::Mysql(80)),
        };
        let name = format!("{case}_copy");
        db.sql(&format!("CREATE DATABASE {name}"));
        let url = format!("{}/{name}", db.url().rsplit_once('/').unwrap().0);
        Some(Self { db, name, url, is_destructive })
    }

    /// The usual sink, and the one that copies.
    fn sinks(&self) -> String {
        let Self { db, url, is_destructive, .. } = self;
        let plugin = if db.kind().is_mysql() { "mysql" } else { "postgres" };
        format!(
            "[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'
             [[sink]]\nplugin = '{plugin}'\nconfig = {{ url = '{url}', destructive-ddl = {is_destructive} }}"
        )
    }

    /// What a snapshot finds there, less the leftovers of a sink that may drop nothing.
    fn tables(&self, expected: &Tables) -> Tables {
        let mut reader = Pipeline::new(self.db);
        let schema = if self.db.kind().is_mysql() { self.name.as_str() } else { "public" };
        reader.name(&self.name).url(&self.url).source("start", "'snapshot'");
        reader.source("tables", &format!("['{schema}.*']")).source("exclude", "['*._tailrace*']");
        reader.command(&["run"]).succeeds();
        let tables = Tables::replay_in(schema, &reader.read(OUTPUT));
        if self.is_destructive { tables } else { tables.cut_down_to(expected) }
    }
}

impl Drop for Mirror<'_> {
    fn drop(&mut self) {
        if self.db.kind().is_mysql() {
            // Or each later case would read its tables' shapes. A failed case may have left a transaction prepared.
            self.db.session().try_sql(&format!("SET lock_wait_timeout = 1; DROP DATABASE {}", self.name)).ok();
        }
    }
}

fn every_case_holds_on(kind: Kind) {
    all_hold(kind, Case::all(), Case::run);
}

fn relayed_cases_hold_on(kind: Kind) {
    let is_chosen = |case: &Case| std::env::var_os("CASE").is_some() || RELAYED.contains(&case.name.as_str());
    all_hold(kind, Case::all().into_iter().filter(is_chosen).collect(), Case::relay);
}

fn all_hold(kind: Kind, cases: Vec<Case>, test: fn(&Case, &Server, &str)) {
    let mut db = Server::with(kind, &[]);
    let mut failed = Vec::new();
    for case in cases.into_iter().filter(|case| case.runs_on(kind)) {
        println!("case {}", case.name);
        if catch_unwind(AssertUnwindSafe(|| case.on_database(kind, &mut db, test))).is_err() {
            failed.push(case.name);
        }
    }
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}

#[test]
fn cases_hold_through_workers_on_postgres() {
    relayed_cases_hold_on(Kind::Postgres(18));
}

#[test]
fn cases_hold_through_workers_on_mysql() {
    relayed_cases_hold_on(Kind::Mysql(84));
}

#[test]
fn every_case_holds_on_postgres_14() {
    every_case_holds_on(Kind::Postgres(14));
}

#[test]
fn every_case_holds_on_postgres_15() {
    every_case_holds_on(Kind::Postgres(15));
}

#[test]
fn every_case_holds_on_postgres_16() {
    every_case_holds_on(Kind::Postgres(16));
}

#[test]
fn every_case_holds_on_postgres_17() {
    every_case_holds_on(Kind::Postgres(17));
}

#[test]
fn every_case_holds_on_postgres_18() {
    every_case_holds_on(Kind::Postgres(18));
}

#[test]
fn every_case_holds_on_mysql_5_7() {
    every_case_holds_on(Kind::Mysql(57));
}

#[test]
fn every_case_holds_on_mysql_8_0() {
    every_case_holds_on(Kind::Mysql(80));
}

#[test]
fn every_case_holds_on_mysql_8_4() {
    every_case_holds_on(Kind::Mysql(84));
}

#[test]
fn every_case_holds_on_mariadb() {
    every_case_holds_on(Kind::Mariadb);
}
