//! A table's definition: what the log does not say of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::form::is_default;
use super::{Base, Form, Name};
use crate::change::{self, ColumnId, Shape, TableId};
use crate::source::mysql::charset;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// It stays with the table through renames, whether or not that is captured.
    pub id: TableId,
    pub columns: Vec<Column>,
    /// In the server's order, which decides the key.
    pub indexes: Vec<Index>,
    pub charset: String,
    /// In lower case; empty for the server's default.
    pub engine: String,
    /// MariaDB keeps old versions of its rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub versioned: bool,
    /// A foreign key changes its rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cascades: bool,
    /// It is an online schema tool's copy, and has its original's ids for the columns that it began with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_copy: bool,
    /// It was such a tool's work table, and has outlived the table that showed it to be one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_work: bool,
    /// Set on such a copy once its original has made way for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub legacy: Option<Legacy>,
    /// The highest id that a column has had.
    pub last_column: ColumnId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub basis: Basis,
}

/// What a definition rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// Its `CREATE` or the catalog, and each statement since.
    #[default]
    Statements,
    /// The full metadata of its rows, which lacks defaults and indexes.
    Metadata,
    /// It is that of a later time, and only holds the table's place. No row is read by it.
    Later,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Legacy {
    /// The id that the copy takes with the original's name.
    pub id: TableId,
    /// How its rows may differ from the original's.
    pub rewrites: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    #[serde(rename = "type")]
    pub form: Form,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Fallback,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub invisible: bool,
    /// The labels in which a `?` may stand for a character that the catalog can't show, such as an emoji.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubtful: Vec<usize>,
}

/// A column's default, as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    /// Null, where the column allows it.
    #[default]
    Implicit,
    Text(String),
    Number(String),
    Bytes(Vec<u8>),
    Computed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Plain,
    Counter,
    Generated,
    RowStart,
    RowEnd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Empty until the server's choice is filled in.
    pub name: String,
    pub kind: IndexKind,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hashed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexKind {
    Primary,
    Unique,
    Plain,
    /// Made by the server for a foreign key.
    Foreign,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// `None` for an expression.
    pub column: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: Option<u32>,
}

impl Index {
    pub const PRIMARY: &str = "PRIMARY";

    pub fn is_unique(&self) -> bool {
        self.kind <= IndexKind::Unique
    }
}

