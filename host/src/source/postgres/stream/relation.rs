//! Taking up a table's shape from the log.
//!
//! Names, types and the key always come from the log's own `Relation`. The catalog, which may be far ahead, only adds
//! what the log lacks, such as which column is which; `numbering` says where that is only a best guess.

use std::sync::Arc;

use super::decoder::{Decoder, OldRows};
use super::numbering::{self, Drops, Known};
use super::pgoutput::{Relation, RelationColumn};
use super::{Reader, reconcile};
use crate::change::{Column, ColumnId, Shape};
use crate::error::{Error, Result};
use crate::source::postgres::catalog::{Entry, Leaf, Oid};
use crate::source::postgres::tracked::{ColumnType, Table, Tracked, warn_of_rewrites};

impl Reader {
    /// Makes a decoder for a captured table, after the events that its new shape calls for.
    pub(super) async fn take_up_relation(&mut self, oid: Oid) -> Result<()> {
        let Some(old) = self.log.roster.captured(oid.into()).cloned() else {
            self.notice_stranger(oid);
            return Ok(());
        };
        let unannounced = || Error::failure(format!("PostgreSQL sent a change to {} without its columns", old.shape));
        let relation = self.relations.get(&oid).ok_or_else(unannounced)?;
        let catalog = self.log.catalog.clone();
        let kept_all =
            |dropped: Vec<_>| Drops::new(&dropped, self.xid).earlier.iter().all(|&id| old.shape.column(id).is_none());
        if is_plainly(relation, &old) && kept_all(catalog.dropped_columns(oid).await?) {
            let codecs = old.detail.types.into_iter().map(|each| Some(each.codec)).collect();
            self.decoders.insert(oid, Decoder::new(old.shape, codecs, OldRows::AsTagged, catalog.charset.clone()));
            return Ok(());
        }

        let entry = self.log.lookahead.entry(oid, self.xid, &catalog).await?;
        let renamed = !old.shape.is_named(&relation.schema, &relation.name);
        if renamed && !catalog.selection.matches(&format!("{}.{}", relation.schema, relation.name)) {
            self.log.roster.drop_table(oid.into(), &mut self.log.outlet);
            self.reconciler.request(&self.log);
            return Ok(());
        }

        // Only another's publication, on 18 or later, can send generated columns.
        let is_generated = |column: &RelationColumn| {
            let mut attributes = entry.iter().flat_map(|entry| &entry.attributes);
            catalog.version >= 180_000
                && !catalog.manages_publication
                && attributes.any(|now| now.generated && now.name == column.name)
        };
        let columns: Vec<RelationColumn> =
            relation.columns.iter().filter(|column| !is_generated(column)).cloned().collect();
        let new = self.as_logged(relation, &columns, &old, entry.as_deref()).await?;

        let is_full = |leaves: &[Leaf]| leaves.iter().all(|leaf| leaf.identity.kind == 'f');
        let old_rows = match &old.detail.leaves {
            None => OldRows::AsTagged,
            Some(known) if is_full(known) && entry.as_ref().is_none_or(|entry| is_full(&entry.leaves)) => {
                OldRows::Whole
            }
            Some(_) => OldRows::Partial,
        };

        let mut types = new.detail.types.iter().map(|each| each.codec.clone());
        let codecs =
            relation.columns.iter().map(|column| if is_generated(column) { None } else { types.next() }).collect();

        if new != old {
            // The rows so far go by themselves, so that they are delivered even if a transform refuses the new shape.
            self.log.send(false).await;
            warn_of_rewrites(&old, &new, entry.as_deref());
            let cut = old.detail.cut.filter(|_| new.shape.key.is_empty());
            if reconcile::put(&mut self.log, Table { detail: Tracked { plan: None, cut, ..new.detail }, ..new }).await?
            {
                self.reconciler.request(&self.log);
            }
            self.drop_stale_decoders();
            self.log.watcher.request();
        }
        if let Some(table) = self.log.roster.captured(oid.into()) {
            self.decoders.insert(oid, Decoder::new(table.shape.clone(), codecs, old_rows, catalog.charset.clone()));
        }
        Ok(())
    }

