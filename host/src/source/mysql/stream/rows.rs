//! What becomes of each logged row.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::decoder::{self, Change, Decoder};
use super::{Place, Reader, fit};
use crate::change::{Cell, Image};
use crate::error::Result;
use crate::source::mysql::binlog::{Rows, RowsKind, TableMap};
use crate::source::mysql::schema::{Basis, Entry};
use crate::source::mysql::snapshot::{Plan, TableScan};
use crate::source::warn;

/// By table id, for as long as neither the map nor a definition changes. `None` for a table that is not captured.
pub type Routes = FxHashMap<u64, (Arc<TableMap>, Option<Box<Decoder>>)>;

/// Table ids rise for as long as a server runs.
const MOST_ROUTES: usize = 10_000;

impl Reader {
    pub(super) async fn rows(
        &mut self,
        kind: RowsKind,
        map: &Arc<TableMap>,
        body: &[u8],
        place: Place<'_>,
    ) -> Result<()> {
        let unreadable = |fault| place.skippable(&map.name, fault);
        let mut route =
            self.routes.remove(&map.id).filter(|(known, _)| Arc::ptr_eq(known, map)).map(|(_, route)| route);
        if route.is_none() && !self.is_captured(map) {
            route = Some(None);
        }
        let mut rows = Rows::parse(kind, body).map_err(unreadable)?;
        if let Some(None) = route {
            self.log.outlet.skip_changes(rows.clone().count(&map.layouts().unwrap_or_default()));
        }
        while !matches!(route, Some(None)) && rows.has_more() {
            // Cutting before a change, not after, keeps a transaction's last one with its commit.
            if self.log.outlet.is_full() {
                self.log.send(false).await;
            }
            if !self.log.outlet.next_change() {
                let definition = self.log.schema.definition(&map.name).cloned().unwrap_or_default();
                map.layouts()
                    .and_then(|logged| rows.skip_row(&decoder::layouts(logged, &definition)))
                    .map_err(unreadable)?;
                continue;
            }
            let (decoder, change) = loop {
                let decoder = match &mut route {
                    Some(Some(decoder)) => decoder,
                    _ => route.insert(None).insert(Box::pin(self.decoder(map, place)).await?),
                };
                let (at_row, is_sent) = (rows.clone(), self.log.address(&decoder.shape));
                let change = decoder.decode(&mut rows, &mut self.log.outlet.batch).map_err(unreadable)?;
                let Some((column, label)) = decoder.doubted.take() else { break (decoder, change.filter(|_| is_sent)) };
                Box::pin(self.log.settle_label(&map.name, column, label)).await?;
                self.routes.clear();
                (rows, route) = (at_row, None);
            };
            let Some(change) = change else { continue };
            if change
                .after
                .is_some_and(|Image(start)| self.log.outlet.batch.cells[start as usize..].contains(&Cell::ABSENT))
            {
                Box::pin(self.mend_omissions(map, decoder, &change)).await?;
            }
            self.log.outlet.row(change.op, &decoder.shape, change.before, change.after);
        }
        if self.routes.len() > MOST_ROUTES {
            self.routes.clear();
        }
        self.routes.extend(route.map(|route| (map.id, (map.clone(), route))));
        Ok(())
    }

    /// A table that is asked for and not known is left to the audit, which gives it a snapshot that holds these rows.
    fn is_captured(&mut self, TableMap { name, .. }: &TableMap) -> bool {
        let log = &mut self.log;
        let is_captured = log.captured(name).is_some();
        let is_unknown = matches!(log.schema.entry(name), None | Some(Entry::Unknown(_)));
        if !is_captured && is_unknown && log.schema.selects(&log.selection, name) && !log.audit.has_heard_of(name) {
            tracing::warn!(
                "the log has rows of {name} without its definition; it will be read from the catalog, with a snapshot"
            );
            log.audit.request(name.clone());
        }
        is_captured
    }

    async fn decoder(&mut self, map: &TableMap, place: Place<'_>) -> Result<Box<Decoder>> {
        let (log, name) = (&mut self.log, &map.name);
        let catalog = log.access.catalog.clone();
        let unknown = || place.unknowable(name, "its definition is not known");
        let mut definition = log.schema.definition(name).cloned().ok_or_else(unknown)?;
        if definition.basis == Basis::Later && map.columns.iter().flatten().any(|column| column.name.is_none()) {
            let what = "it has been altered or dropped since the position that the pipeline went back to, and the log \
                has neither its CREATE nor, as under binlog_row_metadata = FULL, its columns. Today's definition is \
                never used for older rows";
            return Err(place.unknowable(name, what));
        }
        let columns = fit::visible(map, &definition).map_err(|fault| place.unknowable(name, fault))?;

        let described =
            fit::described(columns, &definition, &catalog).await.map_err(|fault| place.skippable(name, fault))?;
        if let Some(described) = described.filter(|described| *described != *definition) {
            let has_changed = !described.agrees_with(&definition) && definition.basis == Basis::Statements;

            definition = described.into();
            log.redefine(name, definition.clone());
            self.routes.clear();
            if let Some(table) = log.captured(name).filter(|_| has_changed) {
                warn::unlogged_changes(
                    &table.shape,
                    "the log's metadata shows a change of its columns that was not logged",
                );
                log.audit.reopen(name.clone());
            }
        }
        if let Some(how) = fit::disagreement(columns, &definition, &catalog.collations) {
            let what = format!(
                "its rows disagree with its definition: {how}. That comes of a change that was not logged, as under \
                 sql_log_bin = 0; with binlog_row_metadata = FULL those are followed too"
            );
            return Err(place.unknowable(name, what));
        }
        let shape = log.captured(name).ok_or_else(unknown)?.shape.clone();
        let codecs = catalog.codecs(&definition, map.dialect.version).await?;
        Ok(Decoder::new(shape, definition, map.layouts()?, codecs).into())
    }

    /// For a change whose new row, the batch's last image, lacks values.
    async fn mend_omissions(&mut self, map: &TableMap, decoder: &Decoder, change: &Change) -> Result<()> {
        let (log, shape) = (&mut self.log, &decoder.shape);
        if shape.key.is_empty() || self.reselector.is_none() && !log.roster.jobs().contains_key(&shape.id) {
            return Ok(());
        }
        let (plan, order) = (Plan::new(map.name.clone(), decoder.definition.clone()), log.outlet.place().transaction);
        let batch = &mut log.outlet.batch;
        let key = |image: Option<Image>| plan.key_of(&batch.cells[image?.0 as usize..], &batch.data);
        let (old, Some(new)) = (key(change.before), key(change.after)) else { return Ok(()) };
        // An insert that is replayed over its own snapshot row would wipe the values that it omits.
        if old.as_ref() != Some(&new)
            && let Some(job) = log.roster.job_mut(shape.id)
        {
            job.key_moved(old.as_ref().unwrap_or(&new), new.clone(), order);
        }

        let Some(wire) = &mut self.reselector else { return Ok(()) };
        let scan = TableScan { access: log.access.clone(), plan, locking: true };
        let wire = match wire {
            Some(wire) => wire,
            none => none.insert(scan.access.watched_wire().await?),
        };
        if let Some(row) = scan.look_up(wire, new).await? {
            let start = batch.cells.len() - shape.columns.len();
            for (cell, found) in
                batch.cells[start..].iter_mut().zip(&row.cells).filter(|(cell, _)| **cell == Cell::ABSENT)
            {
                *cell = found.copied(&row.data, &mut batch.data);
            }
        }
        Ok(())
    }
}
