//! Questions to the brokers: the topic's partitions, the group's offsets, and the reader's tables.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::address::Address;
use super::catalog::Catalog;
use super::client::{Client, Record, blocking};
use crate::change::Bookmark;
use crate::error::{Error, Result};
use crate::mutex::lock;

const PATIENCE: Duration = Duration::from_secs(10);
/// After each such time, a call looks for a refusal of its login.
const ATTEMPT: Duration = Duration::from_secs(2);

/// Its methods block, so they are called through [`Self::ask`].
pub struct Cluster {
    client: Client,
    topic: String,
    tables_topic: String,
    pub catalog: Mutex<Catalog>,
    /// The next one of the topic of tables.
    offset: Mutex<i64>,
}

impl Cluster {
    pub fn new(address: &Address, mut config: ClientConfig) -> Result<Arc<Self>> {
        let client = Client::new(config.set("enable.partition.eof", "true"))?;
        let (topic, tables_topic) = (address.topic.clone(), address.tables_topic());
        Ok(Arc::new(Self { client, topic, tables_topic, catalog: Mutex::default(), offset: Mutex::default() }))
    }

    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        question: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        blocking(move || question(&this)).await
    }

    fn patiently<T>(&self, task: &str, call: impl Fn(Duration) -> KafkaResult<T>) -> Result<T> {
        let (began, mut attempt) = (Instant::now(), ATTEMPT);
        loop {
            let cause = match call(attempt) {
                Ok(answer) => return Ok(answer),
                Err(cause) => cause,
            };
            // This lets the listener hear why. No message can come while the offset's lock is held.
            let _idle = lock(&self.offset);
            self.client.poll(Duration::from_millis(100));
            while self.client.poll(Duration::ZERO).is_some() {}
            if self.client.refusal().is_err() || began.elapsed() > PATIENCE {
                return Err(self.client.fault(task, &cause));
            }
            attempt *= 2;
        }
    }

    /// 0 for a topic that does not exist.
    fn count(&self, topic: &str) -> Result<i32> {
        self.patiently(&format!("look up the topic `{topic}`"), |timeout| {
            let metadata = self.client.fetch_metadata(Some(topic), timeout)?;
            let Some(found) = metadata.topics().first() else { return Ok(0) };
            match found.error().map(Code::from) {
                None | Some(Code::UnknownTopicOrPartition) => Ok(found.partitions().len() as i32),
                Some(code) => Err(KafkaError::MetadataFetch(code)),
            }
        })
    }

    pub fn partitions(&self) -> Result<Vec<i32>> {
        self.count(&self.topic).map(|count| (0..count).collect())
    }

    fn extent_in(&self, topic: &str, partition: i32) -> Result<Range<i64>> {
        let ask = |timeout| self.client.fetch_watermarks(topic, partition, timeout);
        self.patiently(&format!("find the ends of {topic}-{partition}"), ask).map(|(low, high)| low..high)
    }

    /// The offsets that a partition has.
    pub fn extent(&self, partition: i32) -> Result<Range<i64>> {
        self.extent_in(&self.topic, partition)
    }

    /// Where each of these partitions ends, if one request to each broker tells.
    pub fn ends(&self, partitions: &[i32]) -> Option<Vec<i64>> {
        let mut list = TopicPartitionList::new();
        for &partition in partitions {
            list.add_partition_offset(&self.topic, partition, Offset::End).ok()?;
        }
        if !partitions.is_empty() {
            list = self.client.offsets_for_times(list, ATTEMPT).ok()?;
        }
        let end = |&partition| list.find_partition(&self.topic, partition)?.offset().to_raw().filter(|&end| end >= 0);
        partitions.iter().map(end).collect()
    }

    /// What the group has committed, for each of these partitions.
    pub fn committed(&self, partitions: &[i32]) -> Result<Vec<Option<Bookmark>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        self.patiently("read the group's offsets", |timeout| {
            let mut list = TopicPartitionList::new();
            for &partition in partitions {
                list.add_partition(&self.topic, partition);
            }
            let list = self.client.committed_offsets(list, timeout)?;
            let bookmark = |&partition: &i32| {
                let Some(element) = list.find_partition(&self.topic, partition) else { return Ok(None) };
                element.error()?;
                let Offset::Offset(offset) = element.offset() else { return Ok(None) };
                // Kafka's own tools leave none where they move an offset.
                let progress = serde_json::from_str(element.metadata()).unwrap_or_default();
                Ok(Some(Bookmark { partition, offset, progress }))
            };
            partitions.iter().map(bookmark).collect()
        })
    }

    /// Brings the catalog up to the end of its topic.
    pub fn read_tables(&self) -> Result<()> {
        if self.count(&self.tables_topic)? == 0 {
            return Ok(());
        }
        let extent = self.extent_in(&self.tables_topic, 0)?;
        let mut next = lock(&self.offset);
        // A topic that is made anew begins again.
        *next = if (extent.start..=extent.end).contains(&*next) { *next } else { extent.start };
        if *next == extent.end {
            return Ok(());
        }
        let outcome = self.read_from(&mut next, extent.end);
        self.client.unassign().ok();
        outcome.map_err(|cause| self.client.fault(&format!("read the topic `{}`", self.tables_topic), &cause))
    }

    fn read_from(&self, next: &mut i64, end: i64) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.tables_topic, 0, Offset::Offset(*next))?;
        self.client.assign(&list)?;
        let mut heard = Instant::now();
        while *next < end {
            match self.client.poll(ATTEMPT) {
                Some(Ok(message)) => {
                    let record = Record::of(&message);
                    (*next, heard) = (record.offset + 1, Instant::now());
                    if lock(&self.catalog).add(&record).is_none() {
                        let (offset, topic) = (record.offset, &self.tables_topic);
                        tracing::warn!(
                            "the message at offset {offset} of `{topic}` is no table's shape, and is ignored"
                        );
                    }
                }
                // Compaction may have removed the last ones.
                Some(Err(KafkaError::PartitionEOF(_))) => break,
                _ if heard.elapsed() > PATIENCE => return Err(KafkaError::Global(Code::OperationTimedOut)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Where the group goes on in each of these partitions. With `may_lack_start`, one that it has never read may have
    /// lost its first messages.
    pub fn starts(&self, partitions: &[i32], may_lack_start: bool) -> Result<Vec<Bookmark>> {
        let start = |(&partition, committed): (&i32, Option<Bookmark>)| {
            let (Range { start, end }, topic) = (self.extent(partition)?, &self.topic);
            match committed {
                Some(Bookmark { offset, .. }) if !(start..=end).contains(&offset) => {
                    Err(gone(topic, partition, offset))
                }
                Some(bookmark) => Ok(bookmark),
                None if start > 0 && !may_lack_start => Err(Error::setup(format!(
                    "{topic}-{partition} no longer has its first {start} messages, which this group has not read. To \
                     begin with what is left, set `start = \"earliest\"`, and then {REFILL}"
                ))),
                None => Ok(Bookmark { partition, offset: start, progress: Default::default() }),
            }
        };
        partitions.iter().zip(self.committed(partitions)?).map(start).collect()
    }
}

const REFILL: &str = "run `tailrace snapshot start '*.*' --replace` on the reader";

pub fn gone(topic: &str, partition: i32, offset: i64) -> Error {
    Error::failure(format!(
        "the group is at offset {offset} of {topic}-{partition}, which the topic no longer has. Nothing was skipped. \
         To go on, stop all workers, move the group with `kafka-consumer-groups.sh --reset-offsets --to-earliest`, \
         and {REFILL}"
    ))
}
