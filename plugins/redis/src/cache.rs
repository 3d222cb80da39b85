//! The `cache` mode: a hash for each row, with a field for each value that is not null.
//!
//! What depends on the rows that are there is done by a script, inside the transaction. So it happens once, which
//! matters where tables or columns swap names.

use std::collections::HashMap;

use tailrace_sdk::{Batch, Cell, Change, Changes, Failure, Level, Op, Result, Shape, TableId, log};

use crate::layout::Layout;
use crate::writer::Writer;

const PATCH: &[u8] = include_bytes!("patch.lua");
const SWEEP: &[u8] = include_bytes!("sweep.lua");

#[derive(Default)]
pub struct Cache {
    tables: HashMap<TableId, Layout>,
    /// How a table's rows still lie, until its `schema` event is written.
    former: HashMap<TableId, Layout>,
}

impl Cache {
    pub fn learn(&mut self, table: &Shape, start: &str) {
        if let Some(former) = self.tables.insert(table.id(), Layout::new(table, start)) {
            self.former.entry(table.id()).or_insert(former);
        }
    }

    pub fn write(&mut self, batch: &Batch, writer: &mut Writer) -> Result<()> {
        let (packed, mut dropped) = (batch.pack(), Vec::new());
        for (index, change) in (0..).zip(Changes::new(&packed)) {
            let Some(table) = self.tables.get(&change.table) else {
                return Err(Failure::Fatal("a change came before the shape of its table".into()));
            };
            match change.op {
                Op::Schema => {
                    self.ensure_apart(table)?;
                    if let Some(former) = self.former.remove(&change.table) {
                        reshape(&former, table, writer)?;
                    }
                }
                Op::Truncate => sweep(table, "", &[], writer)?,
                Op::Drop => {
                    sweep(self.former.remove(&change.table).as_ref().unwrap_or(table), "", &[], writer)?;
                    dropped.push(change.table);
                }
                Op::Read | Op::Insert | Op::Update | Op::Delete => {
                    if let Some(reason) = apply(table, change, writer)? {
                        batch.reject(index, &reason);
                    }
                }
            }
        }
        for table in dropped {
            self.tables.remove(&table);
        }
        Ok(())
    }

    fn ensure_apart(&self, table: &Layout) -> Result<()> {
        match self.tables.values().find(|other| other.prefix == table.prefix && other.name != table.name) {
            None => Ok(()),
            Some(other) => Err(Failure::Fatal(format!(
                "{} and {} would both have keys that begin with {}; put {{schema}}.{{table}} in `key`",
                other.name, table.name, table.prefix
            ))),
        }
    }
}

/// Gives the reason if the row can't be held.
fn apply(table: &Layout, change: Change, writer: &mut Writer) -> Result<Option<String>> {
    if table.key.is_empty() {
        return Err(Failure::Fatal(format!(
            "{} has no key, so a cache can't hold its rows; give it a primary key, or leave it out of the sink's \
             `tables`",
            table.name
        )));
    }
    let before: Vec<Cell> = change.before.into_iter().flatten().collect();
    let after: Vec<Cell> = change.after.into_iter().flatten().collect();
    let (Some(old), Some(new)) = (table.key_of(&before, &after), table.key_of(&after, &before)) else {
        return Ok(Some("a column of its key is null, or the log left it out".into()));
    };
    let (mut fields, mut nulls) = (Vec::<&[u8]>::new(), Vec::<&[u8]>::new());
    for ((_, name), cell) in table.columns.iter().zip(&after) {
        match *cell {
            Cell::Value(value) => fields.extend([name.as_bytes(), value]),
            Cell::Null => nulls.push(name.as_bytes()),
            Cell::Absent => {}
        }
    }
    if fields.iter().map(|word| word.len()).chain([old.len(), new.len()]).any(|size| size > writer.largest_value) {
        return Ok(Some(writer.too_large()));
    }

    if change.op == Op::Update && after.contains(&Cell::Absent) {
        let count = nulls.len().to_string();
        let start: &[&[u8]] = &[b"EVAL", PATCH, b"2", &old, &new, count.as_bytes()];
        writer.push(&[start, nulls.as_slice(), fields.as_slice()].concat())?;
        return Ok(None);
    }
    if old != new {
        writer.push(&[b"DEL", &old])?;
    }
    writer.push(&[b"DEL", &new])?;
    if change.op != Op::Delete {
        let start: &[&[u8]] = &[b"HSET", &new];
        writer.push(&[start, fields.as_slice()].concat())?;
    }
    Ok(None)
}

fn reshape(former: &Layout, table: &Layout, writer: &mut Writer) -> Result<()> {
    if former.key != table.key {
        let notice = format!(
            "{0} has another key, so its rows are taken out of the cache; to fill it again, run `tailrace snapshot \
             start {0}`",
            table.name
        );
        log(Level::Warn, &notice);
        return sweep(former, "", &[], writer);
    }
    let columns = former.changed_columns(table);
    if columns.is_empty() && former.prefix == table.prefix {
        return Ok(());
    }
    sweep(former, &table.prefix, &columns, writer)
}

/// Moves a table's rows to `prefix`, or deletes them if that is empty.
fn sweep(table: &Layout, prefix: &str, columns: &[[&str; 2]], writer: &mut Writer) -> Result<()> {
    let pattern = table.pattern();
    let mut words: Vec<&[u8]> =
        vec![b"EVAL", SWEEP, b"0", pattern.as_bytes(), table.prefix.as_bytes(), prefix.as_bytes()];
    words.extend(columns.iter().flatten().map(|name| name.as_bytes()));
    writer.push(&words)
}
