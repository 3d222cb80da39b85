//! A worker's source: the topic that a reader fills, as one member of a consumer group.
//!
//! It relies on the reader for the order within a partition, and for a barrier around each event that concerns more
//! than one key. It guarantees that the group's offsets pass nothing that a sink has not acknowledged. The group holds
//! all of its progress, so a session starts from there and not from the state file, and lasts while the worker's
//! partitions and the reader's epoch stay the same. docs/workers.md has the whole argument.

mod address;
mod catalog;
mod client;
mod cluster;
mod feed;
mod gather;
mod keeper;
mod lane;
mod lookout;
mod member;
mod refusals;
mod stream;
mod unreadable;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use rdkafka::ClientConfig;
use serde::{Deserialize, Serialize};

use self::address::Address;
use self::cluster::Cluster;
use self::feed::Feed;
use self::keeper::Keeper;
use self::lane::Lane;
use self::member::Member;
use self::refusals::{MOVES, TABLES};
pub use self::refusals::{NO_DATABASE, ReadersJob};
use self::stream::{End, Pending, Stream};
use super::{Jump, Landing, Reading, Source, Survey, TableReader, stored_record};
use crate::change::{Position, Shape};
use crate::checkpoint::{Checkpoint, Edit, Requested, Saved, Share, Turn};
use crate::config::{Config, SourceConfig, Start};
use crate::error::{Error, Result};
use crate::format::Context;
use crate::mutex::lock;

#[derive(Serialize, Deserialize)]
struct Record {
    topic: String,
}

pub struct Kafka {
    /// It holds the tenure, which the member waits for, so it is dropped first.
    keeper: Option<Keeper>,
    member: Option<Member>,
    cluster: Option<Arc<Cluster>>,
    config: SourceConfig,
    group: String,
    address: Address,
    /// The epoch that the last session has met.
    epoch: Option<u64>,
    /// The last session's.
    turn: Option<Turn>,
    /// Where each partition ended when the run began, for `--until-caught-up`.
    ends: Option<Vec<i64>>,
    /// The last session ended only for another to follow.
    goes_on: bool,
}

impl Kafka {
    pub fn new(config: &Config) -> Result<Self> {
        if config.source.ephemeral {
            return Err(Error::setup(NO_DATABASE));
        }
        let (address, group, config) = (Address::of(&config.source)?, config.name.clone(), config.source.clone());
        Ok(Self {
            keeper: None,
            member: None,
            cluster: None,
            config,
            group,
            address,
            epoch: None,
            turn: None,
            ends: None,
            goes_on: false,
        })
    }

    /// With the password and the certificates as their files have them now.
    fn client_config(&self) -> Result<ClientConfig> {
        Address::of(&self.config)?.client_config(&self.group)
    }

    /// With the tables that the reader has described so far.
    async fn cluster(&mut self) -> Result<Arc<Cluster>> {
        // After a failure, the next try has a new client.
        let cluster = match self.cluster.take() {
            Some(cluster) => cluster,
            None => Cluster::new(&self.address, self.client_config()?)?,
        };
        cluster.ask(Cluster::read_tables).await?;
        Ok(self.cluster.insert(cluster).clone())
    }

    fn no_reader(&self) -> String {
        let (tables, Address { topic, brokers, .. }) = (self.address.tables_topic(), &self.address);
        format!(
            "the topic `{tables}` at {brokers} has no table yet. A reader fills it: a pipeline whose `kafka` sink has \
             `for-workers = true` and the topic `{topic}`"
        )
    }

