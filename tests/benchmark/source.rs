//! What differs between the databases.

use std::fmt;
use std::ops::RangeInclusive;
use std::process::Command;

use clap::ValueEnum;

use crate::mysql::Mysql;
use crate::postgres::Postgres;
use crate::support::{Pipeline, Server};

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd, ValueEnum)]
pub enum Database {
    Postgres,
    Mysql,
}

impl Database {
    /// A new server, with this many rows in `payments`.
    pub fn with_rows(self, rows: usize) -> Box<dyn Source> {
        match self {
            Self::Postgres => Box::new(Postgres::with_rows(rows)),
            Self::Mysql => Box::new(Mysql::with_rows(rows)),
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
        })
    }
}

/// Runs a statement on a connection that stays open, with no client program between.
pub type Writer = Box<dyn FnMut(&str)>;

/// A server whose table `payments` is filled, and whose table `disputes` is empty.
pub trait Source {
    fn db(&self) -> &Server;

    /// The settings of Debezium's connector for it.
    fn connector(&self) -> &'static str;

    /// The server's own client, printing `payments`.
    fn snapshot_floor(&self, place: &Pipeline) -> Command;

    /// Makes `rows` changes, in transactions of ten, which go back and forth between the tables.
    fn write_backlog(&self, rows: usize);

    /// The server's own client, printing the backlog. Each `run` can do so once.
    fn stream_floor(&self, place: &Pipeline, run: usize) -> Command;

    /// The statement that creates a table like `payments`.
    fn ordinary_table(&self, name: &str) -> String;

    /// Inserts a row for each id, in one transaction. `values` are expressions of the id `n`.
    fn insert_series(&self, table: &str, values: &str, ids: RangeInclusive<usize>);

    /// Does the upkeep that follows a load, which would otherwise fall to the tables' first reader.
    fn settle(&self, tables: &str);

    fn writer(&self) -> Writer;
}
