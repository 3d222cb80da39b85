//! Addresses the messages for workers: rows by their keys, shapes to a topic of their own, and the rest in barriers.
//!
//! A barrier is a beginning, its events and an end in partition 0, and that end in every other partition. Nothing is
//! sent past a shape, or past either side of a barrier, until all before is stored. So whatever a crash leaves in the
//! topic, no message is there without all those that must take effect before it.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use tailrace_sdk::kafka::{self, Producer};
use tailrace_sdk::{Batch, Failure, Message, Op, Result, SinkSetup, TableId};

use crate::queue::{Origin, Queue, failure};

pub const STAMP: &str = "tailrace.stamp";
const BARRIER: &str = "tailrace.barrier";
const LONGEST_TOPIC: usize = 249 - ".tables".len();

pub struct Workers {
    topic: String,
    tables_topic: String,
    /// The sink's, by which workers tell a second sink's messages from this one's late ones.
    name: String,
    /// How the ids begin.
    epoch: String,
    session: u64,
    sequence: u64,
    /// It is asked once a session, whose first barrier lets the keys move. 0 until then.
    partitions: u32,
    announced: HashSet<TableId>,
    /// The next message must wait until all earlier ones are stored.
    must_wait: bool,
}

pub fn topic(template: &str, pipeline: &str) -> Result<String> {
    let topic = template.replace("{pipeline}", pipeline);
    if topic.contains('{') || topic.len() > LONGEST_TOPIC {
        let fault = format!(
            "must be one topic with `for-workers`: no slot but {{pipeline}}, and {LONGEST_TOPIC} letters at most"
        );
        return Err(Failure::bad_config("topic", fault));
    }
    Ok(topic)
}

/// FNV-1a, with its high bits folded in. A restart sends each key where it went before, so this must never change.
fn hash(table: TableId, key: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = table.to_le_bytes().iter().chain(key).fold(0xcbf2_9ce4_8422_2325, step);
    hash ^ hash >> 32
}

impl Workers {
    pub fn open(template: &str, setup: &SinkSetup) -> Result<Self> {
        if setup.partitions().is_some() {
            return Err(Failure::bad_config(
                "for-workers",
                "is not for a worker, since a topic can have only one reader",
            ));
        }
        let last = setup.state().and_then(|state| state.try_into().ok()).map_or(0, u64::from_be_bytes);
        // The clock keeps stamps rising after the sink is renamed, or an older state file is put back by hand.
        let session = (UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64).max(last + 1);
        let topic = topic(template, &setup.pipeline())?;
        let workers = Self {
            tables_topic: format!("{topic}.tables"),
            topic,
            name: setup.name(),
            epoch: setup.id_prefix(),
            session,
            sequence: 0,
            partitions: 0,
            announced: HashSet::new(),
            must_wait: false,
        };
        setup.set_state(&workers.state());
        Ok(workers)
    }

    pub fn state(&self) -> Vec<u8> {
        self.session.to_be_bytes().into()
    }

    pub fn write(&mut self, batch: Batch, producer: &Producer, queue: &mut Queue) -> Result<()> {
        let batch = Rc::new(batch);
        if self.partitions == 0 {
            producer.partitions(&self.tables_topic).map_err(failure)?;
            self.partitions = producer.partitions(&self.topic).map_err(failure)?.max(1);
            // This frees the workers that wait at a barrier which the last session left unfinished.
            self.begin(Origin::new(&batch, 0), queue);
            self.end(Origin::new(&batch, 0), queue);
        }
        let mut open = None;
        for Message { origin, op, table, key, value, headers, .. } in batch.messages("for-workers", true) {
            let (origin, part) = (Origin::new(&batch, origin), headers.first().map(|(_, part)| part.as_str()));
            if part == Some("shape") {
                let message = self.message(0, key, value);
                self.push(kafka::Message { topic: self.tables_topic.clone(), ..message }, origin, queue);
                self.must_wait = true;
                continue;
            }
            // A table that is announced again has another shape.
            let is_barrier = op == Op::Schema && !self.announced.insert(table) || part == Some("barrier");
            if is_barrier && open.replace(origin.clone()).is_none() {
                self.begin(origin.clone(), queue);
            } else if let Some(last) = open.take_if(|_| !is_barrier) {
                self.end(last, queue);
            }
            let partition = match is_barrier || op == Op::Schema {
                true => 0,
                false => hash(table, key.as_deref().unwrap_or_default()) % u64::from(self.partitions),
            };
            let message = self.message(partition as u32, key, value);
            self.push(message, origin, queue);
        }
        open.into_iter().for_each(|last| self.end(last, queue));
        Ok(())
    }

    fn begin(&mut self, origin: Origin, queue: &mut Queue) {
        let message = self.marker("begin");
        self.must_wait = true;
        self.push(message, origin.needed(), queue);
    }

    fn end(&mut self, origin: Origin, queue: &mut Queue) {
        let message = self.marker("end");
        for partition in (0..self.partitions).map(Some) {
            self.push(kafka::Message { partition, ..message.clone() }, origin.clone().needed(), queue);
        }
        self.must_wait = true;
    }

    fn marker(&mut self, side: &str) -> kafka::Message {
        let mut message = self.message(0, None, self.name.clone().into());
        message.headers.push((BARRIER.into(), format!("{side} {}", self.partitions)));
        message
    }

    fn message(&mut self, partition: u32, key: Option<Vec<u8>>, value: Vec<u8>) -> kafka::Message {
        self.sequence += 1;
        let headers = vec![(STAMP.into(), format!("{}{:011x}-{:012x}", self.epoch, self.session, self.sequence))];
        kafka::Message { topic: self.topic.clone(), partition: Some(partition), key, value: Some(value), headers }
    }

    fn push(&mut self, message: kafka::Message, mut origin: Origin, queue: &mut Queue) {
        origin.waits = std::mem::take(&mut self.must_wait);
        queue.push(message, origin);
    }
}
