use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::change::{Shape, TableId};
use crate::config::Selection;
use crate::source::mysql::sql::identifier;

/// The server's own databases. Their tables are captured only by name.
const SYSTEM: [&str; 6] =
    ["mysql", "sys", "information_schema", "performance_schema", "mysql_innodb_cluster_metadata", "ndbinfo"];
/// How gh-ost and pt-online-schema-change end the names of the copy that they fill, and of their other tables.
const COPIES: [&str; 2] = ["_gho", "_new"];
const HELPERS: [&str; 4] = ["_ghc", "_ghk", "_del", "_old"];

const LONGEST: usize = 64;

/// Letter by letter, as the server does it.
pub fn fold(name: &str) -> String {
    name.chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name {
    pub database: String,
    pub table: String,
}

impl Name {
    pub fn of(shape: &Shape) -> Self {
        Self { database: shape.schema.clone(), table: shape.name.clone() }
    }

    pub fn quoted(&self) -> String {
        format!("{}.{}", identifier(&self.database), identifier(&self.table))
    }

    /// The statement after which the names of the other tables in its database need no prefix.
    pub fn entering(&self) -> String {
        format!("USE {}", identifier(&self.database))
    }

    pub fn folded(self, folds_case: bool) -> Self {
        if folds_case { Self { database: fold(&self.database), table: fold(&self.table) } } else { self }
    }

    /// For a table that gets this name at this order of the log. Whoever reads the same statement comes to the same id.
    pub fn new_id(&self, order: u64) -> TableId {
        let digest = Sha256::digest(format!("{order}{}", self.quoted()));
        // The highest bit is for the tables that plugins make.
        crate::source::mysql::cursor::big_endian(&digest[..8]) >> 1
    }

    pub fn is_system(&self) -> bool {
        SYSTEM.contains(&self.database.as_str())
    }

    pub fn is_in(&self, selection: &Selection) -> bool {
        let name = self.to_string();
        selection.matches(&name) && (!self.is_system() || selection.names(&name))
    }

    /// The names that this could be made from. The tools add underscores or a time where a name is taken.
    pub(super) fn stems(&self) -> impl Iterator<Item = Self> {
        let stem = COPIES.iter().chain(&HELPERS).find_map(|ending| self.table.strip_suffix(ending));
        let is_time = |text: &str| text.len() == 14 && text.bytes().all(|byte| byte.is_ascii_digit());
        let untimed = stem.and_then(|stem| stem.rsplit_once('_')).filter(|(_, time)| is_time(time));
        let stems = stem.into_iter().chain(untimed.map(|(stem, _)| stem));
        let bare = stems.flat_map(|stem| std::iter::successors(stem.strip_prefix('_'), |stem| stem.strip_prefix('_')));
        bare.map(|table| Self { database: self.database.clone(), table: table.into() })
    }

    /// gh-ost shortens a table's name so that its own fit.
    pub fn is_work_of(&self, table: &Self) -> bool {
        let is_shortened = self.table.chars().count() == LONGEST;
        self.stems().any(|stem| {
            stem == *table || is_shortened && stem.database == table.database && table.table.starts_with(&stem.table)
        })
    }

    /// Whether this is the copy that is to take the place of `table`.
    pub fn is_copy_of(&self, table: &Self) -> bool {
        COPIES.iter().any(|ending| self.table.ends_with(ending)) && self.is_work_of(table)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}
