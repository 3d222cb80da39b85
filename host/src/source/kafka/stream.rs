//! One session's reading: takes messages from each partition that is not at a barrier, and sends them on in parcels.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::Record;
use super::cluster::Cluster;
use super::feed::Feed;
use super::gather::Gather;
use super::lane::Lane;
use super::unreadable;
use crate::change::{Position, Relay, Shape, Stamp};
use crate::error::Result;
use crate::format::workers::{Digest, Envelope};
use crate::mutex::lock;
use crate::source::{Outlet, SetAside};

/// How many messages a partition gives before the next one has its turn.
const TURN: usize = 256;
const IDLE: Duration = Duration::from_secs(1);
/// The time between two looks at the group's offsets grows from the first of these to the second.
const LOOKS: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(250));
const LONG_WAIT: Duration = Duration::from_secs(60);
const UNKNOWN_SHAPE: &str = "the topic of tables lacks its shape; that topic must have `cleanup.policy=compact`";

/// Why a stream has ended.
pub enum End {
    CaughtUp,
    /// The reader's ids have another epoch from here on, and the plugins must be told that.
    Epoch(u64),
}

/// Why a message was not passed.
enum Hitch {
    Unreadable(&'static str),
    End(Result<End>),
}

impl From<&'static str> for Hitch {
    fn from(reason: &'static str) -> Self {
        Self::Unreadable(reason)
    }
}

pub struct Stream {
    pub topic: Arc<str>,
    pub epoch: u64,
    pub cluster: Arc<Cluster>,
    pub feed: Feed,
    pub lanes: Vec<Lane>,
    pub outlet: Outlet,
    pub set_aside: Option<SetAside>,
    pub pending: Pending,
}

/// What the next parcel has.
#[derive(Default)]
pub struct Pending {
    events: Gather,
    has_moved: bool,
    /// Another partition waits for its commit.
    is_urgent: bool,
}

impl Stream {
    /// With `ends`, it returns once each partition has come to its own.
    pub async fn run(&mut self, ends: Option<&[i64]>) -> Result<End> {
        let (mut next_look, mut warned) = (Instant::now(), Instant::now());
        loop {
            let mut has_read = false;
            for nth in 0..self.lanes.len() {
                match self.take_turn(nth).await {
                    Ok(count) => has_read |= count > 0,
                    Err(end) => {
                        self.send().await;
                        return end;
                    }
                }
            }
            if !has_read || self.pending.is_urgent {
                self.send().await;
            }
            let waiting = self.lanes.iter().filter_map(|lane| Some(lane.barrier.as_ref()?.since)).max();
            if let Some(since) = waiting.filter(|_| next_look <= Instant::now()) {
                has_read |= self.try_barriers(&mut warned).await?;
                next_look = Instant::now() + (since.elapsed() / 4).clamp(LOOKS.0, LOOKS.1);
            }
            let is_at_end = |lane: &Lane, ends: &[i64]| {
                ends.get(lane.bookmark.partition as usize).is_none_or(|&end| lane.bookmark.offset >= end)
            };
            if ends.is_some_and(|ends| self.lanes.iter().all(|lane| is_at_end(lane, ends))) {
                return Ok(End::CaughtUp);
            }
            match has_read {
                true => tokio::task::yield_now().await,
                false => self.feed.wait(waiting.map_or(IDLE, |_| next_look.duration_since(Instant::now()))).await?,
            }
        }
    }

    /// Sends what is left, and gives the sequence number of its mark, which the sinks flush for.
    pub async fn finish(&mut self) -> u64 {
        let sequence = self.outlet.next_sequence();
        (self.pending.has_moved, self.pending.is_urgent) = (true, true);
        self.send().await;
        sequence
    }

