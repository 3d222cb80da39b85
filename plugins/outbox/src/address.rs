//! Where an outbox table's rows go. Only the columns of the name and of the key cross into the plugin.

use tailrace_reshape::{Name, Template};
use tailrace_sdk::{Batch, Column, Image, TableId, Value};

/// In bytes, for each part of a name. The host traps on more.
const LONGEST_NAME: usize = 1024;

/// The table for a row's message, or why it can have none.
pub type Address = Result<Name, String>;

/// Steps through one table's changes in a batch.
pub struct Addresses {
    /// The slots' columns, and then the key's.
    cursors: Vec<Cursor>,
}

impl Addresses {
    pub fn read(batch: &Batch, table: TableId, columns: &[Column], to: &Template, key: &[String]) -> Self {
        let cursor = |name: &String| {
            let column = columns.iter().find(|column| column.name == *name);
            let values = column.map(|column| batch.column(table, column.id, Image::After)).unwrap_or_default();
            Cursor { name: name.clone(), values: values.into_iter() }
        };
        Self { cursors: to.slots().iter().chain(key).map(cursor).collect() }
    }

    /// Call this for each of the table's changes, whatever its op.
    pub fn advance(&mut self, to: &Template) -> Address {
        // Every cursor moves on before a fault is returned, so that they stay at one row.
        let read: Vec<_> = self.cursors.iter_mut().map(Cursor::next_text).collect();
        let texts = read.iter().map(|text| text.as_deref().map_err(String::clone)).collect::<Result<Vec<_>, _>>()?;
        let name = to.fill(&texts[..to.slots().len()]);
        match (name.schema.len(), name.table.len()) {
            (0, _) | (_, 0) => Err("`to` gives it an empty name".into()),
            (schema, table) if schema.max(table) > LONGEST_NAME => Err("`to` gives it a name of over 1 KiB".into()),
            _ => Ok(name),
        }
    }
}

struct Cursor {
    name: String,
    /// Empty if the table has no such column.
    values: std::vec::IntoIter<Value>,
}

impl Cursor {
    fn next_text(&mut self) -> Result<String, String> {
        let name = &self.name;
        match self.values.next() {
            None => Err(format!("its table has no column `{name}`, which `to` or `key` names")),
            Some(Value::Absent) => Err(format!("the log does not carry its `{name}`; that takes a full row image")),
            Some(value) => value.into_text().ok_or_else(|| format!("its `{name}` is null")),
        }
    }
}
