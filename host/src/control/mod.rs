//! Reaching a pipeline from another process, whether or not it is running.
//!
//! Whoever has the state file open holds its lock. A run holds it throughout, and answers on a socket. Other commands
//! hold it for a moment, so everyone who finds it locked with no socket answering simply waits.

mod socket;
mod status;

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
pub use socket::Server;
pub use status::Status;

use self::socket::Request;
use crate::checkpoint::Saved;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::store::{Extent, Store};

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn status(config: &Config) -> Result<Status> {
    let stopped =
        || Ok(Store::peek(&config.state, Extent::WithoutTables)?.map(|saved| Status::new(config, saved, None)));
    Ok(reach(config, Request::Status, stopped).await?.unwrap_or_else(|running| running))
}

pub async fn saved(config: &Config) -> Result<Saved> {
    Ok(reach(config, Request::State, || Store::peek(&config.state, Extent::Whole))
        .await?
        .unwrap_or_else(|running| running))
}

/// Takes the state for this process alone.
pub async fn lock(config: &Config) -> Result<Store> {
    reach(config, Request::Status, || Store::open(&config.state)).await?.map_err(|running: Status| {
        let process = running.process.map(|id| format!(" as process {id}")).unwrap_or_default();
        Error::setup(format!(
            "the pipeline with the state {} is already running{process}; stop it first",
            config.state.display()
        ))
    })
}

/// What `open` makes of the state file, or else the answer of the run that holds it.
async fn reach<T, A: DeserializeOwned>(
    config: &Config,
    request: Request,
    open: impl Fn() -> Result<Option<T>>,
) -> Result<Result<T, A>> {
    let began = Instant::now();
    loop {
        if let Some(answer) = socket::ask(&config.socket(), request).await {
            return Ok(Err(answer));
        }
        if let Some(opened) = open()? {
            return Ok(Ok(opened));
        }
        if began.elapsed() > PATIENCE {
            return Err(Error::setup(format!(
                "the state file {} is locked by another process, which does not answer; stop that one first",
                config.state.display()
            )));
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(1..10))).await;
    }
}