/// Columns and indexes are named without regard to case.
pub fn same_name(one: &str, other: &str) -> bool {
    one == other || one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

pub fn looks_like(one: &str, other: &str) -> bool {
    let veils = |veil: char, letter: char| veil == '?' && !letter.is_ascii();
    let is_alike = |(one, other)| one == other || veils(one, other) || veils(other, one);
    one.chars().count() == other.chars().count() && one.chars().zip(other.chars()).all(is_alike)
}

impl Column {
    pub fn new(name: String, form: Form) -> Self {
        Self {
            id: 0,
            name,
            form,
            nullable: true,
            default: Fallback::Implicit,
            role: Role::Plain,
            invisible: false,
            doubtful: Vec::new(),
        }
    }

    /// A `?` in a label may be a character that the catalog can't show, or that the column's character set lacks.
    fn has_form_of(&self, other: &Self) -> bool {
        let bare = |form: &Form| (Form { labels: Vec::new(), ..form.clone() }, form.labels.len());
        bare(&self.form) == bare(&other.form)
            && self.form.labels.iter().zip(&other.form.labels).all(|(one, other)| looks_like(one, other))
    }
}

impl Definition {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|each| same_name(&each.name, column))
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|each| each.id == id)
    }

    /// The positions of an index's columns, unless it has an expression.
    pub(super) fn positions(&self, index: &Index) -> Option<Vec<usize>> {
        index.parts.iter().map(|part| self.position(part.column.as_ref()?)).collect()
    }

    /// The primary key, or else the first unique index that allows no null.
    pub(super) fn key_index(&self) -> Option<&Index> {
        let allows_no_null =
            |index: &&Index| self.positions(index).is_some_and(|all| all.iter().all(|&at| !self.columns[at].nullable));
        self.indexes.iter().filter(|index| index.is_unique()).find(allows_no_null)
    }

    /// The positions of that index's columns.
    pub fn key(&self) -> Vec<usize> {
        self.key_index().and_then(|index| self.positions(index)).unwrap_or_default()
    }

    pub fn has_transactions(&self) -> bool {
        !["myisam", "aria", "memory", "heap", "csv", "archive", "merge", "mrg_myisam"].contains(&self.engine.as_str())
    }

    /// Whether MariaDB keeps a hidden column of hashes for this index, if its engine takes keys of this many bytes.
    pub fn is_hashed(&self, index: &Index, longest_key: u64) -> bool {
        let bytes = |part: &Part| {
            let form = &self.columns[self.position(part.column.as_ref()?)?].form;
            let whole = if matches!(form.base, Base::Text(_) | Base::Geometry(_)) { 1 << 32 } else { form.capacity() };
            Some(part.prefix.map_or(whole, |prefix| u64::from(prefix) * charset::widest(&form.charset)))
        };
        index.kind == IndexKind::Unique
            && (index.hashed || index.parts.iter().filter_map(bytes).sum::<u64>() > longest_key)
    }

    pub fn shape(&self, name: &Name) -> Arc<Shape> {
        let column = |Column { id, name, form, nullable, .. }: &Column| change::Column {
            id: *id,
            name: name.clone(),
            kind: form.kind(),
            source_type: form.to_string(),
            base_type: form.in_utf8().map(|form| form.to_string()),
            nullable: *nullable,
        };
        Arc::new(Shape {
            id: self.id,
            schema: name.database.clone(),
            name: name.table.clone(),
            columns: self.columns.iter().map(column).collect(),
            key: self.key().into_iter().map(|at| self.columns[at].id).collect(),
            ..Shape::default()
        })
    }

    /// Whether rows of the two have the same columns, types and key.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let same = |(one, other): (&Column, &Column)| {
            one.name == other.name && one.nullable == other.nullable && one.has_form_of(other)
        };
        (self.columns.len(), self.versioned, self.key()) == (other.columns.len(), other.versioned, other.key())
            && self.columns.iter().zip(&other.columns).all(same)
    }

    /// Whether the same bytes in the log give the same rows under both.
    pub fn reads_like(&self, other: &Self) -> bool {
        let reading = |Column { name, form, .. }: &Column| (name.clone(), form.unsigned, form.charset.clone());
        let same = |(new, old): (&Column, &Column)| {
            reading(new) == reading(old)
                && new.form.keeps(&old.form, true)
                && new.form.labels.starts_with(&old.form.labels)
        };
        (self.columns.len(), self.key()) == (other.columns.len(), other.key())
            && other.columns.iter().zip(&self.columns).all(same)
    }

    /// Takes the place of `old`, whose columns keep their ids by name, and what the catalog prints with a loss.
    pub fn succeed(&mut self, old: &Self) {
        (self.id, self.last_column, self.legacy) = (old.id, old.last_column, old.legacy.clone());
        (self.is_copy, self.was_work) = (old.is_copy, old.was_work);
        for column in &mut self.columns {
            let Some(known) = old.position(&column.name).map(|at| &old.columns[at]) else {
                self.last_column += 1;
                column.id = self.last_column;
                continue;
            };
            column.id = known.id;
            if column.form.base == Base::Float && column.default == Fallback::Computed {
                column.default = known.default.clone();
            }
            if column.has_form_of(known) {
                (column.form, column.doubtful) = (known.form.clone(), known.doubtful.clone());
            }
        }
    }

    /// Takes another table's id, and for each column the one that `own` gives, or else one above `last_column`.
    pub(super) fn take_ids(&mut self, id: TableId, last_column: ColumnId, own: impl Fn(&Column) -> Option<ColumnId>) {
        (self.id, self.last_column) = (id, last_column);
        for column in &mut self.columns {
            column.id = own(column).unwrap_or_else(|| {
                self.last_column += 1;
                self.last_column
            });
        }
    }

    /// Marks the characters beyond three bytes, which the catalog prints with a loss. Its times are in UTC.
    pub fn doubt_catalog(&mut self) {
        for Column { form, default, doubtful, .. } in &mut self.columns {
            if ["utf8mb4", "utf16", "utf16le", "utf32", "gb18030"].contains(&form.charset.as_str()) {
                doubtful.extend((0..form.labels.len()).filter(|&at| form.labels[at].contains('?')));
            }
            if let Fallback::Text(text) | Fallback::Number(text) = default {
                if text.contains('?') {
                    *default = Fallback::Computed;
                } else if form.base == Base::Timestamp {
                    text.push('Z');
                }
            }
        }
    }
}
