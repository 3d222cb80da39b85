//! A reader, its topic, and workers for it.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::Value;

use crate::kafka::cluster::Cluster;
use crate::support::{Pipeline, Run, Server};

pub const TOPIC: &str = "shop";
pub const GROUP: &str = "crew";
/// The mock takes about this long for each change of a group.
pub const BRISK: &str = "session-timeout=5s";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Relay {
    observer: BaseConsumer,
    pub cluster: Cluster,
    pub reader: Pipeline,
    partitions: i32,
}

impl Relay {
    pub fn new(db: &Server, partitions: i32) -> Self {
        let cluster = Cluster::start(1);
        cluster.gather_groups_for(Duration::from_millis(10));
        cluster.create(TOPIC, partitions);
        cluster.create(&format!("{TOPIC}.tables"), 1);
        let mut config = ClientConfig::new();
        let observer = config.set("bootstrap.servers", cluster.brokers()).set("group.id", GROUP).create().unwrap();
        let mut relay = Self { observer, cluster, reader: Pipeline::new(db), partitions };
        relay.reader_also_has("");
        relay
    }

    /// Gives the reader's sink further keys, or the reader further sinks.
    pub fn reader_also_has(&mut self, rest: &str) {
        let config = format!("config.brokers = '{}'\nconfig.topic = '{TOPIC}'", self.cluster.brokers());
        self.reader.sinks(&format!("[[sink]]\nplugin = 'kafka'\n{config}\nconfig.for-workers = true\n{rest}"));
    }

    /// With the usual file sink.
    pub fn worker(&self, db: &Server) -> Pipeline {
        let mut worker = Pipeline::new(db);
        worker.name(GROUP).url(&format!("kafka://{}/{TOPIC}?{BRISK}", self.cluster.brokers()));
        worker
    }

    pub fn worker_with(&self, db: &Server, sinks: &str) -> Pipeline {
        let mut worker = self.worker(db);
        worker.sinks(sinks);
        worker
    }

    /// As the group's first members, for which it waits a moment, since that is quicker than another change.
    pub fn start_together(&self, workers: &[Pipeline]) -> Vec<Run> {
        self.cluster.gather_groups_for(Duration::from_secs(3));
        workers.iter().map(Pipeline::start).collect()
    }

    /// Each partition's offset in the group, and what is stored beside it.
    pub fn committed(&self) -> Vec<(i64, Value)> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(TOPIC, 0, self.partitions - 1);
        let list = self.observer.committed_offsets(list, PATIENCE).unwrap();
        let read = |partition| {
            let element = list.find_partition(TOPIC, partition).unwrap();
            let offset = if let Offset::Offset(offset) = element.offset() { offset } else { 0 };
            (offset, serde_json::from_str(element.metadata()).unwrap_or_default())
        };
        (0..self.partitions).map(read).collect()
    }

    pub fn offsets(&self) -> Vec<i64> {
        self.committed().into_iter().map(|(offset, _)| offset).collect()
    }

    pub fn ends(&self) -> Vec<i64> {
        (0..self.partitions).map(|at| self.observer.fetch_watermarks(TOPIC, at, PATIENCE).unwrap().1).collect()
    }

    /// Waits until the group has committed all that the topic has now. `run` is any of its workers.
    #[track_caller]
    pub fn drain(&self, run: &mut Run) {
        let ends = self.ends();
        run.wait_until("the group has caught up", |_| self.offsets().iter().zip(&ends).all(|(at, end)| at >= end));
    }
}

/// The partitions that a worker last said it has.
pub fn partitions_of(run: &Run) -> Vec<usize> {
    let log = run.stderr();
    let names = log.rsplit_once("this worker has ").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    names.split(", ").filter_map(|name| name.rsplit_once('-')?.1.parse().ok()).collect()
}

/// Waits until these workers have each of so many partitions once between them.
#[track_caller]
pub fn await_sharing(runs: &mut [Run], partitions: usize) {
    let (first, others) = runs.split_first_mut().unwrap();
    first.wait_until("the workers share the partitions", |first| {
        let shares: Vec<_> = others.iter().chain([first]).map(partitions_of).collect();
        let mut all = shares.concat();
        all.sort_unstable();
        shares.iter().all(|share| !share.is_empty()) && all.into_iter().eq(0..partitions)
    });
}
