use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use super::convert;
use super::table::{Table, unexpected};
use crate::{Result, Value};

thread_local! {
    static MADE: Cell<u64> = const { Cell::new(0) };
}

/// One image of a row, by column name. It serializes as in the native format.
#[derive(Clone)]
pub struct Row {
    pub(super) table: Rc<Table>,
    pub(super) values: Vec<Value>,
    /// Shared only with its clones. It tells whether a change still has the image that it came with.
    pub(super) serial: u64,
    /// The indexes of the values that were set.
    pub(super) edited: Vec<usize>,
}

impl Row {
    pub(super) fn new(table: &Rc<Table>, values: Vec<Value>) -> Self {
        Self { table: table.clone(), values, serial: MADE.replace(MADE.get() + 1), edited: Vec::new() }
    }

    /// `None` if the table has no such column, or the log omitted the value. Null is [`Value::Null`].
    pub fn value(&self, column: &str) -> Option<&Value> {
        self.table.find(column).map(|index| &self.values[index]).filter(|value| !matches!(value, Value::Absent))
    }

    /// The value as any type that serde can read from it, or `None` if it is null or omitted. Every value can be a
    /// `String`, with bytes in base64. A column that the table lacks is a failure.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        let index = self.table.require(column)?;
        if matches!(self.values[index], Value::Absent | Value::Null) {
            return Ok(None);
        }
        match convert::read(&self.values[index]) {
            Some(value) => Ok(Some(value)),
            None => {
                let (kind, wanted) = (&self.table.columns[index].kind, std::any::type_name::<T>());
                Err(unexpected(format!("the value of the {kind} column `{column}` can't be read as `{wanted}`")))
            }
        }
    }

    /// `None` sets null, and [`Value::Absent`] omits the value. A new column must first be added in `shape`.
    #[track_caller]
    pub fn set(&mut self, column: &str, value: impl Into<Value>) -> Result<()> {
        let Some(index) = self.table.find(column) else {
            let Table { schema, name, .. } = &*self.table;
            return Err(unexpected(format!("{schema}.{name} has no column `{column}` to set; add it in `shape`")));
        };
        self.values[index] = value.into();
        self.edited.push(index);
        Ok(())
    }

    /// Names and values in the table's order, less the omitted ones.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        let all = self.table.columns.iter().map(|column| column.name.as_str()).zip(&self.values);
        all.take(self.table.width).filter(|(_, value)| !matches!(value, Value::Absent))
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
