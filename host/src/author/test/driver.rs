//! What is done alike with transforms and sinks: a whole run, the search for a row at fault, and timing.

use std::time::Duration;

use super::feed::Feed;
use super::output::{Narrator, event_line};
use super::sink::{SinkDriver, Then};
use super::transform::TransformDriver;
use super::trial::{Bench, Mishap, Trial};
use super::world::Act;
use crate::change::Batch;
use crate::config::Role;
use crate::error::Result;

/// The sizes of the batches that are timed, until one takes long enough to tell.
const ROUNDS: [usize; 5] = [1, 8, 64, 512, 4096];
const LONG_ENOUGH: Duration = Duration::from_millis(40);
const FEW_EVENTS: usize = 100;

enum Driver<'a> {
    Transform(Box<TransformDriver<'a>>),
    Sink(Box<SinkDriver<'a>>),
}

impl<'a> Driver<'a> {
    async fn open(trial: &'a Trial, feed: &Feed) -> Result<Self, Mishap> {
        if trial.config.role == Role::Transform {
            return Ok(Self::Transform(TransformDriver::open(trial, feed).await?.into()));
        }
        let mut sink = SinkDriver::new(trial, feed);
        sink.deliver(feed, 0, Then::Nothing).await.map(|()| Self::Sink(sink.into()))
    }

    async fn deliver(&mut self, feed: &Feed, end: usize) -> Result<(), Mishap> {
        match self {
            Self::Transform(transform) => transform.deliver(feed, end).await,
            Self::Sink(sink) => sink.deliver(feed, end, Then::Commit).await,
        }
    }
}

/// Afterwards the trial's `spent` is what the events took.
pub async fn run(trial: &Trial, feed: &Feed) -> Result<(), Mishap> {
    let mut driver = Driver::open(trial, feed).await?;
    trial.spent.take();
    driver.deliver(feed, feed.count()).await?;
    match &mut driver {
        Driver::Transform(_) => Ok(()),
        Driver::Sink(sink) => sink.close().await,
    }
}

/// Tells of a run that broke off. Where an event may be the cause, a new run takes them one by one to find it.
pub async fn explain(bench: &Bench, feed: &Feed, trial: &Trial, mishap: &Mishap) -> Result<String> {
    let narrator = Narrator::new(bench);
    let was_refused = |act: &Act| matches!(act, Act::Requested(exchange) if !exchange.status.is_success());
    let is_the_servers = trial.world.journal().acts.iter().any(was_refused);
    if matches!(mishap, Mishap::Trap(_)) || matches!(mishap, Mishap::Stop(_)) && !is_the_servers {
        // Each step flushes a sink, so a long file is first gone through in strides.
        let (count, stride) = (feed.count(), feed.count().isqrt());
        let start = match count > FEW_EVENTS {
            true => first_at_fault(&bench.side_trial()?, feed, 0, stride).await.map(|(start, ..)| start),
            false => Some(0),
        };
        let again = bench.side_trial()?;
        if let Some(start) = start
            && let Some((index, acts, mishap)) = first_at_fault(&again, feed, start, 1).await
        {
            let batch = &feed.range(index..index + 1)[0];
            // A pipeline's ways to get past a change are of no use here.
            let story = narrator.last_words(&again, acts, &mishap).replace(&batch.way_past(&batch.events[0]), "");
            return Ok(format!("{}\nThe event: {}", story.trim_end(), event_line(batch)));
        }
    }
    Ok(narrator.last_words(trial, 0, mishap))
}

/// Goes on from `start` by so many events at a time. Gives the first index of the step that fails, the number of acts
/// before it, and what came of it.
async fn first_at_fault(trial: &Trial, feed: &Feed, start: usize, stride: usize) -> Option<(usize, usize, Mishap)> {
    let mut driver = Driver::open(trial, feed).await.ok()?;
    if start > 0 {
        driver.deliver(feed, start).await.ok()?;
    }
    // A sink that can't flush an announcement alone would fail there, and not for the same cause.
    let is_announcement = |batch: &Batch| batch.is_schema() && batch.reshape.is_none();
    for index in (start..feed.count()).step_by(stride) {
        let (acts, end) = (trial.world.journal().acts.len(), feed.count().min(index + stride));
        let outcome = match &mut driver {
            Driver::Sink(sink) if feed.range(index..end).iter().all(|batch| is_announcement(batch)) => {
                sink.deliver(feed, end, Then::Nothing).await
            }
            _ => driver.deliver(feed, end).await,
        };
        match outcome {
            Ok(()) => {}
            Err(mishap @ (Mishap::Trap(_) | Mishap::Stop(_))) => return Some((index, acts, mishap)),
            Err(_) => return None,
        }
    }
    None
}

/// The time that a batch takes, and its rows. A test's few rows would show only what a first call costs, so they are
/// repeated. `None` if the plugin does not take them again.
pub async fn time(bench: &Bench, feed: &Feed, main: &Trial) -> Option<(Duration, usize)> {
    let fullest = feed.batches().max_by_key(|batch| batch.rows())?;
    let sample = {
        let rejected = &main.world.journal().rejected;
        fullest.filtered(|event| event.op.has_row() && !rejected.contains_key(&fullest.id(event)))
    };
    let (trial, mut feed) = (bench.side_trial().ok().filter(|_| !sample.events.is_empty())?, feed.emptied());
    trial.world.journal().is_kept = false;
    let (mut driver, mut timed) = (Driver::open(&trial, &feed).await.ok()?, None);
    for rows in ROUNDS {
        let size = feed.repeat(&sample, rows);
        trial.spent.take();
        if driver.deliver(&feed, feed.count()).await.is_err() || !trial.world.journal().rejected.is_empty() {
            break;
        }
        timed = Some((trial.spent.get(), rows));
        if rows > 1 && trial.spent.get() > LONG_ENOUGH || size > Batch::TARGET_SIZE {
            break;
        }
    }
    timed
}