    /// Gives the number of messages that it took.
    async fn take_turn(&mut self, nth: usize) -> Result<usize, Result<End>> {
        for count in 0..TURN {
            let lane = &self.lanes[nth];
            let next = if lane.barrier.is_some() { Ok(None) } else { self.feed.next(nth, &lane.bookmark) };
            let Some(record) = next.map_err(Err)? else { return Ok(count) };
            match self.take(nth, &record).await {
                Ok(()) => {}
                Err(Hitch::End(end)) => return Err(end),
                Err(Hitch::Unreadable(reason)) => {
                    let place = (&self.topic, self.lanes[nth].bookmark.partition);
                    unreadable::settle(place, &record, reason, self.set_aside.clone()).await.map_err(Err)?;
                    self.lanes[nth].pass(record.offset, None);
                }
            }
            self.pending.has_moved = true;
            if self.pending.events.is_full() {
                self.send().await;
            }
        }
        Ok(TURN)
    }

    async fn take(&mut self, nth: usize, record: &Record) -> Result<(), Hitch> {
        let (lane, stamp) = (&mut self.lanes[nth], record.stamp?);
        let marker = record.barrier.as_deref().map(|header| (header, &record.value[..]));
        if !lane.is_new(stamp, marker.map(|(_, sink)| sink))? {
            lane.pass(record.offset, None);
            return Ok(());
        }
        if let Some(marker) = marker {
            self.pending.is_urgent = true;
            return Ok(lane.meet(record.offset, stamp, marker)?);
        }
        let event = Envelope::open(&record.value)?;
        if !lane.has_had(stamp, &event) {
            self.gather(nth, stamp, &event).await?;
            self.lanes[nth].note(stamp, &event);
        }
        self.lanes[nth].pass(record.offset, Some(stamp));
        Ok(())
    }

    async fn gather(&mut self, nth: usize, stamp: Stamp, event: &Envelope<'_>) -> Result<(), Hitch> {
        if stamp.epoch != self.epoch {
            return Err(Hitch::End(Ok(End::Epoch(stamp.epoch))));
        }
        let shape = shape_of(&self.cluster, event.shape).await?;
        let previous = match event.previous {
            Some(digest) => Some(shape_of(&self.cluster, digest).await?),
            None => None,
        };
        if !self.pending.events.has_room_for(event, &shape) {
            self.send().await;
        }
        let relay = Relay { partition: self.lanes[nth].name.clone(), stamp };
        Ok(self.pending.events.add(event, (&shape, previous), relay)?)
    }

    async fn send(&mut self) {
        if std::mem::take(&mut self.pending.has_moved) {
            let offsets = self.lanes.iter().map(|lane| lane.bookmark.clone()).collect();
            let position = Position::Kafka { topic: self.topic.clone(), offsets };
            self.outlet.relay(self.pending.events.take(), position, std::mem::take(&mut self.pending.is_urgent)).await;
        }
    }

    /// Returns whether one was passed.
    async fn try_barriers(&mut self, warned: &mut Instant) -> Result<bool> {
        let awaited = Vec::from_iter(0..self.lanes.iter().map(Lane::awaited).max().unwrap_or(0));
        let group = self.cluster.ask(move |cluster| cluster.committed(&awaited)).await?;
        let mut has_passed = false;
        for lane in &mut self.lanes {
            let Some(waited) = lane.barrier.as_ref().map(|barrier| barrier.since.elapsed()) else { continue };
            let behind = lane.try_barrier(&group);
            has_passed |= behind.is_empty();
            if !behind.is_empty() && waited.min(warned.elapsed()) > LONG_WAIT {
                *warned = Instant::now();
                let (name, seconds) = (&lane.name, waited.as_secs());
                tracing::warn!(
                    "{name} has waited {seconds} s at a barrier, for the workers of the partitions {behind:?}. If \
                     those have no messages left, the reader's first change after a start or a `reload` frees it"
                );
            }
        }
        self.pending.has_moved |= has_passed;
        Ok(has_passed)
    }
}

/// The reader stores a shape before any message that names it.
async fn shape_of(cluster: &Arc<Cluster>, digest: Digest) -> Result<Arc<Shape>, Hitch> {
    let known = || lock(&cluster.catalog).shape(digest);
    if let Some(shape) = known() {
        return Ok(shape);
    }
    cluster.ask(Cluster::read_tables).await.map_err(|error| Hitch::End(Err(error)))?;
    known().ok_or(Hitch::Unreadable(UNKNOWN_SHAPE))
}