    /// A worker can't check its plugins before it knows of some table.
    pub async fn wait_for_reader(&mut self) -> Result<()> {
        for tries in 0_u64.. {
            if lock(&self.cluster().await?.catalog).epoch().is_some() {
                break;
            }
            if tries % 120 == 0 {
                tracing::warn!("{}. Waiting for that", self.no_reader());
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    fn may_lack_start(&self) -> bool {
        self.config.start.value == Start::Earliest
    }

    /// `None` if the partitions turn out to be gone. Opening a sink can end another worker's writes, so the group must
    /// confirm them first.
    async fn take_seat(&mut self) -> Result<Option<Keeper>> {
        let (cluster, may_lack_start) = (self.cluster().await?, self.may_lack_start());
        let member = match self.member.take() {
            Some(member) => member,
            None => Member::join(&self.address, self.client_config()?)?,
        };
        // One that gets no answer is not kept, since the library would wait five minutes for it.
        let tenure = member.tenure().await?;
        let member = &*self.member.insert(member);
        let partitions = tenure.partitions.clone();
        let starts = cluster.ask(move |cluster| cluster.starts(&partitions, may_lack_start)).await?;
        // A wrong guess costs one more session.
        let passed = starts.iter().map(|start| start.progress.passed.epoch).max().filter(|&epoch| epoch > 0);
        let epoch = self.epoch.take().or(passed).or(lock(&cluster.catalog).epoch()).unwrap_or_default();
        let keeper = Keeper::new(tenure, &self.address, (epoch, self.turn.take()), starts);
        self.turn = Some(keeper.share.turn.clone());
        let confirmed = keeper.tenure.revoked.run_until_cancelled(keeper.insist(member)).await.transpose()?;
        Ok(confirmed.map(|()| keeper))
    }

    async fn follow(&self, member: &Member, keeper: &Keeper, cluster: Arc<Cluster>, reading: Reading) -> Result<End> {
        let (Reading { outlet, links, .. }, topic) = (reading, &self.address.topic);
        keeper.insist(member).await?;
        let feed = Feed::open(self.client_config()?, topic, &keeper.starts)?;
        links.gauges.connected.store(true, Ordering::Relaxed);
        let lookout = lookout::watch_ends(cluster.clone(), &keeper.starts, &links.gauges);
        let mut stream = Stream {
            topic: topic.as_str().into(),
            epoch: keeper.share.epoch,
            cluster,
            feed,
            lanes: keeper.starts.iter().map(|start| Lane::new(topic, start.clone())).collect(),
            outlet,
            set_aside: links.set_aside,
            pending: Pending::default(),
        };
        let work = async {
            let end = stream.run(self.ends.as_deref()).await?;
            let last = stream.finish().await;
            keeper.committed.subscribe().wait_for(|&committed| committed >= last).await.ok();
            Ok(end)
        };
        tokio::select! {
            biased;
            never = lookout => match never {},
            outcome = work => outcome,
            Err(error) = keeper.run(member, links.committed) => Err(error),
        }
    }
}

#[async_trait]
impl Source for Kafka {
    async fn context(&mut self, config: &Config) -> Result<Context> {
        let context = lock(&self.cluster().await?.catalog).context(&config.name);
        context.ok_or_else(|| Error::failure(self.no_reader()))
    }

    async fn survey(&mut self, saved: &Saved, _: &Start) -> Result<Survey> {
        let (cluster, may_lack_start) = (self.cluster().await?, self.may_lack_start());
        let Address { topic, brokers, .. } = &self.address;
        if let Some(Record { topic: other }) = stored_record::<Record>(saved)?.filter(|record| record.topic != *topic) {
            return Err(Error::setup(format!(
                "the state file is of the topic `{other}`; give this worker its own `state`"
            )));
        }
        let starts = cluster.ask(move |cluster| cluster.starts(&cluster.partitions()?, may_lack_start)).await?;
        // A shape is described just before the barrier that brings it.
        let passed = starts.iter().map(|start| start.progress.passed).min().unwrap_or_default();
        let server =
            format!("Kafka at {brokers}, the {} partitions of `{topic}`, in the group `{}`", starts.len(), self.group);
        let survey = lock(&cluster.catalog).survey(passed);
        Ok(Survey { server, ..survey })
    }

    fn intent(&self) -> Edit {
        Edit::Source(serde_json::json!(Record { topic: self.address.topic.clone() }))
    }

    async fn establish(&mut self, _: &Saved, _: &Start, _: bool) -> Result<Landing> {
        let position = Position::Kafka { topic: self.address.topic.as_str().into(), offsets: [].into() };
        Ok(Landing { checkpoint: Checkpoint::between(position, 0), edits: Vec::new(), warnings: Vec::new() })
    }

    async fn check_jump(&mut self, _: &Saved, _: Jump<'_>) -> Result<()> {
        Err(Error::setup(MOVES))
    }

    async fn jump(&mut self, _: &Saved, _: Jump<'_>) -> Result<Landing> {
        Err(Error::setup(MOVES))
    }

    async fn review(&mut self, _: &[String], _: Option<&str>) -> Result<Vec<Requested>> {
        Err(Error::setup(TABLES))
    }

    async fn table_reader(&mut self, _: &Arc<Shape>) -> Result<Box<dyn TableReader>> {
        Err(Error::setup(TABLES))
    }

    async fn head(&mut self) -> Result<u64> {
        Err(Error::setup(TABLES))
    }

    async fn share(&mut self) -> Result<Option<Arc<Share>>> {
        self.keeper = None;
        let keeper = loop {
            if let Some(keeper) = self.take_seat().await? {
                break self.keeper.insert(keeper);
            }
        };
        match keeper.share.partitions.join(", ").as_str() {
            "" => tracing::info!("the group has more workers than partitions, so this one stands by"),
            names => tracing::info!("this worker has {names}"),
        }
        Ok(Some(keeper.share.clone()))
    }

    async fn read(&mut self, reading: Reading) -> Result<()> {
        let unready = || Error::failure("the worker has no partitions yet");
        let cluster = self.cluster.clone().ok_or_else(unready)?;
        if reading.until_caught_up && self.ends.is_none() {
            let ends =
                |cluster: &Cluster| cluster.partitions()?.into_iter().map(|at| Ok(cluster.extent(at)?.end)).collect();
            self.ends = Some(cluster.ask(ends).await?);
        }
        self.keeper.as_mut().ok_or_else(unready)?.acknowledged = Some(reading.links.committed.clone());
        let (member, keeper) = self.member.as_ref().zip(self.keeper.as_ref()).ok_or_else(unready)?;
        let end = tokio::select! {
            biased;
            () = keeper.tenure.revoked.cancelled() => None,
            end = self.follow(member, keeper, cluster, reading) => Some(end?),
        };
        if keeper.tenure.is_lost.load(Ordering::Relaxed) {
            keeper.share.set_lease(None);
        }
        self.goes_on = !matches!(end, Some(End::CaughtUp));
        self.epoch = if let Some(End::Epoch(epoch)) = end { Some(epoch) } else { None };
        Ok(())
    }

    fn goes_on(&self) -> bool {
        self.goes_on
    }

    async fn close(&mut self) {
        let keeper = self.keeper.take().filter(|keeper| keeper.is_behind() && keeper.share.is_held());
        if let Some((keeper, member)) = keeper.zip(self.member.as_ref())
            && let Err(error) = keeper.commit(member).await
        {
            tracing::info!("{error}; the next owner of these partitions reads their last messages again");
        }
    }

    /// The group is the other workers' too.
    async fn teardown(&mut self, _: &Saved) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
