//! Swapping the plugins of a running pipeline.
//!
//! The new ones are loaded and checked beside the running session, so that a refusal disturbs nothing. That session
//! then ends with a flush, and the next one opens them, from the state that a restart would give them. If one of them
//! fails to open, nothing was committed for it, and the session after that has the old ones again, with
//! the secrets that they had: a changed secret file may be just what was refused.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::commit::Note;
use super::gate::InFlight;
use super::opening::Opened;
use super::{Answer, Cast, Live, Pipeline};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Extent, Store};

const UNCHANGED: &str = "Nothing was reloaded, and the plugins that were running go on";
const UNFLUSHED: &str = "a sink could not flush before the swap, so what it had not acknowledged is sent again";

/// Plugins that wait for the next session.
pub(super) struct Offer {
    cast: Cast,
    verdict: oneshot::Sender<Result<()>>,
}

/// Takes up what the config's file says now, and returns once the new plugins are open.
pub async fn reload(live: &Live, store: &Store) -> Result<Answer> {
    let attempt = async {
        let (cast, mut warnings) = audition(live, store).await?;
        let names: Vec<String> = cast.stages.config.plugins().map(ToString::to_string).collect();
        let done = format!("reloaded {}: {}", cast.stages.config.file.display(), names.join(", "));
        let (verdict, heard) = oneshot::channel();
        let pause = live.gate.interrupt(InFlight::Delivered).await;
        warnings.extend(live.stages().sinks.iter().any(|sink| sink.has_unflushed()).then(|| UNFLUSHED.into()));
        *live.offer() = Some(Offer { cast, verdict });
        drop(pause);
        heard.await.map_err(|_| Error::failure("the pipeline has stopped"))??;
        Ok(Answer { done, warnings })
    };
    attempt.await.map_err(|error: Error| Error { message: format!("{error}\n{UNCHANGED}"), ..error })
}

/// Makes the checks of a start.
async fn audition(live: &Live, store: &Store) -> Result<(Cast, Vec<String>)> {
    let running = live.stages();
    let config = Config::load(&running.config.file)?;
    if let Some(key) = config.needs_restart_after(&running.config) {
        return Err(Error::setup(format!("`{key}` has changed in {}, which takes a restart", config.file.display())));
    }
    let mut next = Pipeline::load_for(Arc::new(Live::after(config, Some(&running)))).await?;
    let (saved, mut survey) = next.inspect_beside_run(|| async { store.load(Extent::Whole) }).await?;
    next.source.close().await;
    Error::all(survey.faults)?;
    let names = next.config.sinks.iter().map(|sink| &sink.name);
    survey.warnings.extend(names.filter_map(|name| super::review::unfilled_sink(name, &saved)));
    next.cast.inspected = saved.pipeline.map(|record| record.epoch);
    Ok((next.cast, survey.warnings))
}

impl Pipeline {
    /// Opens the plugins that are on offer, or else the present ones.
    pub(super) async fn open_newest(
        &mut self,
        store: &Arc<Store>,
        notes: &mpsc::UnboundedSender<Note>,
        stop: &CancellationToken,
    ) -> Result<Option<Opened>> {
        let offer = self.live.offer().take();
        let Some(Offer { cast, verdict }) = offer else {
            let opened = self.open(store, notes, stop).await;
            if !matches!(opened, Ok(None)) {
                self.hold_settings(false);
            }
            return opened;
        };
        cast.stages.forget_failures();
        let earlier = self.recast(cast);
        match self.open(store, notes, stop).await {
            Ok(Some(opened)) => {
                self.live.show(self.cast.stages.clone());
                verdict.send(Ok(())).ok();
                return Ok(Some(opened));
            }
            Ok(None) => {
                let cast = self.recast(earlier);
                *self.live.offer() = Some(Offer { cast, verdict });
            }
            Err(error) => {
                self.recast(earlier).stages.forget_failures();
                self.hold_settings(true);
                verdict.send(Err(Error { kind: ErrorKind::Setup, ..error })).ok();
            }
        }
        Ok(None)
    }

    fn hold_settings(&self, is_held: bool) {
        self.plugins().for_each(|plugin| plugin.code.hold_settings(is_held));
    }

    fn recast(&mut self, cast: Cast) -> Cast {
        self.config = cast.stages.config.clone();
        std::mem::replace(&mut self.cast, cast)
    }
}
