use std::io::IsTerminal;
use std::sync::Arc;

use super::logging::LogFormat;
use super::{progress, reload, signals};
use crate::config::Config;
use crate::control::{self, Server, Web};
use crate::error::Result;
use crate::pipeline::{Live, Pipeline};
use crate::store::Extent;
use crate::{allocator, source};

pub async fn execute(config: Config, until_caught_up: bool, log_format: LogFormat) -> Result<()> {
    let (stop, hangups) = (signals::stop_token(false)?, signals::hangups()?);
    let Some(store) = stop.run_until_cancelled(control::lock(&config)).await.transpose()?.map(Arc::new) else {
        return Ok(());
    };
    // Probes and commands are answered from here on, since a start can take minutes.
    let live = Arc::new(Live::new(config.clone()));
    let _web = config.listen.as_ref().map(|listen| Web::start(listen, store.clone(), live.clone())).transpose()?;
    let server = Server::start(&config, store.clone(), Some(live.clone()))?;
    let as_bar = log_format == LogFormat::Plain && std::io::stderr().is_terminal();
    let progress = progress::show(live.source.clone(), as_bar);
    let work = async {
        let load = async {
            if !until_caught_up {
                source::wait_for_reader(&config).await?;
            }
            Pipeline::load_for(live.clone()).await
        };
        let Some(pipeline) = stop.run_until_cancelled(load).await.transpose()? else { return Ok(()) };
        tokio::select! {
            outcome = pipeline.run(store.clone(), until_caught_up, &stop) => outcome,
            () = progress => Ok(()),
            never = control::watch_retention(&store, &live) => match never {},
            never = allocator::trim_when_quiet(|| live.source.rows()) => match never {},
            never = reload::at_each(hangups, &server) => match never {},
        }
    };
    let outcome = work.await;
    // A command that is under way may finish. Any later one finds the pipeline stopped.
    let _shut = stop.run_until_cancelled(live.gate.enter()).await;
    server.stop().await;
    outcome?;
    if let Some(checkpoint) = store.load(Extent::WithoutTables)?.checkpoint {
        tracing::info!("stopped at {}", checkpoint.position);
    }
    Ok(())
}
