use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use super::convert;
use super::table::{Table, unexpected};
use super::values::{Packed, Values};
use crate::{Result, Value};

thread_local! {
    static MADE: Cell<u64> = const { Cell::new(0) };
}

/// One image of a row, by column name. It serializes as in the native format.
#[derive(Clone)]
pub struct Row {
    pub(super) table: Rc<Table>,
    pub(super) values: Values,
    /// Shared only with its clones. It tells whether a change still has the image that it came with.
    pub(super) serial: u64,
    /// The column after the last one that was set, which is the likeliest to be set next.
    next: usize,
}

impl Row {
    /// With `is_partial`, the columns that `cells` lack are absent, and otherwise null.
    #[inline]
    pub(super) fn new(table: &Rc<Table>, cells: Packed, is_partial: bool) -> Self {
        Self {
            table: table.clone(),
            values: Values::new(cells, is_partial),
            serial: MADE.replace(MADE.get() + 1),
            next: 0,
        }
    }

    pub(super) fn at(&self, index: usize) -> &Value {
        self.values.get(&self.table, index)
    }

    pub(super) fn put(&mut self, index: usize, value: Value) {
        self.values.set(&self.table, index, value);
    }

    /// `None` if the table has no such column, or the log omitted the value. Null is [`Value::Null`].
    pub fn value(&self, column: &str) -> Option<&Value> {
        self.table.find(column).map(|index| self.at(index)).filter(|value| !matches!(value, Value::Absent))
    }

    /// The value as any type that serde can read from it, or `None` if it is null or omitted. Every value can be a
    /// `String`, with bytes in base64. A column that the table lacks is a failure.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        let index = self.table.require(column)?;
        let read = match self.values.raw(&self.table, index) {
            Some(bytes) => convert::read_packed(self.table.forms[index].input, bytes),
            None => match &*self.values.peek(&self.table, index) {
                Value::Absent | Value::Null => return Ok(None),
                value => convert::read(value),
            },
        };
        match read {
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
        let is_next = self.table.columns.get(self.next).is_some_and(|next| next.name == column);
        let Some(index) = is_next.then_some(self.next).or_else(|| self.table.find(column)) else {
            let Table { schema, name, .. } = &*self.table;
            return Err(unexpected(format!("{schema}.{name} has no column `{column}` to set; add it in `shape`")));
        };
        self.put(index, value.into());
        self.next = index + 1;
        Ok(())
    }

    /// Names and values in the table's order, less the omitted ones.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        let all = self.table.columns.iter().enumerate().map(|(index, column)| (column.name.as_str(), self.at(index)));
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
