//! Keeps a live copy of the source's tables in a database.
//!
//! All that is written between two flushes is one transaction at the destination, which also stores the watermark. So
//! whatever ends an instance, the next one is sent exactly the logged changes that the copy lacks. A [`Database`] adds
//! its own SQL, and the forms of its types and values.

mod books;
mod columns;
mod database;
mod evolve;
mod netting;
mod precision;
mod reader;
mod rows;
mod shares;
mod sql_type;
mod table;
mod writer;

use schemars::JsonSchema;
use serde::Deserialize;

pub use crate::database::{Action, Database, Definition, Edit, Filter, Refusal, Source, Verdict, Work};
pub use crate::precision::Precision;
pub use crate::reader::Reader;
pub use crate::sql_type::SqlType;
pub use crate::table::{Existing, Field, Held, Index, Kind, Name, Spec, SpecColumn, Table};
pub use crate::writer::Writer;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// The database to keep the copy in.
    #[schemars(extend("writeOnly" = true))]
    pub url: String,
    /// In place of the URL's.
    #[schemars(extend("writeOnly" = true))]
    pub password: Option<String>,
    /// Drop the tables and columns that the source drops, and keep no old values when a type changes.
    #[serde(default)]
    pub destructive_ddl: bool,
    /// The table for the watermark, and for what the sink knows of each table.
    pub bookkeeping: Option<String>,
}

/// The texts that `text` gives for some items, with a separator between them.
pub fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}
