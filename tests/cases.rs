//! Each file in `tests/cases` must give its expected rows twice: by replaying the log, and from a fresh snapshot.
//!
//! A case has the headers `about`, `servers` (the oldest and the newest that it runs on) and, if it needs a server of
//! its own, `options`. Its sections are `before`, any number of `change` (the pipeline is stopped during each, and
//! catches up after it) and `expect`, in which `{"$md5": …}` stands for a long string. `CASE=name` runs just one.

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
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases/postgres");
        let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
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
        let servers = self.header("servers");
        (Kind::named(servers[0])..=Kind::named(servers[servers.len() - 1])).contains(&kind)
    }

    fn run(&self, kind: Kind, shared: &mut Server) {
        let name = self.name.replace('-', "_");
        let settings: Vec<_> = self.header("options").iter().map(|option| option.trim_start_matches("-c")).collect();
        let db = if settings.is_empty() { shared } else { &mut Server::with(kind, &settings) };
        db.switch_to_new_database(&name, "");
        let expect = self.sections("expect").next().expect("an expect section");
        let expected = Tables::parse(expect);

        db.sql(&self.sections("before").collect::<String>());
        let mut streamed = Pipeline::new(db);
        streamed.name(&name).source("tables", "['public.*']").catch_up();
        for change in self.sections("change") {
            db.sql(change);
            streamed.catch_up();
        }
        streamed.replay().abbreviated_as_in(expect).assert_same_as(&expected, "the log");

        let mut fresh = Pipeline::new(db);
        fresh.name(&format!("{name}_fresh")).source("tables", "['public.*']");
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
