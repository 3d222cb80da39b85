//! Which `start` holds for a state, and giving a state its place in the log.

use std::sync::Arc;
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::commit::commit;
use crate::checkpoint::{Edit, PipelineRecord, Saved};
use crate::config::{SourceConfig, Start};
use crate::error::{Error, Result};
use crate::source::{Landing, Source};
use crate::store::Store;

/// Whether the config asks for a reset that the state has not had.
pub fn is_reset_due(config: &SourceConfig, saved: &Saved) -> bool {
    saved.pipeline.as_ref().is_some_and(|record| record.reset_version < config.reset_version)
}

/// A `start` that was changed without raising `reset-version`. That of a lower version is a rollback's, and is ignored.
pub fn changed_start(config: &SourceConfig, saved: &Saved) -> Option<Error> {
    // A worker's `start` is for the partitions of which its group has no offset, whatever its own state is.
    let PipelineRecord { start, reset_version, .. } = saved.pipeline.as_ref().filter(|_| !config.is_worker())?;
    (*reset_version == config.reset_version && *start != config.start.value.to_string()).then(|| {
        config.start.at.fault(format!(
            "`start` applies to an empty state only, and this one began with `{start}`. Put that back; to apply the \
             new `start`, set `reset-version = {}`",
            reset_version + 1
        ))
    })
}

pub fn is_snapshot_only(saved: &Saved) -> bool {
    saved.pipeline.as_ref().is_some_and(|record| record.start == Start::Snapshot.to_string())
}

pub fn first_record(config: &SourceConfig) -> PipelineRecord {
    let (start, reset_version) = (config.start.value.to_string(), config.reset_version);
    PipelineRecord { name: None, start, reset_version, epoch: epoch_after(0), session: 0, finished: false }
}

/// The clock keeps epochs rising also after a lost or restored state.
pub fn epoch_after(last: u64) -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64).max(last + 1)
}

/// Gives an empty state its place in the log, and commits the edits that `complete` makes of that; or else undoes what
/// it began. Returns those edits, or `None` if it was stopped.
pub async fn establish(
    (source, store): (&mut dyn Source, &Arc<Store>),
    (start, replace): (&Start, bool),
    stop: &CancellationToken,
    complete: impl FnOnce(Landing) -> Vec<Edit>,
) -> Result<Option<Vec<Edit>>> {
    let mut saved = Saved::default();
    commit(store, vec![source.intent()]).await?;
    saved.apply(source.intent());
    let attempt = async {
        let Some(landing) = stop.run_until_cancelled(source.establish(&saved, start, replace)).await.transpose()?
        else {
            return Ok(None);
        };
        let edits = complete(landing);
        commit(store, edits.clone()).await.map(|()| Some(edits))
    };
    let outcome = attempt.await;
    if !matches!(outcome, Ok(Some(_)))
        && let Err(error) = source.teardown(&saved).await
    {
        tracing::warn!("{error}; if this pipeline will not run again, clean up with `tailrace teardown`");
    }
    outcome
}
