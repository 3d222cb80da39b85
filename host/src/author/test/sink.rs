//! Takes events to a sink, and keeps what a pipeline's state file would.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use rustc_hash::FxHashMap;

use super::feed::Feed;
use super::trial::{MOST_RETRIES, Mishap, Trial, admit};
use crate::change::{Batch, Shape, TableId};
use crate::checkpoint::{SinkRecord, Watermark};
use crate::pipeline::Intake;
use crate::plugin::{Flushed, Sink, SinkStart};

/// What follows the writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Nothing,
    Flush,
    /// A flush, and the commit of its state.
    Commit,
}

pub struct SinkDriver<'a> {
    trial: &'a Trial,
    /// It is opened whenever it is needed.
    session: Option<Session>,
    record: SinkRecord,
    /// How many events the record covers.
    committed: usize,
    /// Past the last change that any instance was given.
    furthest: Watermark,
}

struct Session {
    instance: Box<dyn Sink>,
    intake: Intake,
    learnt: FxHashMap<TableId, Arc<Shape>>,
    /// How many events it has been given or spared, and the watermark past them.
    given: usize,
    watermark: Watermark,
}

impl<'a> SinkDriver<'a> {
    pub fn new(trial: &'a Trial, feed: &Feed) -> Self {
        let watermark = Watermark { epoch: feed.epoch, ..Watermark::default() };
        let record = SinkRecord { watermark: watermark.clone(), ..SinkRecord::default() };
        Self { trial, session: None, record, committed: 0, furthest: watermark }
    }

    /// Writes the events before `end` that it lacks. If it loses its buffer, it is opened and given them again.
    pub async fn deliver(&mut self, feed: &Feed, end: usize, then: Then) -> Result<(), Mishap> {
        let mut losses = 0;
        loop {
            match self.attempt(feed, end, then).await {
                Err(Mishap::Lost(_)) if losses < MOST_RETRIES => losses += 1,
                Err(Mishap::Lost(message)) => {
                    return Err(Mishap::Misconduct(format!(
                        "{message}; it has lost its buffer {losses} times in a row"
                    )));
                }
                outcome => return outcome,
            }
            self.kill();
        }
    }

    async fn attempt(&mut self, feed: &Feed, end: usize, then: Then) -> Result<(), Mishap> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.open().await?,
        };
        let batches = feed.range(std::mem::replace(&mut session.given, end)..end);
        for batch in admit(&mut session.intake, batches, &session.watermark) {
            let past = batch.events.iter().rev().find_map(|event| Watermark::after(&batch, event)).unwrap_or_default();
            self.furthest = self.furthest.clone().max(past.clone());
            session.write(self.trial, &batch).await?;
            session.watermark = past.max(session.watermark);
        }
        if then != Then::Nothing {
            let Session { instance, watermark, .. } = &mut session;
            let flush = async || {
                let Flushed { state, syncing } = instance.flush(watermark).await?;
                OptionFuture::from(syncing).await.transpose().map(|_| state)
            };
            let state = Some(self.trial.call(flush).await?);
            if then == Then::Commit {
                let (flushed, watermark) = (Some(watermark.clone()), watermark.clone());
                (self.record, self.committed) =
                    (SinkRecord { state, watermark, flushed, ..SinkRecord::default() }, end);
            }
        }
        self.session = Some(session);
        Ok(())
    }

    async fn open(&mut self) -> Result<Session, Mishap> {
        let (trial, record) = (self.trial, &mut self.record);
        let epoch = record.watermark.epoch;
        let start =
            || SinkStart { state: record.state.clone(), epoch, letterbox: Some(trial.world.clone()), partitions: None };
        let (instance, opening) = trial.call(async || trial.code.open_sink(start()).await).await?;
        let held = opening.watermark.clone().filter(|held| held.epoch == epoch).unwrap_or_default();
        let fault = if opening.watermark.is_some() && opening.watermark < record.flushed {
            "it resumes from a watermark older than that of its last flush, which says that its destination lost data"
        } else if held > self.furthest {
            "it resumes from a watermark past all that it was given, so it would miss changes"
        } else {
            record.state = opening.state.or(record.state.take());
            let (intake, watermark) = (Intake::new(&trial.config), held.max(record.watermark.clone()));
            return Ok(Session { instance, intake, learnt: FxHashMap::default(), given: self.committed, watermark });
        };
        Err(Mishap::Misconduct(fault.into()))
    }

    pub fn kill(&mut self) {
        self.session = None;
        self.trial.world.journal().end_lines();
    }

    pub async fn close(&mut self) -> Result<(), Mishap> {
        if let Some(Session { instance, .. }) = &mut self.session {
            self.trial.call(async || instance.close().await).await?;
        }
        self.kill();
        Ok(())
    }
}

impl Session {
    async fn write(&mut self, trial: &Trial, batch: &Arc<Batch>) -> Result<(), Mishap> {
        let Self { instance, learnt, watermark, .. } = self;
        for shape in batch.reshape.iter().map(|reshape| &reshape.previous).chain(&batch.shapes) {
            if learnt.insert(shape.id, shape.clone()).as_ref() != Some(shape) {
                trial.call(async || instance.learn(shape).await).await?;
            }
        }
        trial.call(async || instance.write(batch, watermark).await).await
    }
}
