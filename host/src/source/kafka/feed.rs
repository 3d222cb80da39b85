//! One session's messages, with a queue for each partition, so that one can wait while the others go on.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::Notify;

use super::client::{Client, Listener, Record};
use super::cluster::gone;
use crate::change::Bookmark;
use crate::error::{Error, Result};

pub struct Feed {
    /// These go first, so that the client's end is the consumer's.
    queues: Vec<PartitionQueue<Listener>>,
    client: Client,
    topic: String,
    arrival: Arc<Notify>,
}

impl Feed {
    pub fn open(mut config: ClientConfig, topic: &str, starts: &[Bookmark]) -> Result<Self> {
        // The bound is for each queue.
        config.set("queued.max.messages.kbytes", "2048").set("fetch.queue.backoff.ms", "10");
        let (client, arrival) = (Client::new(&config)?, Arc::new(Notify::new()));
        let (mut list, mut queues) = (TopicPartitionList::new(), Vec::new());
        let fault = |cause| client.fault("read the topic", &cause);
        for &Bookmark { partition, offset, .. } in starts {
            list.add_partition_offset(topic, partition, Offset::Offset(offset)).map_err(fault)?;
            // A queue that is split off before the assignment stays so, and no message takes the common one.
            let queue = client.split_partition_queue(topic, partition);
            let mut queue = queue.ok_or_else(|| Error::failure(format!("can't read {topic}-{partition}")))?;
            let arrival = arrival.clone();
            queue.set_nonempty_callback(move || arrival.notify_one());
            queues.push(queue);
        }
        client.assign(&list).map_err(fault)?;
        Ok(Self { queues, client, topic: topic.into(), arrival })
    }

    /// The next message of the nth partition, if one has come.
    pub fn next(&self, nth: usize, at: &Bookmark) -> Result<Option<Record>> {
        match self.queues[nth].poll(Duration::ZERO).transpose() {
            Ok(message) => Ok(message.as_ref().map(Record::of)),
            Err(cause) if cause.rdkafka_error_code() == Some(Code::AutoOffsetReset) => {
                Err(gone(&self.topic, at.partition, at.offset))
            }
            Err(cause) => Err(self.client.fault(&format!("read {}-{}", self.topic, at.partition), &cause)),
        }
    }

    /// Returns once an empty queue has had a message, or after this time.
    pub async fn wait(&self, most: Duration) -> Result<()> {
        while let Some(outcome) = self.client.poll(Duration::ZERO).map(|outcome| outcome.map(drop)) {
            // An error is the listener's to judge.
            if outcome.is_ok() {
                return Err(Error::transient("a message has come past its partition's queue"));
            }
        }
        self.client.refusal()?;
        tokio::time::timeout(most, self.arrival.notified()).await.ok();
        Ok(())
    }
}
