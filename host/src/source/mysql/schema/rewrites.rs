//! How a change of definition changes the values of rows that are there, which the server does not log.

use super::{Base, Column, Definition, Fallback, Form, Index, Role};
use crate::source::mysql::charset;

impl Definition {
    /// In a strict SQL mode, the server refuses most changes that a value does not fit.
    pub fn rewrites(&self, old: &Self, is_strict: bool) -> Vec<String> {
        let change = |column: &Column| {
            let Column { name, form, nullable, .. } = column;
            let Some(was) = old.column(column.id) else {
                let is_null = *nullable && column.default == Fallback::Implicit && column.role == Role::Plain;
                return (!is_null).then(|| format!("the column `{name}` was added with a value"));
            };
            let fills_nulls = was.nullable && !nullable && (!is_strict || form.base == Base::Timestamp);
            let how = if !form.keeps(&was.form, is_strict) {
                format!(
                    "{form}{}",
                    if form.charset == was.form.charset { String::new() } else { format!(" in {}", form.charset) }
                )
            } else if column.role == Role::Counter && was.role != Role::Counter {
                "AUTO_INCREMENT".into()
            } else {
                fills_nulls.then(|| "NOT NULL".into())?
            };
            Some(format!("the column `{name}` became {how}"))
        };
        let empties = self.engine == "blackhole" && old.engine != self.engine;
        self.columns.iter().filter_map(change).chain(empties.then(|| "its engine became BLACKHOLE".into())).collect()
    }

    /// For an online schema tool's copy, which is filled with `INSERT IGNORE`.
    pub(super) fn copy_rewrites(&self, old: &Self) -> Vec<String> {
        let ids = |table: &Self, index: &Index| {
            Some(table.positions(index)?.iter().map(|&at| table.columns[at].id).collect::<Vec<_>>())
        };
        let is_implied = |new: Vec<_>| {
            let mut known = old.indexes.iter().filter(|index| index.is_unique()).filter_map(|index| ids(old, index));
            known.any(|known| known.iter().all(|id| new.contains(id)))
        };
        let lacks = |one: &Self, other: &Self| other.columns.iter().any(|column| one.column(column.id).is_none());
        let mut all = self.rewrites(old, false);
        if self
            .indexes
            .iter()
            .filter(|index| index.is_unique())
            .filter_map(|index| ids(self, index))
            .any(|new| !is_implied(new))
        {
            all.push("its copy has a new unique index".into());
        }
        if lacks(self, old) && lacks(old, self) {
            all.push("its copy lost one column and gained another".into());
        }
        all
    }
}

impl Form {
    /// Whether every value of the `old` type stays as it is in this one.
    pub(super) fn keeps(&self, old: &Self, is_strict: bool) -> bool {
        let holds_text = self.charset == old.charset || self.charset == "utf8mb4" && !old.is_binary();
        let characters = |form: &Self| form.capacity() / charset::widest(&form.charset);
        // A conversion keeps a label's bytes, not its letters.
        let is_plain = |form: &Self| !["ucs2", "utf16", "utf16le", "utf32"].contains(&form.charset.as_str());
        let keeps_labels =
            self.charset == old.charset || is_plain(self) && is_plain(old) && old.labels.concat().is_ascii();
        match (&old.base, &self.base) {
            (Base::Integer(was), Base::Integer(is)) => {
                is_strict || self.unsigned == old.unsigned && is >= was || !self.unsigned && is > was
            }
            (Base::Char, Base::Char) if self.is_binary() => self == old,
            (Base::Char, Base::Char) | (Base::Char | Base::Varchar | Base::Text(_), Base::Varchar | Base::Text(_)) => {
                holds_text && (characters(self) >= characters(old) || self.base == Base::Text(4))
            }
            (Base::Enum, Base::Enum) => keeps_labels && old.labels.iter().all(|label| self.labels.contains(label)),
            (Base::Set, Base::Set) => keeps_labels && self.labels.starts_with(&old.labels),
            (Base::Decimal, Base::Decimal) => self.scale == old.scale && self.length >= old.length,
            (Base::Time | Base::Datetime | Base::Timestamp, _) => self.base == old.base && self.length >= old.length,
            _ => self == old,
        }
    }
}
