//! After a move, takes the sinks' tables from where they were left to the schema at the new place.

use rustc_hash::FxHashMap;

use super::Log;
use crate::change::TableId;
use crate::source::mysql::schema::{Entry, Name};

impl Log {
    /// Its events are not in the log, so a restart sends them again. They are committed before the stream goes on,
    /// since a sink that was further on would take them for later ones.
    pub async fn realign(&mut self) {
        let Some(arrivals) = self.record.arrivals.clone() else { return };
        let record = self.record_mut();
        (record.arrivals, record.is_guessed) = (None, false);
        let shapes: Vec<_> = self.schema.selected(&self.selection).map(|(name, table)| table.shape(name)).collect();
        let now: FxHashMap<TableId, _> =
            shapes.iter().map(|shape| (shape.id, (shape.schema.clone(), shape.name.clone()))).collect();

        let gone = self.roster.tables().values().filter(|table| table.captured && !now.contains_key(&table.shape.id));
        let mut gone: Vec<_> = gone.map(|table| (Name::of(&table.shape), table.shape.id)).collect();
        gone.sort();
        for (name, id) in gone {
            match self.schema.entry(&name) {
                None if self.schema.awaits_copy(&name) => {}
                // The audit takes it up, or says why it can't.
                Some(Entry::Unknown(_)) => self.roster.retire(id),
                _ => self.roster.drop_table(id, &mut self.outlet),
            }
        }
        for shape in &shapes {
            let Some(known) = self.roster.captured(shape.id).map(|table| table.shape.clone()) else { continue };
            self.clear_reused_names(&known, shape);
            if self.roster.is_taken(shape) {
                self.roster.free_name(shape, &now, &mut self.outlet);
            }
            self.reshape(shape.clone());
        }
        for shape in shapes.iter().filter(|shape| arrivals.contains(&shape.id)) {
            if self.roster.captured(shape.id).is_none() {
                self.admit(&Name::of(shape), false);
            }
        }
        let mark = self.outlet.next_sequence();
        self.send(true).await;
        // If the committer has failed, its error ends the session.
        self.committed.wait_for(|committed| committed.sequence >= mark).await.ok();
    }
}
