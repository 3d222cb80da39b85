//! `reload`, and SIGHUP, which is the same.

use std::convert::Infallible;

use tokio::signal::unix::Signal;

use super::{say, tell};
use crate::config::Config;
use crate::control::{self, Server};
use crate::error::Result;

pub async fn execute(config: &Config) -> Result<()> {
    match control::reload(config).await? {
        Some(answer) => tell(answer),
        None => say(format!(
            "the pipeline with the state {} is not running; its next run takes up the config as it is",
            config.state.display()
        )),
    }
    Ok(())
}

/// There is no command to show the warnings, so the log has them. One that came during the start is taken up now.
pub async fn at_each(mut hangups: Signal, server: &Server) -> Infallible {
    while hangups.recv().await.is_some() {
        if let Some(Ok(answer)) = server.reload().await {
            answer.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
    }
    std::future::pending().await
}
