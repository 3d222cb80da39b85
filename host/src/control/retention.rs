//! Warns before the server removes log that the pipeline still needs.
//!
//! Each look has a connection of its own, since the danger is greatest when no session gets going, as with a sink that
//! can't be opened. It is closed at once, so that it never keeps a session from an account's last connection.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use crate::checkpoint::Saved;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::pipeline::Live;
use crate::source::{self, Retention, Source};
use crate::store::{Extent, Store};

const TICK: Duration = Duration::from_secs(2);
/// Between two looks while the pipeline keeps up. Once it falls behind they come at each tick, and then thin out.
const KEEPING_UP: Duration = Duration::from_secs(60);
const LONG_BEHIND: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(30);
const REMINDER: Duration = Duration::from_secs(600);

pub async fn watch_retention(store: &Store, live: &Live) -> Infallible {
    let Ok(mut source) = source::for_config(&live.stages().config) else { return std::future::pending().await };
    let (mut looked, mut behind_since, mut warned) = (None::<Instant>, None::<Instant>, None::<Instant>);
    let mut log_then = 0;
    loop {
        tokio::time::sleep(TICK).await;
        let is_behind = warned.is_some() || live.lag().is_none_or(|lag| lag > TICK);
        behind_since = is_behind.then(|| behind_since.unwrap_or_else(Instant::now));
        let pause = behind_since.map_or(KEEPING_UP, |since| LONG_BEHIND.min(since.elapsed() / 10));
        // A long transaction holds the log back even while the pipeline keeps up.
        let written = live.source.bytes_after(0).saturating_sub(log_then);
        let has_grown =
            live.source.retention().and_then(|last| last.bytes_left).is_some_and(|left| written > left / 10);
        if looked.is_some_and(|time| time.elapsed() < pause) && !has_grown {
            continue;
        }
        let Ok(saved @ Saved { checkpoint: Some(_), .. }) = store.load(Extent::WithoutTables) else { continue };
        match look(&mut *source, &saved).await {
            Ok(retention) => {
                report(retention.as_ref().and_then(|retention| retention.warning.as_deref()), &mut warned);
                live.source.set_retention(retention);
            }
            // The last reading stands: a warning must not go away because the server has.
            Err(error) => tracing::debug!("can't tell how much log the server keeps: {error}"),
        }
        (looked, log_then) = (Some(Instant::now()), live.source.bytes_after(0));
    }
}

/// One look, for `check`, which is the only command that can warn of a stopped pipeline.
pub async fn retention_warning(config: &Config, saved: &Saved) -> Option<String> {
    saved.checkpoint.as_ref()?;
    look(&mut *source::for_config(config).ok()?, saved).await.ok()??.warning
}

async fn look(source: &mut dyn Source, saved: &Saved) -> Result<Option<Retention>> {
    let answer = tokio::time::timeout(PATIENCE, source.retention(saved)).await;
    source.close().await;
    answer.map_err(|_| Error::transient("it does not answer"))?
}

fn report(warning: Option<&str>, warned: &mut Option<Instant>) {
    match warning {
        Some(warning) if warned.is_none_or(|time| time.elapsed() > REMINDER) => {
            tracing::warn!("{warning}");
            *warned = Some(Instant::now());
        }
        None if warned.take().is_some() => tracing::info!("the server's log is no longer at risk"),
        _ => {}
    }
}