    async fn as_logged(
        &self,
        relation: &Relation,
        logged: &[RelationColumn],
        old: &Table,
        entry: Option<&Entry>,
    ) -> Result<Table> {
        let now = entry.map(Table::from);
        let both_ends: Vec<&Table> = [Some(old), now.as_ref()].into_iter().flatten().collect();
        let names: Vec<(&str, Oid)> = logged.iter().map(|column| (column.name.as_str(), column.type_oid)).collect();
        let drops = Drops::new(entry.map_or(&[], |entry| &entry.dropped), self.xid);
        let ids = numbering::number(&names, &known(old), &now.as_ref().map(known).unwrap_or_default(), &drops);

        let (mut columns, mut types) = (Vec::new(), Vec::new());
        for (column, &id) in logged.iter().zip(&ids) {
            let versions: Vec<(&Column, &ColumnType)> =
                both_ends.iter().filter_map(|table| version(table, id)).collect();
            let same_type =
                versions.iter().find(|(_, its)| (its.oid, its.modifier) == (column.type_oid, column.modifier));
            let (source_type, base_type, column_type) = match same_type {
                Some(&(known, its_type)) => (known.source_type.clone(), known.base_type.clone(), its_type.clone()),
                None => self.resolve_type(column).await?,
            };
            let nullable = versions.is_empty() || versions.iter().any(|(known, _)| known.nullable);
            columns.push(Column {
                id,
                name: column.name.clone(),
                kind: column_type.codec.kind(),
                source_type,
                base_type,
                nullable,
            });
            types.push(column_type);
        }

        let key = if relation.full_identity {
            // The log does not show the key. Whole old rows make "no key" right in any case, so that is the answer
            // unless the key has stayed the same up to now.
            let stayed = both_ends
                .iter()
                .all(|end| end.shape.key == old.shape.key && end.detail.key_constraint == old.detail.key_constraint);
            if stayed && old.shape.key.iter().all(|id| ids.contains(id)) { old.shape.key.clone() } else { Vec::new() }
        } else if old.shape.key.is_empty()
            && entry.is_some_and(|entry| entry.identity.key.is_some() && entry.key().is_empty())
        {
            // The publication leaves out a part of the key, and the rest of it is not unique.
            Vec::new()
        } else {
            let flagged: Vec<ColumnId> =
                logged.iter().zip(&ids).filter(|(column, _)| column.in_identity).map(|(_, &id)| id).collect();
            let in_order = both_ends.iter().map(|table| &table.shape.key).find(|key| same_set(key, &flagged));
            in_order.cloned().unwrap_or(flagged)
        };
        for column in columns.iter_mut().filter(|column| key.contains(&column.id)) {
            column.nullable = false;
        }
        let (schema, name) = (relation.schema.clone(), relation.name.clone());
        let shape = Shape { id: old.shape.id, schema, name, columns, key, ..Shape::default() };
        Ok(Table { shape: Arc::new(shape), captured: true, detail: Tracked { types, ..old.detail.clone() } })
    }

    /// A type that the column has at neither end, and that may be gone.
    async fn resolve_type(&self, column: &RelationColumn) -> Result<(String, Option<String>, ColumnType)> {
        let (catalog, oid, modifier) = (&self.log.catalog, column.type_oid, column.modifier);
        let untold =
            || Error::failure(format!("PostgreSQL sent the column {} without saying what its type is", column.name));
        let ((name, codec), base_type) = match catalog.types(&[oid]).await?.remove(&oid) {
            Some(info) => {
                ((catalog.value(&format!("format_type({oid}::oid, {modifier})")).await?, info.codec), info.base_type)
            }
            None => (self.logged_types.get(&oid).cloned().ok_or_else(untold)?, Some(String::new())),
        };
        Ok((name, base_type, ColumnType { oid, modifier, codec }))
    }

    /// Another's publication may have sent partitions under their own names at this point of the log.
    fn notice_stranger(&mut self, oid: Oid) {
        let has_it =
            |table: &&Table| table.captured && table.detail.leaves.iter().flatten().any(|leaf| leaf.oid == oid);
        if self.strangers.insert(oid)
            && let Some(Table { shape: root, .. }) = self.log.roster.tables().values().find(has_it)
        {
            tracing::warn!(
                "the log has changes to {root} under a partition's own name, which are passed over. {}",
                crate::source::warn::repair(root)
            );
        }
    }
}

/// Whether the log gives the table's names, types and key, and they are the known ones.
fn is_plainly(relation: &Relation, table: &Table) -> bool {
    let (shape, types) = (&table.shape, &table.detail.types);
    let logged = relation.columns.iter().map(|each| (&each.name, each.type_oid, each.modifier, each.in_identity));
    let known = shape
        .columns
        .iter()
        .zip(types)
        .map(|(each, its)| (&each.name, its.oid, its.modifier, shape.key.contains(&each.id)));
    !relation.full_identity
        && table.detail.leaves.is_none()
        && shape.is_named(&relation.schema, &relation.name)
        && logged.eq(known)
}

fn known(table: &Table) -> Vec<Known<'_>> {
    let columns = table.shape.columns.iter().zip(&table.detail.types);
    columns.map(|(column, its)| Known { id: column.id, name: &column.name, type_oid: its.oid }).collect()
}

fn version(table: &Table, id: ColumnId) -> Option<(&Column, &ColumnType)> {
    table.shape.index_of(id).map(|at| (&table.shape.columns[at], &table.detail.types[at]))
}

fn same_set(a: &[ColumnId], b: &[ColumnId]) -> bool {
    a.len() == b.len() && a.iter().all(|id| b.contains(id))
}
