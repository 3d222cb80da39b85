//! Tables as the catalog has them. Their definitions are read from `SHOW CREATE TABLE`, which waits for a statement
//! that is changing them, and goes through the same reader as the log's statements.

use std::sync::Arc;

use super::{Catalog, Queries, Server};
use crate::error::{ErrorKind, Result};
use crate::source::mysql::charset;
use crate::source::mysql::connection::Refusal;
use crate::source::mysql::ddl::{self, Body, Dialect, Statement};
use crate::source::mysql::schema::{Base, Definition, Entry, Fallback, Name, fold};
use crate::source::mysql::sql;

pub struct Listed {
    pub name: Name,
    /// Not a view or a sequence.
    pub is_table: bool,
    pub estimated_rows: u64,
}

/// What can run when its name is used. A trigger has its table's name.
pub struct Program {
    pub kind: ProgramKind,
    pub name: Name,
    /// In lower case; empty if the account may not see it.
    pub body: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ProgramKind {
    View,
    Trigger,
    Routine,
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
        let dialect = Dialect { is_catalog: true, ..self.dialect };
        let definition = match ddl::parse(text, &name.database, dialect) {
            Statement::Create { .. } if text.ends_with(" SEQUENCE=1") => return Ok(Entry::Other),
            Statement::CreateOther { .. } => return Ok(Entry::Other),
            Statement::Create { body: Ok(Body::Clauses(clauses)), .. } => Definition::declared(&clauses, dialect, ""),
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
        let fold = |name: String| if self.server.folds_case() { fold(&name) } else { name };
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
            Ok(Entry::Table(mut definition)) => {
                self.read_float_defaults(name, Arc::make_mut(&mut definition)).await;
                Ok(Found::Entry(Entry::Table(definition)))
            }
            Ok(entry) => Ok(Found::Entry(entry)),
            Err(refusal) if refusal.is_missing_table() => Ok(Found::Missing),
            Err(refusal) if refusal.is_denied() => Ok(Found::Denied),
            Err(refusal) if refusal.is_locked() => Ok(Found::Locked),
            Err(refusal) if refusal.error.kind == ErrorKind::Transient => Err(refusal.into()),
            // As for a table that is damaged, or whose engine is not loaded.
            Err(refusal) => Ok(Found::Entry(Entry::Unknown(refusal.error.message))),
        }
    }

    /// `SHOW CREATE TABLE` rounds them to six digits. Without a row, the server gives them only for columns that allow
    /// null.
    async fn read_float_defaults(&self, name: &Name, definition: &mut Definition) {
        for column in definition
            .columns
            .iter_mut()
            .filter(|column| column.form.base == Base::Float && column.form.length.is_none())
        {
            let (Fallback::Text(shown) | Fallback::Number(shown)) = &column.default else { continue };
            if shown != "0" {
                let (value, table) = (format!("DEFAULT({}) * 1e0", sql::identifier(&column.name)), name.quoted());
                let query = match column.nullable {
                    true => format!("SELECT COUNT(*), {value} FROM {table} WHERE FALSE"),
                    false => format!("SELECT {value} FROM {table} LIMIT 1"),
                };
                let exact = self.value(&query).await.ok().filter(|exact| !exact.is_empty());
                column.default = exact.map_or(Fallback::Computed, Fallback::Number);
            }
        }
    }

    /// Whether the account's grant is on the whole database, so that no table in it is out of its sight.
    pub async fn sees_all_of(&self, database: &str) -> Result<bool> {
        self.may_read(&Name { database: database.into(), table: "tailrace_no_such_table".into() }).await
    }

    /// Also false for an account that has only some of the columns.
    pub async fn may_read(&self, name: &Name) -> Result<bool> {
        match self.query(&format!("SELECT * FROM {} LIMIT 0", name.quoted())).await {
            Err(refusal) if refusal.error.kind == ErrorKind::Transient && !refusal.is_locked() => Err(refusal.into()),
            outcome => Ok(!outcome.is_err_and(|refusal| refusal.is_denied())),
        }
    }

    /// As far as the account may see them.
    pub async fn programs(&self) -> Result<Vec<Program>> {
        let mut programs = Vec::new();
        for (kind, table, [database, name, body]) in [
            (ProgramKind::View, "VIEWS", ["TABLE_SCHEMA", "TABLE_NAME", "VIEW_DEFINITION"]),
            (ProgramKind::Trigger, "TRIGGERS", ["EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", "ACTION_STATEMENT"]),
            (ProgramKind::Routine, "ROUTINES", ["ROUTINE_SCHEMA", "ROUTINE_NAME", "ROUTINE_DEFINITION"]),
        ] {
            let rows =
                self.query(&format!("SELECT {database}, {name}, {body} FROM information_schema.{table}")).await?;
            for [database, table, body] in rows.into_iter().filter_map(|row| <[String; 3]>::try_from(row).ok()) {
                let name = Name { database, table }.folded(self.server.folds_case());
                programs.extend((!name.is_system()).then(|| Program { kind, name, body: body.to_lowercase() }));
            }
        }
        Ok(programs)
    }
}
