//! The schema at a point of the log that lies before all that is known of it.
//!
//! A table that no statement has changed since is as it is later. One that was changed is followed from its `CREATE`,
//! if the log still has that. Otherwise its definition is only a stand-in, which no row is read by.

use std::collections::BTreeSet;

use super::Access;
use super::ahead::Passed;
use super::binlog::Point;
use super::schema::{Basis, Lineage, Name, Schema};
use crate::change::Place;
use crate::checkpoint::Edit;
use crate::config::Selection;
use crate::error::{ErrorKind, Result};

type Stretch<'a> = (&'a Point, &'a Point);

impl Access {
    /// Takes a schema through the statements of a stretch, and adds the definitions that they replace to `edits`.
    pub(super) async fn follow(
        &self,
        schema: &mut Schema,
        (from, to): Stretch<'_>,
        temporary: &mut BTreeSet<(u32, Name)>,
        edits: &mut Vec<Edit>,
    ) -> Result<()> {
        let take = |passed: Passed| {
            let Passed::Statement(mut read, setting) = passed else { return };
            read.set_aside_temporary(schema, temporary);
            schema.follow(&read.statement, setting);
            edits.extend(schema.take_edits(Some(Place { transaction: setting.order, count: 1 })));
        };
        self.pass(from, to, take).await.map(drop)
    }

    /// The schema at the start of a stretch, given that at its end.
    pub(super) async fn unwind(&self, later: &Schema, stretch: Stretch<'_>, selection: &Selection) -> Result<Schema> {
        let (from, lineage) = (stretch.0, self.trace(later, stretch).await?);
        let (mut schema, mut found) = (lineage.origins(from.order()), lineage.declared());
        let is_vague = |schema: &Schema| schema.selected(selection).any(|(_, table)| table.basis == Basis::Later);
        if !is_vague(&schema) {
            return Ok(schema);
        }
        let oldest = self.oldest().await?;
        if oldest.order() < from.order() {
            tracing::info!("tables were changed after {from}, so their definitions are sought in the log before it");
            match self.seek_creations(&schema, (&oldest, from)).await {
                Ok(older) => found.extend(older.exact()),
                Err(error) if error.kind == ErrorKind::Failure => tracing::warn!("{error}"),
                Err(error) => return Err(error),
            }
        }
        let mut recovered = schema.clone();
        let names = recovered.recover(found);
        if !names.is_empty() {
            let mut ahead = recovered.clone();
            self.follow(&mut ahead, stretch, &mut BTreeSet::new(), &mut Vec::new()).await?;
            names.iter().for_each(|name| schema.confirm(name, &recovered, &ahead, later));
        }
        Ok(schema)
    }

    async fn seek_creations(&self, later: &Schema, stretch: Stretch<'_>) -> Result<Schema> {
        let lineage = self.trace(later, stretch).await?;
        let mut schema = lineage.origins(stretch.0.order());
        schema.recover(lineage.declared());
        self.follow(&mut schema, stretch, &mut BTreeSet::new(), &mut Vec::new()).await.map(|()| schema)
    }

    async fn trace<'a>(&self, later: &'a Schema, (from, to): Stretch<'_>) -> Result<Lineage<'a>> {
        let (mut lineage, mut temporary) = (Lineage::new(later), BTreeSet::new());
        let take = |passed: Passed| match passed {
            Passed::Transaction(group) => group.maps.iter().for_each(|map| lineage.note_rows(&map.name)),
            Passed::Statement(mut read, setting) => {
                read.set_aside_temporary(later, &mut temporary);
                later.names().filter(|name| read.may_hide_a_change_to(name)).for_each(|name| lineage.note_change(name));
                lineage.follow(&read.statement, setting);
            }
        };
        self.pass(from, to, take).await.map(|_| lineage)
    }
}
