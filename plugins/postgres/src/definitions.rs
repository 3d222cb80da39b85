//! Creates, renames, alters and drops tables, within the open transaction.

use postgres_protocol::escape::{escape_identifier as quoted, escape_literal};
use tailrace_copy::{Definition, Edit, Name, joined};
use tailrace_sdk::{Level, Result, log};

use crate::qualified;
use crate::session::Session;

/// A value that the new type refuses, or no cast to it.
const NO_CONVERSION: &[&str] = &["22", "42846", "42804"];
/// A null in the key, or another primary key.
const NOT_PRIMARY: &[&str] = &["23502", "42P16"];

pub fn run(name: &Name, definition: &Definition, session: &mut Session) -> Result<()> {
    let (table, mut definer) = (qualified(name), Definer { name, session });
    match definition {
        Definition::Create { columns, key } => {
            let mut parts: Vec<String> = columns.iter().map(|(name, sql)| format!("{} {sql}", quoted(name))).collect();
            parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", listed(key))));
            definer.make_schema(&name.schema)?;
            definer.run(&format!("CREATE TABLE {table} ({})", parts.join(", ")))?;
            if key.is_empty() { definer.log_whole_rows() } else { Ok(()) }
        }
        Definition::Rename(to) => definer.rename(to),
        Definition::Alter(edits) => definer.alter(edits),
        Definition::Drop => definer.run(&format!("DROP TABLE {table}")),
    }
}

fn listed(names: &[String]) -> String {
    joined(names, ", ", |name| quoted(name))
}

struct Definer<'a> {
    name: &'a Name,
    session: &'a mut Session,
}

impl Definer<'_> {
    fn run(&mut self, sql: &str) -> Result<()> {
        self.first_of(&[sql.into()], &[]).map(drop)
    }

    /// Runs the first of some statements that meets none of these errors, and gives its index.
    fn first_of(&mut self, statements: &[String], codes: &[&str]) -> Result<usize> {
        for (index, sql) in statements.iter().enumerate() {
            match self.session.attempt(sql)? {
                Ok(_) => return Ok(index),
                Err(error) if error.is_among(codes) && index + 1 < statements.len() => {}
                Err(error) => return Err(error.into_failure(&format!("can't run `{sql}`"))),
            }
        }
        Ok(0)
    }

    /// Or else a table without a key would refuse deletes, wherever a publication has it.
    fn log_whole_rows(&mut self) -> Result<()> {
        self.run(&format!("ALTER TABLE {} REPLICA IDENTITY FULL", qualified(self.name)))
    }

    /// `IF NOT EXISTS` would need the right to create one even where it exists.
    fn make_schema(&mut self, schema: &str) -> Result<()> {
        match self.session.value(&format!("SELECT 1 FROM pg_namespace WHERE nspname = {}", escape_literal(schema)))? {
            Some(_) => Ok(()),
            None => self.run(&format!("CREATE SCHEMA {}", quoted(schema))),
        }
    }

    fn rename(&mut self, to: &Name) -> Result<()> {
        let alter = |name: &Name| format!("ALTER TABLE {}", qualified(name));
        let mut now = self.name.clone();
        if to.schema != now.schema {
            // Its name, or that of its key, may be taken there.
            let table = escape_literal(&qualified(&now));
            let aside =
                self.session.value(&format!("SELECT 'tailrace_' || {table}::regclass::oid"))?.unwrap_or_default();
            let key = format!(
                "SELECT indexrelid::regclass FROM pg_index WHERE indrelid = {table}::regclass AND indisprimary"
            );
            if let Some(index) = self.session.value(&key)? {
                self.run(&format!("ALTER INDEX {index} RENAME TO {aside}_pkey"))?;
            }
            self.make_schema(&to.schema)?;
            self.run(&format!("{} RENAME TO {aside}", alter(&now)))?;
            now.table = aside;
            self.run(&format!("{} SET SCHEMA {}", alter(&now), quoted(&to.schema)))?;
            now.schema = to.schema.clone();
        }
        self.run(&format!("{} RENAME TO {}", alter(&now), quoted(&to.table)))
    }

    fn alter(&mut self, edits: &[Edit]) -> Result<()> {
        let table = qualified(self.name);
        let alter = |action: String| format!("ALTER TABLE {table} {action}");
        let rename = |from: &str, to: &str| alter(format!("RENAME COLUMN {} TO {}", quoted(from), quoted(to)));
        let aside = |index: usize| format!("tailrace renames {index}");
        // First all that frees a name, and then all that takes one.
        for (index, edit) in edits.iter().enumerate() {
            match edit {
                Edit::DropKey(key) => {
                    let index = qualified(&Name { table: key.clone(), ..self.name.clone() });
                    let ways = [alter(format!("DROP CONSTRAINT {}", quoted(key))), format!("DROP INDEX {index}")];
                    self.first_of(&ways, &["42704"])?;
                    self.log_whole_rows()?;
                }
                Edit::Drop(column) => self.run(&alter(format!("DROP COLUMN {}", quoted(column))))?,
                Edit::Rename { from, .. } => self.run(&rename(from, &aside(index)))?,
                _ => {}
            }
        }
        for (index, edit) in edits.iter().enumerate() {
            match edit {
                Edit::Rename { to, .. } => self.run(&rename(&aside(index), to))?,
                Edit::Add { name, sql } => self.run(&alter(format!("ADD COLUMN {} {sql}", quoted(name))))?,
                Edit::CopyValues { from, to } => {
                    self.run(&format!("UPDATE {table} SET {} = {}", quoted(to), quoted(from)))?
                }
                Edit::AllowNull(name) => self.run(&alter(format!("ALTER COLUMN {} DROP NOT NULL", quoted(name))))?,
                Edit::Retype { name, sql } => self.retype(name, sql)?,
                Edit::AddKey(key) => {
                    let ways = ["PRIMARY KEY", "UNIQUE"].map(|kind| alter(format!("ADD {kind} ({})", listed(key))));
                    self.first_of(&ways, NOT_PRIMARY)?;
                }
                Edit::DropKey(_) | Edit::Drop(_) | Edit::Order(_) => {}
            }
        }
        Ok(())
    }

    fn retype(&mut self, name: &str, sql: &str) -> Result<()> {
        let (table, column) = (qualified(self.name), quoted(name));
        let ways = [format!("{column}::{sql}"), format!("{column}::text::{sql}"), "NULL".into()]
            .map(|value| format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {sql} USING {value}"));
        if self.first_of(&ways, NO_CONVERSION)? == ways.len() - 1 {
            let remedy = "`tailrace snapshot start` fills it again";
            log(
                Level::Warn,
                &format!("in {}, the values of `{name}` are no {sql}, and are null now; {remedy}", self.name),
            );
        }
        Ok(())
    }
}
