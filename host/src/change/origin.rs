//! The source's key of a change. Transforms can hash or replace a key, so where a later stage keeps dead letters, each
//! row carries this along. It is what is read again when a letter is replayed.

use serde::{Deserialize, Serialize};

use super::{Batch, Cell, ColumnId, Event, Kind, Shape, TableId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub table: TableId,
    pub columns: Vec<(ColumnId, Kind)>,
    /// The key before the change, and after it if that differs. Values are as [`Kind::to_text`] gives them.
    pub keys: Vec<Vec<String>>,
}

impl Origin {
    fn of(batch: &Batch, event: &Event) -> Self {
        let (shape, after) = (batch.shape(event), batch.image(event, event.after));
        let indexes = shape.key_indexes();
        let key = |newer: Option<&[Cell]>| -> Option<Vec<String>> {
            let text = |&at: &usize| {
                let cell = newer.map(|cells| cells[at]).filter(|cell| cell.has_value());
                Some(shape.columns[at].kind.to_text(cell.unwrap_or(batch.key_cell(event, at)).bytes(&batch.data)?))
            };
            indexes.iter().map(text).collect()
        };
        let mut keys = Vec::from_iter(key(None));
        keys.extend(after.filter(|_| event.before.is_some()).and_then(|after| key(Some(after))));
        keys.dedup();
        Self { table: shape.id, columns: Self::columns_of(shape), keys }
    }

    fn columns_of(shape: &Shape) -> Vec<(ColumnId, Kind)> {
        shape.key.iter().filter_map(|&id| Some((id, shape.column(id)?.kind))).collect()
    }

    /// Whether these are still keys of the table.
    pub fn fits(&self, shape: &Shape) -> bool {
        !shape.key.is_empty() && self.columns == Self::columns_of(shape)
    }

    pub(super) fn append_to(&self, data: &mut Vec<u8>) -> Cell {
        let start = data.len();
        serde_json::to_writer(&mut *data, &(self.table, &self.columns, &self.keys)).expect("a key is plain data");
        Cell::spanning(start..data.len())
    }
}

impl Batch {
    /// For a batch as the source made it.
    pub fn note_origins(&mut self) {
        for index in 0..self.events.len() {
            let origin = Origin::of(self, &self.events[index]).append_to(&mut self.data);
            self.origins.push(origin);
        }
    }

    pub fn origin(&self, index: usize) -> Origin {
        let noted = self.origins.get(index).and_then(|cell| serde_json::from_slice(cell.bytes(&self.data)?).ok());
        noted.unwrap_or_else(|| Origin::of(self, &self.events[index]))
    }
}
