//! Creates, renames, alters and drops tables.
//!
//! Each definition is one statement wherever it can be, since the bookkeeping takes any change of the table to mean
//! that all of it has run.

use tailrace_copy::{Definition, Edit, Existing, Name, SqlType, joined};
use tailrace_sdk::{Failure, Level, Result, log};

use crate::catalog::{Declarations, describe};
use crate::connection::Connection;
use crate::{sql, types};

const ROW_TOO_LARGE: u16 = 1118;

pub fn define(connection: &Connection, name: &Name, definition: &Definition) -> Result<()> {
    let definer = Definer { connection, name, table: sql::table(name) };
    match definition {
        Definition::Create { columns, key } => definer.create(columns, key),
        Definition::Rename(to) => {
            definer.create_database(&to.schema)?;
            definer.run(&format!("RENAME TABLE {} TO {}", definer.table, sql::table(to)))
        }
        Definition::Alter(edits) => definer.alter(edits),
        Definition::Drop => definer.run(&format!("DROP TABLE IF EXISTS {}", definer.table)),
    }
}

struct Definer<'a> {
    connection: &'a Connection,
    name: &'a Name,
    table: String,
}

fn declaration(name: &str, sql: &str, is_required: bool) -> String {
    format!("{} {sql} {}", sql::name(name), if is_required { "NOT NULL" } else { "NULL" })
}

