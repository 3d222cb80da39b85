//! Labels that the catalog can't show. It prints an emoji in one as `?`, while the log has only the label's number.

use std::sync::Arc;

use super::Log;
use crate::error::{ErrorKind, Result};
use crate::source::mysql::catalog::Queries;
use crate::source::mysql::schema::{Base, Definition, Entry, Name, looks_like};
use crate::source::mysql::sql::identifier;

impl Log {
    /// Reads a doubtful label from a row that has it, at the first change that needs it.
    pub(super) async fn settle_label(&mut self, name: &Name, column: usize, label: usize) -> Result<()> {
        let Some(mut definition) = self.schema.definition(name).cloned() else { return Ok(()) };
        let column = &mut Arc::make_mut(&mut definition).columns[column];
        let own = identifier(&column.name);
        let (value, condition) = match column.form.base {
            Base::Enum => (own.clone(), format!("{own} + 0 = {}", label + 1)),
            _ => {
                let (bit, number) = (1_u64 << (label & 63), format!("CAST({own} AS UNSIGNED)"));
                let nth = format!("BIT_COUNT({number} & {}) + 1", bit - 1);
                (format!("SUBSTRING_INDEX(SUBSTRING_INDEX({own}, ',', {nth}), ',', -1)"), format!("{number} & {bit}"))
            }
        };
        let query = format!("SELECT CONVERT({value} USING utf8mb4) FROM {} WHERE {condition} LIMIT 1", name.quoted());
        let found = match self.access.watched_wire().await?.value(&query).await {
            Err(refusal) if refusal.error.kind == ErrorKind::Transient => return Err(refusal.into()),
            found => found.unwrap_or_default(),
        };
        // The number may mean another label by now, if the log has a statement about the table ahead.
        let known = &mut column.form.labels[label];
        if looks_like(&found, known) && !self.access.named_ahead(&self.point, |_| {}).await?.tables.contains(name) {
            *known = found;
        } else {
            tracing::warn!(
                "{name}: the catalog showed a label of `{}` as '{known}', where `?` may stand for an emoji, and the \
                 table can no longer tell. With binlog_row_metadata = FULL the log gives labels itself. If rows still \
                 have it, run `tailrace snapshot start {name}`",
                column.name
            );
        }
        column.doubtful.retain(|&each| each != label);
        self.redefine(name, definition);
        Ok(())
    }

    /// Takes a better account of a captured table than the tracked one.
    pub(super) fn redefine(&mut self, name: &Name, definition: Arc<Definition>) {
        self.reshape(definition.shape(name));
        self.schema.set(name, Some(Entry::Table(definition)));
        self.date_changes();
    }
}
