//! Reads the statements in the log, as far as they shape a table or write to one.
//!
//! The server has accepted every one of them, so nothing is validated. What can't matter is skipped by its brackets,
//! such as expressions, partitions and routines. What might matter and is not known is an error, which is kept with
//! the table's name, so that it stops the run only if that table is captured.

mod clause;
mod column;
mod data_type;
mod lexer;
mod parser;
mod statement;
mod write;

pub use lexer::Dialect;
pub use parser::Parsed;

use self::parser::Parser;
use super::schema::{Column, Fallback, Index, Name};

pub fn parse(text: &str, database: &str, dialect: Dialect) -> Statement {
    let read = |dialect| Parser::new(text, database, dialect).statement().unwrap_or_else(Statement::Unreadable);
    match read(dialect) {
        // The logged mode is then the one that it ran in, not the one that it was read in.
        Statement::Unreadable(_)
        | Statement::Alter { clauses: Err(_), .. }
        | Statement::Create { body: Err(_), .. }
            if Parser::new(text, database, dialect).sees("SET STATEMENT") =>
        {
            read(Dialect { sql_mode: dialect.sql_mode ^ Dialect::ANSI_QUOTES, ..dialect })
        }
        statement => statement,
    }
}

#[derive(Debug, PartialEq)]
pub enum Statement {
    CreateDatabase {
        name: String,
        charset: Option<String>,
        existing: Existing,
    },
    /// `charset` is `None` for the server's.
    SetDatabaseCharset {
        name: String,
        charset: Option<String>,
    },
    DropDatabase(String),
    Create {
        name: Name,
        temporary: bool,
        existing: Existing,
        body: Parsed<Body>,
    },
    /// A view or a sequence.
    CreateOther {
        name: Name,
        existing: Existing,
    },
    DropOthers(Vec<Name>),
    Alter {
        name: Name,
        clauses: Parsed<Vec<Clause>>,
    },
    Rename(Vec<(Name, Name)>),
    Drop {
        names: Vec<Name>,
        temporary: bool,
    },
    Truncate(Name),
    /// A write that is logged as a statement, with the tables that it changes.
    Write {
        targets: Vec<Name>,
        deletes_all: bool,
    },
    /// A stored function, logged as a statement because it wrote to some table.
    Call(Name),
    Harmless,
    /// Not even its table is known.
    Unreadable(String),
}

/// What a `CREATE` does if the name is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Existing {
    Keep,
    Replace,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Clauses(Vec<Clause>),
    Like(Name),
    /// Its rows are not in the log.
    Select,
}

#[derive(Debug, PartialEq)]
pub enum Clause {
    /// Adds a column, or with `old` replaces one. `if_able` is MariaDB's `IF [NOT] EXISTS`.
    Column {
        old: Option<String>,
        new: Box<Declared>,
        slot: Option<Slot>,
        if_able: bool,
    },
    DropColumn(String),
    RenameColumn {
        old: String,
        new: String,
    },
    SetDefault {
        column: String,
        default: Fallback,
    },
    SetInvisible {
        column: String,
        invisible: bool,
    },
    Index {
        index: Index,
        if_absent: bool,
    },
    DropIndex(String),
    /// It is an index only if that is unique.
    DropConstraint(String),
    RenameIndex {
        old: String,
        new: String,
    },
    /// `None` is the database's.
    Charset(Option<String>),
    Convert(Option<String>),
    Engine(String),
    Versioning(bool),
    /// A foreign key that changes this table's rows.
    Cascade,
    RenameTo(Name),
    /// Changes the table's rows without logging them, and those of `other`. It says how.
    Rewrite {
        what: &'static str,
        other: Option<Name>,
    },
    /// MariaDB turns a partition into a table, or a table into a partition.
    PartitionTo(Name),
    PartitionFrom(Name),
}

/// A column as a statement declares it, before its table's character set is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub column: Column,
    /// The indexes that its attributes ask for.
    pub indexes: Vec<Index>,
    pub versioning: bool,
    pub cascades: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    First,
    After(String),
}
