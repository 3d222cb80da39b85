//! Sends each table's changes to a Kafka topic, through the host's producer.

mod config;
mod queue;
mod topics;
mod workers;

use std::collections::HashSet;
use std::rc::Rc;

use tailrace_sdk::kafka::{self, Producer};
use tailrace_sdk::{Batch, Description, Format, Message, Op, Plugin, Result, Shape, Sink, SinkSetup, export_sink};

use crate::config::Config;
use crate::queue::{Origin, Queue, failure};
use crate::topics::{Table, Topics};
use crate::workers::Workers;

const ID_HEADER: &str = "tailrace.id";

struct Kafka {
    producer: Producer,
    format: Format,
    has_tombstones: bool,
    skipped: Vec<Op>,
    topics: Topics,
    /// The topics that are known to exist.
    found: HashSet<String>,
    queue: Queue,
    /// With `for-workers`, this addresses the messages.
    workers: Option<Workers>,
}

impl Plugin for Kafka {
    const NAME: &str = "kafka";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        config.check()?;
        Topics::new(config.topic(), String::new())?;
        config.for_workers.then(|| workers::topic(config.topic(), "pipeline")).transpose()?;
        for broker in config.brokers()? {
            needs.needs_net(&broker.place());
        }
        Ok(())
    }
}

impl Sink for Kafka {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        config.check()?;
        Ok(Self {
            topics: Topics::new(config.topic(), setup.pipeline())?,
            producer: Producer::open(&config.options()?).map_err(failure)?,
            format: config.format(),
            has_tombstones: config.has_tombstones(),
            skipped: config.skipped(),
            found: HashSet::new(),
            queue: Queue::new(config.max_message_bytes as usize),
            workers: config.for_workers.then(|| Workers::open(config.topic(), setup)).transpose()?,
        })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        if self.workers.is_some() { Ok(()) } else { self.topics.learn(&table) }
    }

    /// All that can ask for a retry comes before the batch is taken, since a retry brings it again.
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.queue.send(&self.producer, false)?;
        if let Some(workers) = &mut self.workers {
            return workers.write(batch, &self.producer, &mut self.queue);
        }
        let mut made = Vec::new();
        for message in batch.messages(self.format.name(), true) {
            let index = message.origin;
            self.address(message, |message| made.push((message, index)))?;
        }
        // Not every format has a message for a drop.
        let ops = batch.ops();
        if ops.contains(&Op::Drop) {
            for (_, table) in ops.iter().zip(batch.row_tables()).filter(|(op, _)| **op == Op::Drop) {
                self.topics.release(table);
            }
        }
        let batch = Rc::new(batch);
        for (message, index) in made {
            self.queue.push(message, Origin::new(&batch, index));
        }
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        self.queue.send(&self.producer, true)?;
        Ok(self.workers.as_ref().map(Workers::state).unwrap_or_default())
    }
}

impl Kafka {
    fn address(&mut self, message: Message, mut emit: impl FnMut(kafka::Message)) -> Result<()> {
        let Message { op, table: table_id, id, key, value, mut headers, .. } = message;
        let Some(table) = self.topics.get(table_id).filter(|_| !self.skipped.contains(&op)) else { return Ok(()) };
        let topic = table.topic.clone();
        if !self.found.contains(&topic) {
            self.producer.partitions(&topic).map_err(failure)?;
            self.found.insert(topic.clone());
        }
        let has_row = !matches!(op, Op::Schema | Op::Truncate | Op::Drop);
        let is_for_all = !has_row && matches!(self.format, Format::Native | Format::Pretty);
        let key = if is_for_all { Some(event_key(table, &id)) } else { key };
        if !id.is_empty() {
            headers.push((ID_HEADER.into(), id));
        }
        // Only one partition can keep the order of rows without a key. The first stays as partitions are added.
        let partition = (!has_row || !table.has_key || key.is_none()).then_some(0);
        let message = kafka::Message { topic, partition, key, value: Some(value), headers };

        if is_for_all {
            for partition in 0..self.producer.partitions(&message.topic).map_err(failure)? {
                emit(kafka::Message { partition: Some(partition), ..message.clone() });
            }
        } else if op == Op::Delete && self.has_tombstones && message.key.is_some() {
            let tombstone = kafka::Message { value: None, ..message.clone() };
            emit(message);
            emit(tombstone);
        } else {
            emit(message);
        }
        Ok(())
    }
}

/// A compacted topic demands a key. With this one it keeps each logged event, and a table's latest announcement.
fn event_key(table: &Table, id: &str) -> Vec<u8> {
    serde_json::json!([table.schema, table.name, Some(id).filter(|id| !id.is_empty())]).to_string().into_bytes()
}

export_sink!(Kafka);
