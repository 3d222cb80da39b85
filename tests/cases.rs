//! Each file in `tests/cases` must give its expected rows twice: by replaying the log, and from a fresh snapshot.
//!
//! A case has the headers `about`, `servers` (those that it runs on, which for PostgreSQL are a range) and, if it
//! needs a server of its own, `options`. Its sections are `before`, any number of `change` (the pipeline is stopped
//! during each, and catches up after it) and `expect`, in which `{"$md5": …}` stands for a long string. `CASE=name`
//! runs just one.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::support::{Kind, Pipeline, Server, Tables};

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn all() -> Vec<Self> {
        let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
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

    fn run(&self, kind: Kind, shared: &mut Server) {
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
        let tables = format!("['{}.*']", db.schema());
        let expect = self.sections("expect").next().expect("an expect section");
        let expected = Tables::parse(expect);

        db.sql(&self.sections("before").collect::<String>());
        let mut streamed = Pipeline::new(db);
        streamed.name(&name).source("tables", &tables).catch_up();
        for change in self.sections("change") {
            db.sql(change);
            streamed.catch_up();
        }
        streamed.replay().abbreviated_as_in(expect).assert_same_as(&expected, "the log");

        let mut fresh = Pipeline::new(db);
        fresh.name(&format!("{name}_fresh")).source("tables", &tables);
        fresh.source("start", "'snapshot'").source("snapshot", "{ chunk-rows = 2 }").command(&["run"]).succeeds();
        fresh.replay().abbreviated_as_in(expect).assert_same_as(&expected, "a snapshot");
    }
}

fn every_case_holds_on(kind: Kind) {
    let mut db = Server::with(kind, &[]);
    let mut failed = Vec::new();
    for case in Case::all().into_iter().filter(|case| case.runs_on(kind)) {
        println!("case {}", case.name);
        if catch_unwind(AssertUnwindSafe(|| case.run(kind, &mut db))).is_err() {
            failed.push(case.name);
        }
    }
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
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
