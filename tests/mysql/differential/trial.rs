//! One seed: some steps before the first snapshot, and then rounds of steps for the pipeline to catch up with.
//!
//! Each step ends with a row in `marks.steps`, whose event shows where in the output that step's state must hold.

use fastrand::Rng;

use super::author::Author;
use super::state::{State, table_of};
use super::{CAPTURED, UNCAPTURED};
use crate::mysql::oracle::{Oracle, Table};
use crate::support::{OUTPUT, Pipeline, Server, Session, parse_lines};

const STEPS_BEFORE_THE_START: usize = 8;
const ROUNDS: usize = 2;
const STEPS_IN_A_ROUND: usize = 16;

const DATABASES: [&str; 4] = [CAPTURED[0], CAPTURED[1], UNCAPTURED, "marks"];

pub struct Trial<'a> {
    db: &'a Server,
    author: Author,
    /// Runs the migrations, under `settings`.
    session: Session,
    settings: Vec<String>,
    oracle: Oracle,
    /// Without `marks.steps`.
    tables: Vec<Table>,
    /// The statements, by step.
    steps: Vec<String>,
    /// How many of the steps lead up to the check being made, if it is not all of them.
    checking: Option<usize>,
    pub accepted: usize,
    pub refused: usize,
}

impl<'a> Trial<'a> {
    pub fn new(db: &'a Server, seed: u64) -> Self {
        for name in DATABASES {
            db.sql_outside(&format!(
                "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}"
            ));
        }
        db.sql("CREATE TABLE marks.steps (id int PRIMARY KEY)");
        Self {
            db,
            author: Author { rng: Rng::with_seed(seed), kind: db.kind(), mode: "", database: CAPTURED[0] },
            session: db.session(),
            settings: Vec::new(),
            oracle: Oracle::new(db),
            tables: Vec::new(),
            steps: Vec::new(),
            checking: None,
            accepted: 0,
            refused: 0,
        }
    }

    pub fn script(&self) -> String {
        self.steps[..self.checking.unwrap_or(self.steps.len())].join("\n")
    }

    pub fn run(&mut self) {
        let mut pipeline = Pipeline::new(self.db);
        pipeline.source("tables", &format!("['{}.*', 'marks.*']", CAPTURED.join(".*', '")));
        let first = (0..STEPS_BEFORE_THE_START).map(|_| self.migrate()).last().unwrap();
        self.catch_up(&pipeline, &[first], |_| true);

        for round in 1..=ROUNDS {
            let mut states: Vec<_> = (0..STEPS_IN_A_ROUND).map(|_| self.migrate()).collect();
            // The snapshot that this brings about is of the table as it ends up, so it must come last.
            let adoption = self.author.adoption(&self.tables).filter(|_| round == ROUNDS);
            let adopted = adoption.map(|(statement, name)| {
                self.steps.push(String::new());
                states.push(self.apply(&[statement]));
                name
            });
            self.catch_up(&pipeline, &states, |table| Some(table) == adopted.as_deref());
        }
    }

    fn migrate(&mut self) -> State {
        self.steps.push(String::new());
        if self.settings.is_empty() || self.author.one_in(5) {
            self.settings = self.author.settings();
            let settings = self.settings.join("; ");
            self.session.sql(&settings);
            self.note(&settings);
        }
        let statements = self.author.migration(&self.tables);
        self.apply(&statements)
    }

    /// Runs a migration, and writes to the tables that it changed and to one more.
    fn apply(&mut self, statements: &[String]) -> State {
        for statement in statements {
            if self.session.try_sql(statement).is_ok() {
                self.accepted += 1;
                self.note(statement);
            } else {
                self.refused += 1;
                // It may still have done part of its work.
                self.note(&format!("/* refused */ {statement}"));
                self.session = self.db.session();
                self.session.sql(&self.settings.join("; "));
            }
        }
        let mut catalog = self.oracle.catalog(&DATABASES);
        let lucky = self.author.rng.usize(..catalog.len());
        for (index, table) in catalog.iter().enumerate() {
            if table.database != "marks" && (index == lucky || !self.tables.contains(table)) {
                self.author.writes(table).iter().for_each(|write| self.write(write));
            }
        }
        self.oracle.0.sql(&format!("INSERT INTO marks.steps VALUES ({})", self.steps.len()));
        let state = State::of(&catalog, &mut self.oracle);
        catalog.retain(|table| table.database != "marks");
        self.tables = catalog;
        state
    }

    fn write(&mut self, statement: &str) {
        match self.oracle.0.try_sql(statement) {
            Ok(_) => self.note(&format!("/* in another session, with sql_mode = '' */ {statement}")),
            Err(_) => self.oracle = Oracle::new(self.db),
        }
    }

    fn note(&mut self, statement: &str) {
        *self.steps.last_mut().unwrap() += &format!("{statement};\n");
    }

    /// `states` are those after each of the latest steps.
    fn catch_up(&mut self, pipeline: &Pipeline, states: &[State], may_be_read: impl Fn(&str) -> bool) {
        let earlier = pipeline.events().len();
        let (outcome, output) = (pipeline.try_catch_up(), pipeline.read(OUTPUT));
        let (events, lines): (_, Vec<_>) = (parse_lines(&output), output.lines().collect());

        // What a failed run did deliver is checked first, since the earliest fault explains the most.
        let (last, mut start) = (self.steps.len(), earlier);
        for (step, state) in (last + 1 - states.len()..last).zip(states) {
            self.checking = Some(step);
            let Some(mark) = events.iter().position(|event| event["schema"] == "marks" && event["key"]["id"] == step)
            else {
                panic!("the output does not reach this step:\n{}", outcome.stderr);
            };
            state.assert_built_by(&events[..=mark], &lines[..=mark]);
            if !self.steps[step - 1].to_lowercase().contains("rename") {
                let renamed = events[start..mark].iter().find(|event| event["renamed_from"].is_object());
                assert_eq!(renamed, None, "no statement renamed a table");
            }
            start = mark;
        }
        self.checking = None;
        outcome.succeeds().never_shows(&["differs from the catalog"]);
        states.last().unwrap().assert_built_by(&events, &lines);
        let mut read = events[earlier..].iter().filter(|event| event["op"] == "read").map(table_of);
        assert_eq!(read.find(|table| !may_be_read(table)), None, "a table was read again");
        self.note("-- the pipeline has caught up");
    }
}
