//! An update that changes its key, as a delete and an insert.

use super::{Batch, Cell, Event, Image, Op};

impl Batch {
    /// The batch with each such update split, and for each of its events the index here that it was made from. `None`
    /// if no key changes.
    pub fn split_key_changes(&self) -> Option<(Self, Vec<u32>)> {
        let keys: Vec<Vec<usize>> = self.shapes.iter().map(|shape| shape.key_indexes()).collect();
        let key_of = |event: &Event| keys[event.shape as usize].as_slice();
        self.events.iter().find_map(|event| self.key_change(event, key_of(event)))?;

        let (mut split, mut origins) = (Self { origins: Vec::new(), ..self.clone() }, Vec::new());
        split.events.clear();
        for (index, event) in (0..).zip(&self.events) {
            let key = key_of(event);
            if let Some((old, new)) = self.key_change(event, key) {
                let (before, after) = (split.with_whole_key(old, new, key), split.with_whole_key(new, old, key));
                let [first, second] = [0, 1].map(|nth| event.id.split(&mut split.data, nth));
                split.events.push(Event { op: Op::Delete, id: first, before: Some(before), after: None, ..*event });
                split.events.push(Event { op: Op::Insert, id: second, before: None, after: Some(after), ..*event });
            } else {
                split.events.push(*event);
            }
            origins.resize(split.events.len(), index);
        }
        Some((split, origins))
    }

    /// The old and the new row, if their keys differ. A column that either lacks has not changed.
    fn key_change(&self, event: &Event, key: &[usize]) -> Option<(&[Cell], &[Cell])> {
        let (old, new) = (self.image(event, event.before)?, self.image(event, event.after)?);
        let differs = |&at: &usize| {
            old[at] != Cell::ABSENT && new[at] != Cell::ABSENT && old[at].bytes(&self.data) != new[at].bytes(&self.data)
        };
        key.iter().any(differs).then_some((old, new))
    }

    /// Appends `row`, with the parts of its key that it lacks taken from `other`.
    fn with_whole_key(&mut self, row: &[Cell], other: &[Cell], key: &[usize]) -> Image {
        let image = self.next_image();
        self.cells.extend_from_slice(row);
        for &at in key.iter().filter(|&&at| row[at] == Cell::ABSENT) {
            self.cells[image.0 as usize + at] = other[at];
        }
        image
    }
}
