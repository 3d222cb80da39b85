use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashMap;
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

/// Does as [`Shape::intern`] without a search, since a batch can have a thousand tables.
#[derive(Default)]
pub struct ShapeIndex {
    /// An entry may be left from an earlier batch, so each is checked.
    indexes: FxHashMap<TableId, u32>,
}

impl ShapeIndex {
    /// Up to this many are quicker to search.
    const FEW: usize = 8;

    /// All but the first few shapes must have been added here.
    #[inline]
    pub fn intern(&mut self, shapes: &mut Vec<Arc<Shape>>, shape: &Arc<Shape>) -> u32 {
        if shapes.len() < Self::FEW {
            self.indexes.clear();
            return Shape::intern(shapes, shape);
        }
        let is_it = |known: &Arc<Shape>| known.id == shape.id;
        let noted = self.indexes.get(&shape.id).copied().filter(|&at| shapes.get(at as usize).is_some_and(is_it));
        noted.or_else(|| shapes[..Self::FEW].iter().position(is_it).map(|at| at as u32)).unwrap_or_else(|| {
            self.indexes.insert(shape.id, shapes.len() as u32);
            shapes.push(shape.clone());
            shapes.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_finds_what_a_search_does_from_batch_to_batch() {
        let (mut dice, mut index) = (fastrand::Rng::with_seed(7), ShapeIndex::default());
        let (mut indexed, mut searched) = (Vec::new(), Vec::new());
        for _ in 0..5000 {
            let shape = Arc::new(Shape { id: dice.u64(..40), ..Shape::default() });
            assert_eq!(index.intern(&mut indexed, &shape), Shape::intern(&mut searched, &shape));
            let kept = match dice.u8(..50) {
                0 => 0,
                1..5 => searched.len() - 1,
                _ => continue,
            };
            indexed.truncate(kept);
            searched.truncate(kept);
        }
    }
}
