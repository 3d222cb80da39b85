//! `reload`, and SIGHUP, which is the same.

use std::convert::Infallible;

use tokio::signal::unix::Signal;

use super::{say, tell};
use crate::config::Config;
use crate::control;
use crate::error::Result;

pub async fn execute(config: &Config) -> Result<()> {
    match control::reload(config).await? {
        Some(answer) => tell(answer),
        None => say("the pipeline is not running; its next run takes up the config as it is"),
    }
    Ok(())
}

/// The control socket logs how each has ended.
pub async fn at_each(mut hangups: Signal, config: &Config) -> Infallible {
    while hangups.recv().await.is_some() {
        control::reload(config).await.ok();
    }
    std::future::pending().await
}
