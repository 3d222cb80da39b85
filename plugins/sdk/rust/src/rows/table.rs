//! A table as its rows are shown to the author.

use rustc_hash::FxHashMap;

use super::form::Form;
use crate::{Column, Failure, Result, Shape, did_you_mean};

#[derive(Debug)]
pub(super) struct Table {
    pub schema: String,
    pub name: String,
    /// Its own, and after them those that the transform has dropped, which can still be read.
    pub columns: Vec<Column>,
    /// How many are its own.
    pub width: usize,
    /// Indexes into `columns`.
    pub key: Vec<usize>,
    /// For each of `columns`.
    pub forms: Vec<Forms>,
    /// For each of the input's columns, its index in `columns`.
    pub places: Vec<Option<usize>>,
    /// Whether its own columns are the input's, in their order and forms.
    pub is_as_input: bool,
    indexes: FxHashMap<String, usize>,
}

/// A retyped column is shown in the form that it came in.
#[derive(Debug)]
pub(super) struct Forms {
    pub input: Form,
    pub output: Form,
}

impl Table {
    /// A column of `input` that `shape` lacks is hidden if another has taken its name.
    pub fn new(shape: &Shape, input: &[Column]) -> Self {
        let mut columns = shape.columns();
        let width = columns.len();
        let is_dropped = |old: &&Column| !columns.iter().any(|kept| kept.id == old.id || kept.name == old.name);
        let dropped: Vec<Column> = input.iter().filter(is_dropped).cloned().collect();
        columns.extend(dropped);
        let places: Vec<_> = input.iter().map(|old| columns.iter().position(|column| column.id == old.id)).collect();
        let forms = |column: &Column| {
            let old = input.iter().find(|old| old.id == column.id).unwrap_or(column);
            Forms { input: Form::of(&old.kind), output: Form::of(&column.kind) }
        };
        let forms: Vec<Forms> = columns.iter().map(forms).collect();
        Self {
            is_as_input: places.iter().copied().eq((0..width).map(Some))
                && forms.iter().all(|forms| forms.input == forms.output),
            forms,
            places,
            schema: shape.schema(),
            name: shape.name(),
            key: shape.key().iter().filter_map(|&id| columns.iter().position(|column| column.id == id)).collect(),
            indexes: columns.iter().enumerate().map(|(index, column)| (column.name.clone(), index)).collect(),
            columns,
            width,
        }
    }

    #[inline]
    pub fn find(&self, column: &str) -> Option<usize> {
        self.indexes.get(column).copied()
    }

    #[track_caller]
    pub fn require(&self, column: &str) -> Result<usize> {
        match self.find(column) {
            Some(index) => Ok(index),
            None => {
                let hint = did_you_mean(column, self.columns.iter().map(|column| &column.name));
                Err(unexpected(format!("{}.{} has no column `{column}`{hint}", self.schema, self.name)))
            }
        }
    }
}

/// A failure at the line of the author's call.
#[track_caller]
pub(super) fn unexpected(message: String) -> Failure {
    Failure::Unexpected { message, at: std::panic::Location::caller() }
}

/// For a change whose table the host has never announced.
pub(super) fn unknown() -> Failure {
    Failure::Fatal("it was given a change before its table's shape".into())
}
