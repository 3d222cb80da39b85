use std::io::IsTerminal;
use std::sync::Arc;

use super::logging::LogFormat;
use super::{progress, signals};
use crate::config::Config;
use crate::control::{self, Server};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::store::Extent;

pub async fn execute(config: Config, until_caught_up: bool, log_format: LogFormat) -> Result<()> {
    let stop = signals::stop_token(false)?;
    let pipeline = Pipeline::load(config.clone()).await?;
    let store = Arc::new(control::lock(&config).await?);
    let server = Server::start(&config, store.clone(), pipeline.live.clone())?;
    let as_bar = log_format == LogFormat::Plain && std::io::stderr().is_terminal();
    let progress = progress::show(pipeline.live.source.clone(), as_bar);
    let outcome = tokio::select! {
        outcome = pipeline.run(store.clone(), until_caught_up, &stop) => outcome,
        () = progress => Ok(()),
    };
    server.stop().await;
    outcome?;
    if let Some(checkpoint) = store.load(Extent::WithoutTables)?.checkpoint {
        tracing::info!("stopped at {}", checkpoint.position);
    }
    Ok(())
}
