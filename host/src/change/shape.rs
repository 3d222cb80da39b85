use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Stays the same when the table is renamed.
pub type TableId = u64;
/// Stays the same when the column is renamed.
pub type ColumnId = u32;

/// A column's type, as far as it decides the form of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    Integer,
    Unsigned,
    Float32,
    Float64,
    Decimal,
    Text,
    Bytes,
    Date,
    Time,
    Datetime,
    Timestamp,
    Interval,
    Json,
    Bits,
    Uuid,
    Array,
}

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// A cell's value as a string. Only binary values differ from their cells: they are in base64.
    pub fn to_text(self, value: &[u8]) -> String {
        if self == Self::Bytes { STANDARD.encode(value) } else { String::from_utf8_lossy(value).into_owned() }
    }

    pub fn to_bytes(self, text: &str) -> Vec<u8> {
        if self == Self::Bytes { STANDARD.decode(text).unwrap_or_default() } else { text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub kind: Kind,
    pub source_type: String,
    /// The nearest built-in type, if that is another. Empty where a transform has made the column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_type: Option<String>,
    pub nullable: bool,
}

impl Column {
    pub fn base_type(&self) -> &str {
        self.base_type.as_ref().unwrap_or(&self.source_type)
    }
}

/// A table's name, columns and key at one point of the stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub id: TableId,
    pub schema: String,
    pub name: String,
    pub columns: Vec<Column>,
    pub key: Vec<ColumnId>,
    /// The columns whose type a transform has set. It may have changed their values, even if the type is the same.
    #[serde(skip)]
    pub retyped: Vec<ColumnId>,
    /// The name is only passed through while tables swap names.
    #[serde(skip)]
    pub interim: bool,
    /// Its columns were matched to the table's earlier shape by their names alone.
    #[serde(skip)]
    pub guessed: bool,
}

impl Shape {
    /// A table's index in a batch's list of shapes, to which it is added if need be.
    pub fn intern(shapes: &mut Vec<Arc<Self>>, shape: &Arc<Self>) -> u32 {
        let index = shapes.iter().rposition(|known| known.id == shape.id).unwrap_or_else(|| {
            shapes.push(shape.clone());
            shapes.len() - 1
        });
        index as u32
    }

    pub fn index_of(&self, column: ColumnId) -> Option<usize> {
        self.columns.iter().position(|each| each.id == column)
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|each| each.id == id)
    }

    /// The indexes of the key's columns, in the key's order.
    pub fn key_indexes(&self) -> Vec<usize> {
        self.key.iter().filter_map(|&id| self.index_of(id)).collect()
    }

    pub fn key_names(&self) -> Vec<&str> {
        self.key.iter().filter_map(|&id| Some(self.column(id)?.name.as_str())).collect()
    }

    /// As a `schema` event lists them.
    pub fn describe_columns(&self) -> Vec<Value> {
        let describe = |Column { name, kind, source_type, nullable, .. }: &Column| json!({"name": name, "type": kind, "source_type": source_type, "nullable": nullable});
        self.columns.iter().map(describe).collect()
    }

    pub fn is_named(&self, schema: &str, name: &str) -> bool {
        self.name == name && self.schema == schema
    }

    /// The old and new names of the columns that were renamed since `previous`.
    pub fn renamed_columns<'a>(&'a self, previous: &'a Self) -> Vec<(&'a str, &'a str)> {
        let names = |new: &'a Column| Some((previous.column(new.id)?.name.as_str(), new.name.as_str()));
        self.columns.iter().filter_map(names).filter(|(old, new)| old != new).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}
