//! Where a change stands in the topic that a reader fills for its workers.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The reader's number for a message. It rises within each partition, whatever becomes of the reader or the topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Stamp {
    /// That of the reader's ids.
    pub epoch: u64,
    /// Rises each time that the reader's sink is opened.
    pub session: u64,
    pub sequence: u64,
}

/// Its fields have a fixed width, so that a sink can compare stamps as text.
impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:011x}-{:011x}-{:012x}", self.epoch, self.session, self.sequence)
    }
}

impl FromStr for Stamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut fields = text.split('-').map(|field| u64::from_str_radix(field, 16).ok());
        match [(); 4].map(|()| fields.next()) {
            [Some(Some(epoch)), Some(Some(session)), Some(Some(sequence)), None] if epoch.max(session) < 1 << 44 => {
                Ok(Self { epoch, session, sequence })
            }
            _ => Err("its stamp is malformed"),
        }
    }
}

impl From<Stamp> for String {
    fn from(stamp: Stamp) -> Self {
        stamp.to_string()
    }
}

impl TryFrom<String> for Stamp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The message that a worker has an event from.
#[derive(Clone, Debug)]
pub struct Relay {
    /// As [`partition_name`] gives it.
    pub partition: Arc<str>,
    pub stamp: Stamp,
}

/// As Kafka's own tools write it.
pub fn partition_name(topic: &str, partition: i32) -> Arc<str> {
    format!("{topic}-{partition}").into()
}

/// How far a worker has come in one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub partition: i32,
    /// That of the next message.
    pub offset: i64,
    /// The group stores this beside the offset.
    #[serde(skip)]
    pub progress: Progress,
}

/// What the next owner of a partition, and the owners of the others, must know of the messages before an offset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The last message's.
    pub passed: Stamp,
    /// The same, or that of the barrier at which it waits.
    pub reached: Stamp,
    /// How many partitions the reader spreads its keys over.
    pub partitions: i32,
    /// The messages since a barrier's beginning are its events.
    pub is_in_barrier: bool,
    /// The id of the last logged event: its epoch, transaction, count and suffix.
    pub logged: (u64, u64, u64, String),
    /// The last message that has changed a table's shape, and its transaction.
    pub reshaped: (Stamp, u64),
    /// A digest of the name of the sink that fills the topic, and the first barrier that it has written.
    pub writer: (u32, Stamp),
    /// The id of the last worker's turn at this partition.
    pub turn: u64,
}
