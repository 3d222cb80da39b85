//! A table as the source has it, as the destination has it, and the two matched up.

use std::fmt;

use serde::{Deserialize, Serialize};
use tailrace_sdk::{Column, ColumnId, Shape, TableId};

use crate::{Database, Precision};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    Integer,
    Unsigned,
    Float32,
    Float64,
    Decimal,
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
    #[serde(other)]
    Text,
}

impl Kind {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Unsigned | Self::Float32 | Self::Float64 | Self::Decimal)
    }

    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::Datetime | Self::Timestamp)
    }
}

/// At the destination.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Name {
    pub schema: String,
    pub table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// A shape. The bookkeeping holds these, so the fields' names must stay.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Spec {
    pub id: TableId,
    pub schema: String,
    pub name: String,
    pub columns: Vec<SpecColumn>,
    pub key: Vec<ColumnId>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct SpecColumn {
    pub id: ColumnId,
    pub name: String,
    pub kind: Kind,
    pub source_type: String,
    pub base_type: String,
}

impl Spec {
    pub fn of(shape: &Shape) -> Self {
        let column = |Column { id, name, kind, source_type, base_type, .. }| {
            let kind = serde_json::from_value(String::into(kind)).unwrap_or(Kind::Text);
            SpecColumn { id, name, kind, source_type, base_type }
        };
        let columns = shape.columns().into_iter().map(column).collect();
        Self { id: shape.id(), schema: shape.schema(), name: shape.name(), columns, key: shape.key() }
    }

    pub fn column(&self, id: ColumnId) -> Option<&SpecColumn> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn key_names(&self) -> Vec<String> {
        self.key.iter().filter_map(|&id| Some(self.column(id)?.name.clone())).collect()
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// What the destination's catalog says of a table.
#[derive(Deserialize, Serialize)]
pub struct Existing {
    pub columns: Vec<Held>,
    /// Its unique indexes.
    pub keys: Vec<Index>,
    /// A foreign key points at it.
    pub is_referenced: bool,
    /// Tables with rows of their own inherit from it.
    pub has_heirs: bool,
}

/// A column at the destination.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Held {
    pub name: String,
    /// Its type, as it would be declared.
    pub sql: String,
    /// Its type without a size, to which a cast never cuts a value short.
    pub cast: String,
    /// Its built-in type.
    pub base: String,
    pub is_required: bool,
    pub is_generated: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Index {
    pub name: String,
    pub columns: Vec<String>,
    pub is_primary: bool,
}

pub fn is_same<D: Database>(one: &str, other: &str) -> bool {
    one == other || D::FOLDS_CASE && one.to_lowercase() == other.to_lowercase()
}

impl Existing {
    pub fn column<D: Database>(&self, name: &str) -> Option<&Held> {
        self.columns.iter().find(|held| is_same::<D>(&held.name, name))
    }

    /// The index on just these columns.
    pub fn key<D: Database>(&self, names: &[String]) -> Option<&Index> {
        let is_listed = |column: &String| names.iter().any(|name| is_same::<D>(name, column));
        self.keys.iter().find(|index| index.columns.len() == names.len() && index.columns.iter().all(is_listed))
    }
}

pub struct Table {
    pub name: Name,
    /// One for each of the shape's columns that the destination has.
    pub fields: Vec<Field>,
    /// Indexes into `fields`.
    pub key: Vec<usize>,
    pub is_referenced: bool,
    pub has_heirs: bool,
}

pub struct Field {
    pub column: SpecColumn,
    pub held: Held,
    pub precision: Precision,
}

impl Table {
    pub fn new<D: Database>(name: Name, spec: &Spec, existing: &Existing) -> Self {
        let field = |column: &SpecColumn| {
            let held = existing.column::<D>(&column.name)?.clone();
            Some(Field { precision: Precision::of(column.kind, &held.base), column: column.clone(), held })
        };
        let fields: Vec<Field> = spec.columns.iter().filter_map(field).collect();
        let key = spec.key.iter().map(|&id| fields.iter().position(|field| field.column.id == id));
        Self {
            name,
            key: key.collect::<Option<_>>().unwrap_or_default(),
            fields,
            is_referenced: existing.is_referenced,
            has_heirs: existing.has_heirs,
        }
    }

    pub fn key_fields(&self) -> Vec<&Field> {
        self.key.iter().map(|&at| &self.fields[at]).collect()
    }
}
