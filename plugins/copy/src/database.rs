//! What a copy needs of its database.

use tailrace_sdk::{Cell, Description, Failure, Result, SinkSetup, Value};

use crate::{Config, Existing, Field, Name, Spec, Table};

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Postgres,
    Mysql,
    /// Only the kinds of its columns are understood.
    Other,
}

impl Source {
    fn of(setup: &SinkSetup) -> Self {
        match setup.source().as_str() {
            "postgres" => Self::Postgres,
            "mysql" => Self::Mysql,
            _ => Self::Other,
        }
    }
}

/// Why some rows were not taken. It holds none of their values.
pub struct Refusal(pub String);

impl Refusal {
    pub fn of(field: &Field, fault: &str) -> Self {
        Self(format!("the value for the column `{}`, of type {}, {fault}", field.held.name, field.held.base))
    }
}

pub type Verdict<T = ()> = std::result::Result<T, Refusal>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Truncate,
    /// By key, or without a key one equal row for each.
    Delete,
    /// The rows are thought to be new, and may be refused if they are not.
    Insert,
    Upsert,
    /// Each row is its key, and then the values to set.
    Update,
    /// An `Update` of one row that sets its key too, in place of any row that has the new one.
    Move,
}

/// One statement's worth of rows, no two of which have the same key.
pub struct Work<'a> {
    pub table: &'a Table,
    pub action: Action,
    /// Indexes into the table's fields.
    pub columns: Vec<usize>,
    /// A value for each of the columns, row after row. None is absent.
    pub cells: Vec<Cell<'a>>,
    pub count: usize,
}

impl<'a> Work<'a> {
    pub fn fields(&self) -> Vec<&'a Field> {
        self.columns.iter().map(|&at| &self.table.fields[at]).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = &[Cell<'a>]> {
        let width = self.columns.len();
        (0..self.count).map(move |row| &self.cells[row * width..][..width])
    }
}

pub enum Definition {
    /// With the name and the type of each column.
    Create {
        columns: Vec<(String, String)>,
        key: Vec<String>,
    },
    Rename(Name),
    /// Renames take effect together, so that names can be swapped.
    Alter(Vec<Edit>),
    Drop,
}

pub enum Edit {
    DropKey(String),
    Drop(String),
    Rename {
        from: String,
        to: String,
    },
    Add {
        name: String,
        sql: String,
    },
    CopyValues {
        from: String,
        to: String,
    },
    /// Values that can't be converted become what the database makes of them, or null.
    Retype {
        name: String,
        sql: String,
    },
    AllowNull(String),
    /// A primary key, or a unique index if some rows have nulls in it.
    AddKey(Vec<String>),
    /// Puts these columns first.
    Order(Vec<String>),
}

pub enum Filter<'a> {
    All,
    /// The first so many rows, in the key's order, after this key if there is one.
    Page(Option<&'a [Cell<'a>]>, usize),
    Among(&'a [Vec<Cell<'a>>]),
}

/// Refuses a destination whose bookkeeping the pipeline would read.
pub fn connect<D: Database>(config: &Config, setup: &SinkSetup) -> Result<D> {
    let database = D::connect(config, Source::of(setup))?;
    if database.is_captured(&database.bookkeeping()) {
        let fault = format!("names the source itself, which would read {}", database.bookkeeping());
        return Err(Failure::bad_config("url", fault + "; name another database, or `exclude` what this sink writes"));
    }
    Ok(database)
}

pub trait Database: Sized + 'static {
    const NAME: &'static str;
    /// A definition commits the open transaction, and is not a part of the next.
    const COMMITS_DEFINITIONS: bool;
    /// The case of a column's name does not count.
    const FOLDS_CASE: bool;
    /// It can move a column within its table.
    const ORDERS_COLUMNS: bool;

    fn review(config: &Config, needs: &Description) -> Result<()>;
    fn connect(config: &Config, source: Source) -> Result<Self>;
    /// Whether the pipeline reads this very table.
    fn is_captured(&self, name: &Name) -> bool;
    /// Becomes the only writer for `owner`, once any earlier one's work has been committed or undone.
    fn claim(&mut self, owner: &str) -> Result<()>;
    /// Waits a while for a lock that workers take in turn. No transaction is open, and it outlasts those that follow.
    fn lock(&mut self, name: &str) -> Result<()>;
    fn unlock(&mut self, name: &str) -> Result<()>;

    /// Whether the database keeps a name whole.
    fn takes_name(name: &str) -> bool;
    fn name_for(&self, spec: &Spec) -> Result<Name>;
    fn bookkeeping(&self) -> Name;
    /// The type to create each column with.
    fn types(&mut self, spec: &Spec) -> Result<Vec<String>>;
    fn describe(&mut self, name: &Name) -> Result<Option<Existing>>;
    fn define(&mut self, name: &Name, definition: &Definition) -> Result<()>;

    /// Starts on all of the work, or after a refusal on none. It may still be refused later.
    fn send(&mut self, work: &[Work]) -> Result<Verdict>;
    /// Waits for the oldest `send` that is not yet confirmed. If that is refused, it and all later ones are undone.
    fn confirm(&mut self) -> Result<Verdict>;
    fn commit(&mut self) -> Result<()>;

    /// Whether a table's key is ordered as it is compared.
    fn can_page(table: &Table) -> bool;
    /// Starts to read all of the table's fields.
    fn select(&mut self, table: &Table, filter: Filter) -> Result<()>;
    /// Some more of those rows, with values in the native form. None at the end.
    fn selected(&mut self, table: &Table) -> Result<Vec<Vec<Value>>>;
}