impl Definer<'_> {
    fn task(&self) -> String {
        format!("define {}", self.name)
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.connection.query(sql).map(drop).map_err(|fault| fault.failure(&self.task()))
    }

    /// It looks first, since even `IF NOT EXISTS` takes the privilege.
    fn create_database(&self, name: &str) -> Result<()> {
        let listed = self.connection.rows("SELECT schema_name FROM information_schema.schemata")?;
        if listed.iter().flatten().any(|database| database == name) {
            return Ok(());
        }
        self.run(&format!("CREATE DATABASE IF NOT EXISTS {} CHARACTER SET utf8mb4", sql::name(name)))
    }

    fn create(&self, columns: &[(String, String)], key: &[String]) -> Result<()> {
        if columns.is_empty() {
            let remedy = "leave it out of this sink's `tables`";
            return Err(Failure::Fatal(format!("can't create {}, which has no columns; {remedy}", self.name)));
        }
        self.create_database(&self.name.schema)?;
        let mut parts = joined(columns, ", ", |(name, sql)| declaration(name, sql, key.contains(name)));
        if !key.is_empty() {
            parts += &format!(", PRIMARY KEY ({})", sql::names(key));
        }
        let (table, collation) = (&self.table, self.connection.server.usual_collation());
        // Another sink may be creating the bookkeeping too.
        self.run(&format!(
            "CREATE TABLE IF NOT EXISTS {table} ({parts}) \
             ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE {collation}"
        ))
    }

    fn alter(&self, edits: &[Edit]) -> Result<()> {
        let gone = || Failure::BufferLost(format!("{} was dropped just now", self.name));
        let existing = describe(self.connection, self.name)?.ok_or_else(gone)?;
        if edits.iter().any(|edit| matches!(edit, Edit::Retype { .. })) {
            self.connection.leniently(|| self.edit(edits, &existing))?;
        } else {
            self.edit(edits, &existing)?;
        }
        for edit in edits {
            let Edit::CopyValues { from, to } = edit else { continue };
            let (table, from, to) = (&self.table, sql::name(from), sql::name(to));
            // An earlier try may have kept them, and then cleared some.
            self.connection.leniently(|| self.run(&format!("UPDATE {table} SET {to} = {from} WHERE {to} IS NULL")))?;
        }
        Ok(())
    }

    /// The types were chosen for a new table, and this one may have less room in its row.
    fn edit(&self, edits: &[Edit], existing: &Existing) -> Result<()> {
        let (mut is_full, mut is_cleared) = (false, false);
        loop {
            let mut clauses = Vec::new();
            for edit in edits {
                clauses.extend(self.clause(edit, edits, existing, is_full)?);
            }
            match self.connection.query(format!("ALTER TABLE {} {}", self.table, clauses.join(", "))) {
                Ok(_) => break,
                Err(fault) if fault.code == ROW_TOO_LARGE && !is_full => is_full = true,
                Err(fault) if fault.of_value().is_some() && !is_cleared => {
                    self.clear(edits)?;
                    is_cleared = true;
                }
                Err(fault) => return Err(fault.failure(&self.task())),
            }
        }
        if is_cleared || self.connection.warnings()?.iter().any(|warning| warning.of_value().is_some()) {
            let remedy = "`tailrace snapshot start` reads them again";
            log(Level::Warn, &format!("in {}, some values were altered to fit a new type; {remedy}", self.name));
        }
        Ok(())
    }

    fn clause(&self, edit: &Edit, edits: &[Edit], existing: &Existing, is_full: bool) -> Result<Option<String>> {
        let declared = |name: &String, sql: &str, is_required: bool| {
            let is_moved = is_full && !existing.keys.iter().any(|index| index.columns.contains(name));
            let sql = if is_moved { types::outside_row(sql) } else { sql.to_owned() };
            declaration(name, &sql, is_required)
        };
        let held = |name: &str| existing.column::<crate::Mysql>(name);
        let is_loosened = |name: &String| {
            let is_primary = existing.keys.iter().any(|index| index.is_primary && index.columns.contains(name));
            !is_primary && edits.iter().any(|edit| matches!(edit, Edit::AllowNull(other) if other == name))
        };
        let is_retyped = |of: &String| edits.iter().any(|edit| matches!(edit, Edit::Retype { name, .. } if name == of));
        Ok(match edit {
            Edit::DropKey(index) => Some(format!("DROP INDEX {}", sql::name(index))),
            Edit::Drop(name) => Some(format!("DROP COLUMN {}", sql::name(name))),
            Edit::Rename { from, to } if self.connection.server.has_rename_column() => {
                Some(format!("RENAME COLUMN {} TO {}", sql::name(from), sql::name(to)))
            }
            Edit::Rename { from, to } => {
                let declarations = Declarations::of(self.connection, self.name)?;
                Some(format!("CHANGE {} {} {}", sql::name(from), sql::name(to), declarations.get(from)?))
            }
            Edit::Add { name, sql } => Some(format!("ADD COLUMN {}", declared(name, sql, false))),
            Edit::Retype { name, sql } => {
                let is_required = held(name).is_some_and(|held| held.is_required && !is_loosened(&held.name));
                Some(format!("MODIFY {}", declared(name, sql, is_required)))
            }
            Edit::AllowNull(name) if is_loosened(name) && !is_retyped(name) => {
                held(name).map(|held| format!("MODIFY {}", declaration(name, &held.sql, false)))
            }
            Edit::AllowNull(_) | Edit::CopyValues { .. } => None,
            Edit::AddKey(key) => {
                let nulls = joined(key, " OR ", |name| format!("{} IS NULL", sql::name(name)));
                let is_primary = !existing.keys.iter().any(|index| index.is_primary)
                    && self.connection.rows(&format!("SELECT 1 FROM {} WHERE {nulls} LIMIT 1", self.table))?.is_empty();
                Some(format!("ADD {} KEY ({})", if is_primary { "PRIMARY" } else { "UNIQUE" }, sql::names(key)))
            }
            Edit::Order(names) => {
                let declarations = Declarations::of(self.connection, self.name)?;
                let (mut place, mut moves) = ("FIRST".to_owned(), Vec::new());
                for held in names.iter().filter_map(|name| held(name)) {
                    let name = sql::name(&held.name);
                    moves.push(format!("MODIFY {name} {} {place}", declarations.get(&held.name)?));
                    place = format!("AFTER {name}");
                }
                Some(moves.join(", "))
            }
        })
    }

    /// Even a lenient server makes no JSON and no geometry of what is none, so such values become null.
    fn clear(&self, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            let Edit::Retype { name, sql } = edit else { continue };
            let (table, column) = (&self.table, sql::name(name));
            if sql == "json" {
                self.run(&format!("ALTER TABLE {table} MODIFY {column} longtext CHARACTER SET utf8mb4"))?;
                self.run(&format!("UPDATE {table} SET {column} = NULL WHERE NOT JSON_VALID({column})"))?;
            } else if types::is_geometry(SqlType::new(sql).first_word()) {
                self.run(&format!("UPDATE {table} SET {column} = NULL"))?;
            }
        }
        Ok(())
    }
}
