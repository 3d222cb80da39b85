//! A mock cluster in the test's process, and a consumer that reads all it holds.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList, bindings};
use serde_json::Value;

use crate::support::wait_until;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Record {
    pub partition: i32,
    pub key: Option<String>,
    /// `None` is a tombstone.
    pub value: Option<Value>,
    pub headers: BTreeMap<String, String>,
}

impl Record {
    fn of(message: &BorrowedMessage<'_>) -> Self {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
        Self {
            partition: message.partition(),
            key: message.key().map(text),
            value: message.payload().map(|bytes| serde_json::from_slice(bytes).unwrap()),
            headers: headers.map(|header| (header.key.to_owned(), text(header.value.unwrap()))).collect(),
        }
    }

    /// A field of the value, or null.
    pub fn field(&self, name: &str) -> Value {
        self.value.as_ref().map_or(Value::Null, |value| value[name].clone())
    }
}

/// Its brokers count from 1. It creates a topic on demand, with four partitions.
pub struct Cluster {
    /// Only a cluster that belongs to a client has a handle for the calls that the crate lacks.
    owner: BaseProducer,
}

impl Cluster {
    pub fn start(brokers: i32) -> Self {
        Self { owner: ClientConfig::new().set("test.mock.num.brokers", brokers.to_string()).create().unwrap() }
    }

    pub fn mock(&self) -> MockCluster<'_, DefaultProducerContext> {
        self.owner.client().mock_cluster().unwrap()
    }

    /// How long a group without members waits for more, once one has joined.
    pub fn gather_groups_for(&self, time: Duration) {
        // SAFETY: the owner has a cluster, which lives as long as it does.
        unsafe {
            let cluster = bindings::rd_kafka_handle_mock_cluster(self.owner.client().native_ptr());
            bindings::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, time.as_millis() as i32);
        }
    }

    /// Each as `host:port`, with commas between them.
    pub fn brokers(&self) -> String {
        self.mock().bootstrap_servers()
    }

    pub fn create(&self, topic: &str, partitions: i32) {
        self.mock().create_topic(topic, partitions, 1).unwrap();
    }

    pub fn read(&self, topic: &str) -> Vec<Record> {
        self.read_all().remove(topic).unwrap_or_default()
    }

    /// The records of each topic that has any, by partition and then by offset.
    pub fn read_all(&self) -> BTreeMap<String, Vec<Record>> {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", self.brokers())
            .set("group.id", "test")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "10")
            .set("check.crcs", "true")
            .create()
            .unwrap();
        let (mut ends, mut assignment) = (BTreeMap::new(), TopicPartitionList::new());
        let metadata = consumer.fetch_metadata(None, PATIENCE).unwrap();
        for topic in metadata.topics() {
            for partition in topic.partitions() {
                let (_, end) = consumer.fetch_watermarks(topic.name(), partition.id(), PATIENCE).unwrap();
                ends.insert((topic.name().to_owned(), partition.id()), end);
                assignment.add_partition_offset(topic.name(), partition.id(), Offset::Offset(0)).unwrap();
            }
        }
        consumer.assign(&assignment).unwrap();

        let mut found = BTreeMap::new();
        wait_until("the consumer has read to each end", || {
            while let Some(message) = consumer.poll(Duration::from_millis(1)) {
                let message = message.unwrap();
                let place = (message.topic().to_owned(), message.partition());
                if message.offset() < ends[&place] {
                    found.insert((place, message.offset()), Record::of(&message));
                }
            }
            found.len() as i64 == ends.values().sum::<i64>()
        });
        let mut topics = BTreeMap::<String, Vec<Record>>::new();
        for (((topic, _), _), record) in found {
            topics.entry(topic).or_default().push(record);
        }
        topics
    }
}
