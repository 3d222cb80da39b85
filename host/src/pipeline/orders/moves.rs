//! Moving a pipeline on purpose: a new checkpoint, a higher epoch, no watermarks, and a line in the history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Answer, Operator};
use crate::change::Target;
use crate::checkpoint::{Edit, MoveRecord, PipelineRecord, Saved, SinkRecord, Watermark};
use crate::clock::text_now;
use crate::config::{Config, Start};
use crate::error::{Error, Result};
use crate::pipeline::commit::commit;
use crate::pipeline::start::{self, epoch_after, first_record};
use crate::source::{Jump, Landing, repeated_changes};
use crate::store::{Extent, Store};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Move {
    Set(Target),
    /// `None` for the end of the log.
    SkipTo(Option<Target>),
    Reset {
        to: Start,
        keep_rows: bool,
    },
    /// The config's `start`, for a raised `reset-version`.
    Version,
}

enum Way<'a> {
    Jump(Jump<'a>),
    Afresh(Start),
}

impl Operator<'_> {
    fn way<'a>(&self, order: &'a Move, saved: &Saved) -> Result<Way<'a>> {
        let (target, may_go_back) = match order {
            Move::Set(target) => (Some(target), true),
            Move::SkipTo(target) => (target.as_ref(), false),
            Move::Reset { to, .. } => return Ok(Way::Afresh(to.clone())),
            Move::Version => return Ok(Way::Afresh(self.config.source.start.value.clone())),
        };
        match &saved.checkpoint {
            _ if saved.is_finished() => Err(finished()),
            Some(_) => Ok(Way::Jump(Jump { target, may_go_back })),
            None => Ok(Way::Afresh(target.cloned().map_or(Start::Latest, Start::At))),
        }
    }

    pub(super) async fn check_move(&mut self, order: &Move, saved: &Saved) -> Result<()> {
        match self.way(order, saved)? {
            Way::Jump(jump) => self.source.check_jump(saved, jump).await,
            Way::Afresh(start) => Error::all(self.source.survey(&saved.unplaced(), &start).await?.faults),
        }
    }

    pub(super) async fn make_move(&mut self, order: &Move, store: &Arc<Store>) -> Result<Answer> {
        let (saved, mut answer) = (store.load(Extent::WithEarlier)?, Answer::default());
        let replace = !matches!(order, Move::Reset { keep_rows: true, .. });
        let landing = match self.way(order, &saved)? {
            Way::Jump(jump) => self.source.jump(&saved, jump).await?,
            Way::Afresh(start) => {
                self.check_move(order, &saved).await?;
                if saved.checkpoint.is_none() {
                    let (config, never) = (self.config, CancellationToken::new());
                    let complete = |landing| record(config, order, &saved, landing, &mut answer);
                    start::establish((&mut *self.source, store), (&start, replace), &never, complete).await?;
                    return Ok(answer);
                }
                self.source.establish(&saved, &start, replace).await?
            }
        };
        commit(store, record(self.config, order, &saved, landing, &mut answer)).await?;
        Ok(answer)
    }
}

pub(super) fn finished() -> Error {
    Error::setup(
        "this pipeline's `start = \"snapshot\"` has finished, and it no longer follows the log; to take another \
         snapshot, run `tailrace offsets reset --to initial`",
    )
}

/// Adds what every move changes to what the source has worked out.
fn record(config: &Config, order: &Move, saved: &Saved, landing: Landing, answer: &mut Answer) -> Vec<Edit> {
    let (Landing { checkpoint, mut edits, mut warnings }, first) = (landing, first_record(&config.source));
    let old = saved.pipeline.clone().unwrap_or_else(|| first.clone());
    let (epoch, session) = (epoch_after(old.epoch), old.session);
    let applied = if matches!(order, Move::Version) { first } else { old };
    edits.push(Edit::Pipeline(PipelineRecord { epoch, session, finished: false, ..applied }));
    for (name, sink) in &saved.sinks {
        let watermark = Watermark { epoch, ..Watermark::default() };
        edits.push(Edit::Sink(name.clone(), Some(SinkRecord { watermark, flushed: None, ..sink.clone() })));
    }

    let start = if let Move::Reset { to, .. } = order { to } else { &config.source.start.value };
    let may_repeat = matches!(order, Move::Set(_) | Move::SkipTo(Some(_)))
        || !matches!(order, Move::SkipTo(_)) && start.is_in_the_past();
    if may_repeat && saved.sinks.values().any(|sink| sink.watermark.place > checkpoint.place) {
        let keyless = saved.tables.values().filter(|table| table.captured && table.shape.key.is_empty());
        warnings.extend(keyless.map(|table| repeated_changes(&table.shape)));
    }
    if !matches!(order, Move::Version) && start::is_reset_due(&config.source, saved) {
        warnings.push("`reset-version` was raised, so the next run will start anew in spite of this move".into());
    }
    let cause = match order {
        Move::Set(time @ Target::Time(_)) => format!("offsets set --time {time}"),
        Move::Set(_) => "offsets set".into(),
        Move::SkipTo(_) => "offsets skip-to".into(),
        Move::Reset { to, keep_rows: true } => format!("offsets reset --to {to} --keep-rows"),
        Move::Reset { to, .. } => format!("offsets reset --to {to}"),
        Move::Version => format!("reset-version {}", config.source.reset_version),
    };
    let (from, to) = (saved.checkpoint.as_ref().map(|old| old.position.clone()), checkpoint.position.clone());
    let origin = from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
    *answer = Answer { done: format!("moved{origin} to {to}"), warnings };
    let moved = MoveRecord { time: text_now(), from, to, cause };
    edits.extend([Edit::Checkpoint(checkpoint), Edit::Move(saved.moves.len() as u64 + 1, moved)]);
    edits
}
