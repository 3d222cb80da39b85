//! A worker's part of its topic, for one session.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::Watermark;
use crate::mutex::lock;

pub struct Share {
    /// That of the reader's ids. Another one takes a new session.
    pub epoch: u64,
    pub partitions: Vec<Arc<str>>,
    pub turn: Turn,
    /// Before this, the group can't have given them to another worker.
    lease: Mutex<Option<Instant>>,
}

/// A time in which no other worker has written for these partitions. The group has its id before any sink is opened.
#[derive(Clone)]
pub struct Turn {
    pub id: u64,
    /// The id of the turn before this one, in each partition.
    pub follows: BTreeMap<Arc<str>, u64>,
}

impl Share {
    pub fn new(epoch: u64, partitions: Vec<Arc<str>>, turn: Turn) -> Self {
        Self { epoch, partitions, turn, lease: Mutex::default() }
    }

    /// Forgets how far a sink had come in each partition that another worker has had since. That one has begun again
    /// from the group's offset, and may have left old rows over the newer ones that this watermark would skip.
    ///
    /// A watermark of no turn is one that a sink has put together from stamps that all workers go by.
    pub fn adopt(&self, watermark: &mut Watermark) {
        if let Some(earlier) = watermark.turn.replace(self.turn.id).filter(|&id| id != self.turn.id) {
            watermark.partitions.retain(|partition, _| self.turn.follows.get(partition) == Some(&earlier));
        }
    }

    pub fn set_lease(&self, end: Option<Instant>) {
        *lock(&self.lease) = end;
    }

    pub fn is_held(&self) -> bool {
        lock(&self.lease).is_some_and(|end| Instant::now() < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Stamp;

    #[test]
    fn a_watermark_holds_only_in_the_partitions_that_no_other_worker_has_had_since() {
        let names = ["shop-0", "shop-1", "shop-2"].map(Arc::<str>::from);
        let turn = Turn { id: 9, follows: names.iter().cloned().zip([7, 8]).collect() };
        let share = Share::new(1, names[..2].into(), turn);
        for (turn, kept) in [(Some(7), &names[..1]), (Some(6), &[]), (Some(9), &names), (None, &names)] {
            let partitions = names.iter().map(|name| (name.clone(), Stamp::default())).collect();
            let mut watermark = Watermark { partitions, turn, ..Watermark::default() };
            share.adopt(&mut watermark);
            assert_eq!((watermark.turn, Vec::from_iter(watermark.partitions.into_keys())), (Some(9), kept.into()));
        }
    }
}
