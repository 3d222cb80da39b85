//! How a table's rows lie in the cache.

use tailrace_sdk::{Cell, ColumnId, Shape};

pub struct Layout {
    /// `schema.table`
    pub name: String,
    /// How each of its keys begins. Names are escaped, so it is the start of no other table's.
    pub prefix: String,
    pub columns: Vec<(ColumnId, String)>,
    pub key: Vec<ColumnId>,
    /// Where the key's columns are among all.
    key_indexes: Vec<usize>,
}

impl Layout {
    pub fn new(table: &Shape, start: &str) -> Self {
        let columns: Vec<_> = table.columns().into_iter().map(|column| (column.id, column.name)).collect();
        let key = table.key();
        let key_indexes = key.iter().filter_map(|wanted| columns.iter().position(|(id, _)| id == wanted)).collect();
        Self { name: table.full_name(), prefix: format!("{start}:"), columns, key, key_indexes }
    }

    /// The key of `row`, with the values that it lacks from `other`. `None` if both lack one.
    pub fn key_of(&self, row: &[Cell], other: &[Cell]) -> Option<Vec<u8>> {
        let mut key = self.prefix.clone().into_bytes();
        for &at in &self.key_indexes {
            for &byte in row.get(at).and_then(|cell| cell.bytes()).or_else(|| other.get(at)?.bytes())? {
                match byte {
                    b'%' => key.extend_from_slice(b"%25"),
                    b':' => key.extend_from_slice(b"%3A"),
                    _ => key.push(byte),
                }
            }
            key.push(b':');
        }
        key.pop();
        Some(key)
    }

    /// For `SCAN`.
    pub fn pattern(&self) -> String {
        let escape = |c: char| r"\*?[]".contains(c).then_some('\\').into_iter().chain([c]);
        self.prefix.chars().flat_map(escape).chain(['*']).collect()
    }

    /// The old and the new name of each column that `next` renames. The new one is empty if it drops the column.
    pub fn changed_columns<'a>(&'a self, next: &'a Self) -> Vec<[&'a str; 2]> {
        let new_name = |id: ColumnId| next.columns.iter().find(|column| column.0 == id).map(|column| column.1.as_str());
        let names = self.columns.iter().map(|(id, old)| [old.as_str(), new_name(*id).unwrap_or_default()]);
        names.filter(|[old, new]| old != new).collect()
    }
}
