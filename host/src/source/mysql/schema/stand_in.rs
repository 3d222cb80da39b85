//! A definition that only holds a table's place. Its types are of a later time, but its columns' names and ids are
//! taken back and forth through the statements, so that a transform and a sink can tell which column is which.

use super::{Basis, Column, Definition, Fallback, same_name};
use crate::change::ColumnId;
use crate::source::mysql::ddl::Clause;

/// For the columns that a stand-in lacks, since they were dropped later. Statements never give out ids as high.
pub const UNLISTED_COLUMNS: ColumnId = 1 << 29;

/// What one statement does to the names of a table's columns.
#[derive(Clone, Default)]
pub struct Renaming {
    renamed: Vec<(String, String)>,
    added: Vec<Column>,
    dropped: Vec<String>,
}

impl Renaming {
    pub fn of(clauses: &[Clause]) -> Self {
        let mut all = Self::default();
        for clause in clauses {
            match clause {
                Clause::Column { old: None, new, .. } => all.added.push(new.column.clone()),
                Clause::Column { old: Some(old), new, .. } => all.renamed.push((old.clone(), new.column.name.clone())),
                Clause::RenameColumn { old, new } => all.renamed.push((old.clone(), new.clone())),
                Clause::DropColumn(name) => all.dropped.push(name.clone()),
                _ => {}
            }
        }
        all
    }
}

impl Definition {
    pub(super) fn stand_in(&self) -> Self {
        let mut table = Self { basis: Basis::Later, ..self.clone() };
        table.columns.iter_mut().for_each(|column| column.default = Fallback::Computed);
        table
    }

    pub(super) fn before(mut self, statement: &Renaming) -> Self {
        self.columns.retain(|column| !statement.added.iter().any(|added| same_name(&added.name, &column.name)));
        self.rename_columns(statement.renamed.iter().map(|(old, new)| (new, old)));
        self
    }

    pub(super) fn after(mut self, statement: &Renaming) -> Self {
        self.columns.retain(|column| !statement.dropped.iter().any(|name| same_name(name, &column.name)));
        self.rename_columns(statement.renamed.iter().map(|(old, new)| (old, new)));
        for added in &statement.added {
            if self.position(&added.name).is_none() {
                self.last_column += 1;
                self.columns.push(Column { id: self.last_column, ..added.clone() });
            }
        }
        self.stand_in()
    }

    /// All at once, as the server does it.
    fn rename_columns<'a>(&mut self, pairs: impl Iterator<Item = (&'a String, &'a String)> + Clone) {
        let in_indexes = self.indexes.iter_mut().flat_map(|index| &mut index.parts).flat_map(|part| &mut part.column);
        for name in self.columns.iter_mut().map(|column| &mut column.name).chain(in_indexes) {
            if let Some((_, new)) = pairs.clone().find(|(old, _)| same_name(old, name)) {
                name.clone_from(new);
            }
        }
    }

    /// For a definition from the log's metadata that has taken a stand-in's place. The columns that later statements
    /// add get the same ids whether or not this has happened.
    pub fn relieve(&mut self, stand_in: &Self) {
        (self.basis, self.indexes, self.last_column) = (Basis::Metadata, Vec::new(), stand_in.last_column);
        let highest = stand_in.columns.iter().map(|column| column.id).fold(UNLISTED_COLUMNS, ColumnId::max);
        let unlisted = self.columns.iter_mut().filter(|column| stand_in.column(column.id).is_none());
        unlisted.zip(highest + 1..).for_each(|(column, id)| column.id = id);
    }
}
