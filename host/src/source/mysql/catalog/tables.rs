//! Tables as the catalog has them. Their definitions are read from `SHOW CREATE TABLE`, which waits for a statement
//! that is changing them, and goes through the same reader as the log's statements.

use super::{Catalog, Queries, Server};
use crate::error::Result;
use crate::source::mysql::charset;
use crate::source::mysql::connection::Refusal;
use crate::source::mysql::ddl::{self, Body, Statement};
use crate::source::mysql::schema::{Definition, Entry, Name};
use crate::source::mysql::sql;

pub struct Listed {
    pub name: Name,
    /// Not a view or a sequence.
    pub is_table: bool,
    pub estimated_rows: u64,
}

pub enum Found {
    Entry(Entry),
    Missing,
    Denied,
    Locked,
}

impl Server {
    pub async fn describe(&self, connection: &mut impl Queries, name: &Name) -> Result<Entry, Refusal> {
        let rows = connection.query(&format!("SHOW CREATE TABLE {}", name.quoted())).await?;
        let text = rows.first().and_then(|row| row.get(1)).map_or("", String::as_str);
        let definition = match ddl::parse(text, &name.database, self.dialect) {
            Statement::Create { .. } if text.ends_with(" SEQUENCE=1") => return Ok(Entry::Other),
            Statement::CreateOther(_) => return Ok(Entry::Other),
            Statement::Create { body: Ok(Body::Clauses(clauses)), .. } => Definition::declared(&clauses, ""),
            Statement::Create { body: Err(reason), .. } | Statement::Unreadable(reason) => Err(reason),
            _ => Err("it is not a list of columns".into()),
        };
        Ok(match definition {
            Ok(mut definition) => {
                definition.doubt_catalog();
                Entry::Table(definition.into())
            }
            Err(reason) => Entry::Unknown(format!("its definition can't be read: {reason}")),
        })
    }
}

impl Catalog {
    /// Each with its default character set.
    pub async fn databases(&self) -> Result<Vec<(String, Option<String>)>> {
        let all = self.pairs("SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME FROM information_schema.SCHEMATA").await?;
        let fold = |name: String| if self.server.folds_case() { name.to_lowercase() } else { name };
        Ok(all.into_iter().map(|(name, default)| (fold(name), charset::named(&default))).collect())
    }

    /// All that the account can see. Estimates make the server open each table.
    pub async fn tables(&self, with_estimates: bool) -> Result<Vec<Listed>> {
        let query = format!(
            "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, {} FROM information_schema.TABLES \
             WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'sys')",
            if with_estimates { "TABLE_ROWS" } else { "0" }
        );
        let listed = |row: Vec<String>| {
            let [database, table, kind, rows] = <[String; 4]>::try_from(row).ok()?;
            Some(Listed {
                name: Name { database, table }.folded(self.server.folds_case()),
                is_table: ["BASE TABLE", "SYSTEM VERSIONED"].contains(&kind.as_str()),
                estimated_rows: rows.parse().unwrap_or(0),
            })
        };
        let mut tables: Vec<Listed> = self.query(&query).await?.into_iter().filter_map(listed).collect();
        tables.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(tables)
    }

    pub async fn find(mut self: &Self, name: &Name) -> Result<Found> {
        match self.server.describe(&mut self, name).await {
            Ok(entry) => Ok(Found::Entry(entry)),
            Err(refusal) if refusal.is_missing_table() => Ok(Found::Missing),
            Err(refusal) if refusal.is_denied() => Ok(Found::Denied),
            Err(refusal) if refusal.is_locked() => Ok(Found::Locked),
            Err(refusal) if refusal.error.kind == crate::error::ErrorKind::Transient => Err(refusal.into()),
            // As for a table that is damaged, or whose engine is not loaded.
            Err(refusal) => Ok(Found::Entry(Entry::Unknown(refusal.error.message))),
        }
    }

    /// Also false for an account that has only some of the columns.
    pub async fn may_read(&self, name: &Name) -> Result<bool> {
        match self.query(&format!("SELECT * FROM {} LIMIT 0", name.quoted())).await {
            Err(refusal) if refusal.error.kind == crate::error::ErrorKind::Transient && !refusal.is_locked() => {
                Err(refusal.into())
            }
            outcome => Ok(!outcome.is_err_and(|refusal| refusal.is_denied())),
        }
    }

    /// The bodies of the table's triggers, as far as the account may see them, in lower case.
    pub async fn triggers(&self, name: &Name) -> Result<String> {
        let query = format!(
            "SELECT ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {} AND \
             EVENT_OBJECT_TABLE = {}",
            sql::text(&name.database),
            sql::text(&name.table)
        );
        Ok(self.query(&query).await?.concat().join("\n").to_lowercase())
    }
}
