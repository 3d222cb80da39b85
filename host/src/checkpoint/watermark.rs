//! How far one sink has come, which can be past the checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Within};
use crate::change::{Batch, Event, Place, Position, Stamp, partition_name};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Watermark {
    pub epoch: u64,
    pub place: Place,
    /// The GTIDs before the place, and the one that it lies within. They find it again on another server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gtid: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Within>,
    /// A worker's events don't come in the order of their places. It has the last stamp of each partition instead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub partitions: BTreeMap<Arc<str>, Stamp>,
    /// The id of the worker's [`Turn`](super::Turn) in which it has come so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
}

impl Watermark {
    pub fn at(epoch: u64, checkpoint: &Checkpoint) -> Self {
        let gtid = checkpoint.position.gtid().cloned();
        let (partitions, turn) = match &checkpoint.position {
            Position::Kafka { topic, offsets } => (
                offsets.iter().map(|at| (partition_name(topic, at.partition), at.progress.passed)).collect(),
                offsets.first().map(|at| at.progress.turn),
            ),
            _ => (BTreeMap::new(), None),
        };
        let within = gtid.as_ref().and(checkpoint.within.clone());
        Self { epoch, place: checkpoint.place, within, gtid, partitions, turn }
    }

    /// Whether the sink has had this event.
    pub fn covers(&self, batch: &Batch, event: &Event) -> bool {
        match &batch.transaction(event).relay {
            Some(relay) => self.partitions.get(&relay.partition).is_some_and(|&passed| relay.stamp <= passed),
            None => batch.place(event).is_some_and(|place| place <= self.place),
        }
    }

    /// Takes up the stamps of the partitions in which the other is further.
    pub fn join(&mut self, other: &Self) {
        self.turn = self.turn.or(other.turn);
        for (partition, &stamp) in &other.partitions {
            let own = self.partitions.entry(partition.clone()).or_default();
            *own = stamp.max(*own);
        }
    }

    /// As a sink is given it. Destinations store these, so every later version must read them.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a watermark is plain data")
    }

    /// Just past a logged event. A worker has them only at its marks.
    pub fn after(batch: &Batch, event: &Event) -> Option<Self> {
        let transaction = Some(batch.transaction(event)).filter(|transaction| transaction.relay.is_none())?;
        let gtid = transaction.earlier_gtids.clone();
        let within = gtid
            .as_ref()
            .and(transaction.id.bytes(&batch.data))
            .map(|id| Within { id: String::from_utf8_lossy(id).into(), uncaptured_rows: transaction.uncaptured_rows });
        Some(Self { epoch: batch.epoch, place: batch.place(event)?, gtid, within, ..Self::default() })
    }
}
