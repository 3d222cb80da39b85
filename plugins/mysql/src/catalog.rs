//! What the server says of a table. `SHOW` finds it by the same rules as any other statement does.

use tailrace_copy::{Existing, Held, Index, Name, SqlType};
use tailrace_sdk::{Failure, Result};

use crate::connection::Connection;
use crate::fault::{UNKNOWN_DATABASE, UNKNOWN_TABLE};
use crate::{sql, types};

pub fn describe(connection: &Connection, name: &Name) -> Result<Option<Existing>> {
    let table = sql::table(name);
    let columns = match connection.try_rows(&format!("SHOW FULL COLUMNS FROM {table}")) {
        Ok(rows) => rows.iter().filter_map(|row| held(row)).collect(),
        Err(fault) if matches!(fault.code, UNKNOWN_DATABASE | UNKNOWN_TABLE) => return Ok(None),
        Err(fault) => return Err(fault.failure(&format!("look at {name}"))),
    };
    let mut keys = Vec::<Index>::new();
    for row in connection.rows(&format!("SHOW INDEX FROM {table}"))? {
        let [_, repeats, index, _, column, ..] = &row[..] else { continue };
        match keys.last_mut() {
            _ if repeats != "0" => {}
            Some(last) if last.name == *index => last.columns.push(column.clone()),
            _ => {
                keys.push(Index { name: index.clone(), columns: vec![column.clone()], is_primary: index == "PRIMARY" })
            }
        }
    }
    // The session checks no foreign keys.
    Ok(Some(Existing { columns, keys, is_referenced: false, has_heirs: false }))
}

fn held(row: &[String]) -> Option<Held> {
    let [name, printed, collation, nullable, _, _, extra, ..] = row else { return None };
    let base = settled(printed);
    Some(Held {
        name: name.clone(),
        sql: if collation.is_empty() { base.clone() } else { types::collated(&base, collation) },
        cast: String::new(),
        base,
        is_required: nullable == "NO",
        is_generated: extra.contains("VIRTUAL GENERATED") || extra.contains("STORED GENERATED"),
    })
}

/// A type in the one spelling that `types` gives it, whichever server has printed it.
fn settled(printed: &str) -> String {
    let has_labels = matches!(SqlType::new(printed).first_word(), "enum" | "set");
    let printed = printed.split_once(" /*").filter(|_| !has_labels).map_or(printed, |(bare, _)| bare);
    let parts = SqlType::new(printed);
    let has_idle_width = parts.integer_width().is_some() && printed != "tinyint(1)" && !printed.ends_with("zerofill");
    match printed {
        "geomcollection" => "geometrycollection".into(),
        "year(4)" => "year".into(),
        _ if has_idle_width => parts.words,
        _ => printed.into(),
    }
}

/// Each column's whole declaration, with what the user may have given it, such as a default or a comment.
pub struct Declarations(String);

impl Declarations {
    pub fn of(connection: &Connection, name: &Name) -> Result<Self> {
        let rows = connection.rows(&format!("SHOW CREATE TABLE {}", sql::table(name)))?;
        Ok(Self(rows.into_iter().flatten().nth(1).unwrap_or_default()))
    }

    /// What follows the column's name. It is one line, since line feeds in its strings are escaped.
    pub fn get(&self, column: &str) -> Result<&str> {
        let rest = self.0.split_once(&format!("\n  {} ", sql::name(column))).map(|(_, rest)| rest);
        let line = rest.and_then(|rest| rest.lines().next()).map(|line| line.trim_end_matches(','));
        line.ok_or_else(|| Failure::BufferLost(format!("the column `{column}` was dropped just now")))
    }
}
