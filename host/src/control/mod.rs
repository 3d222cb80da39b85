//! Reaching a pipeline from another process, whether or not it is running.
//!
//! Whoever has the state file open holds its lock. A run holds it throughout, and answers on a socket. So does a
//! command that changes a stopped pipeline, which tells a run or another such command to wait. The rest hold it for a
//! moment, so everyone who finds it locked with no socket answering simply waits too.

mod bottleneck;
mod delivery;
mod retention;
mod socket;
mod stage;
mod status;
mod watch;
mod web;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use delivery::Delivery;
pub use retention::{retention_warning, watch_retention};
use serde::de::DeserializeOwned;
pub use socket::Server;
pub use status::Status;
pub use watch::{Interest, Sight, Watch};
pub use web::Web;

use self::socket::Request;
use crate::checkpoint::{Letter, LetterChoice, Saved};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::pipeline::{Answer, Operator, Order};
use crate::store::{Extent, Store};

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn status(config: &Config) -> Result<Status> {
    let stopped =
        || Ok(Store::peek(&config.state, Extent::WithoutTables)?.map(|saved| Status::new(config, saved, None)));
    Ok(reach(config, &Request::Status, stopped).await?.unwrap_or_else(|running| running))
}

pub async fn saved(config: &Config) -> Result<Saved> {
    let stopped = || Store::peek(&config.state, Extent::Whole);
    Ok(reach(config, &Request::State, stopped).await?.unwrap_or_else(|running| running))
}

/// The next page of the chosen dead letters, after the one with this key.
pub async fn letters(config: &Config, choice: &LetterChoice, after: &str) -> Result<Vec<Letter>> {
    let stopped = || Store::peek_letters(&config.state, after, |key| choice.includes(key));
    let request = Request::Letters { choice: choice.clone(), after: after.into() };
    reach(config, &request, stopped).await?.or_else(|running: Result<_>| running)
}

/// The committed state of a transform, from a state file that exists.
pub async fn values(config: &Config, transform: &str) -> Result<Vec<(String, Arc<[u8]>)>> {
    let stopped = || Store::open(&config.state)?.map(|store| store.values(transform)).transpose();
    reach(config, &Request::Values(transform.into()), stopped).await?.or_else(|running: Result<_>| running)
}

/// Has a sink flush, and tells how far it has come. `None` if the pipeline is stopped.
pub async fn flush(config: &Config, sink: &str) -> Result<Option<Delivery>> {
    let stopped = || Store::peek(&config.state, Extent::WithoutTables);
    let reached: Result<Saved, Result<Delivery>> = reach(config, &Request::Flush(sink.into()), stopped).await?;
    reached.err().transpose()
}

/// Has the pipeline take up its plugins anew. `None` if it is stopped.
pub async fn reload(config: &Config) -> Result<Option<Answer>> {
    let stopped = || Store::peek(&config.state, Extent::WithoutTables);
    let reached: Result<Saved, Result<Answer>> = reach(config, &Request::Reload, stopped).await?;
    reached.err().transpose()
}

/// Begins to watch what a sink is given. `None` if the pipeline is stopped.
pub async fn watch(config: &Config, interest: &Interest) -> Result<Option<Watch>> {
    // This waits for a run that is starting.
    let stopped = || Store::peek(&config.state, Extent::WithoutTables);
    let reached: Result<Saved, u32> = reach(config, &Request::Process, stopped).await?;
    if reached.is_ok() { Ok(None) } else { Watch::open(config, interest).await.transpose() }
}

/// Takes the state for this process alone.
pub async fn lock(config: &Config) -> Result<Store> {
    reach(config, &Request::Process, || Store::open(&config.state)).await?.map_err(|process: u32| {
        Error::setup(format!(
            "the pipeline with the state {} is already running as process {process}; stop it first",
            config.state.display()
        ))
    })
}

/// Has the running pipeline carry out an order, or else does that here.
pub async fn give(config: &Config, order: Order) -> Result<Answer> {
    let mut operator = Operator::new(config)?;
    if !config.state.exists() {
        // So that a refusal leaves no file.
        operator.check(&order, &Saved::default()).await?;
    }
    let store = match reach(config, &Request::Order(order.clone()), || Store::open(&config.state)).await? {
        Ok(store) => Arc::new(store),
        Err(answer) => return answer,
    };
    let server = Server::start(config, store.clone(), None)?;
    let answer = operator.obey(&order, &store, None).await;
    server.stop().await;
    answer
}

/// What `open` makes of the state file, or else the answer of the process that holds it.
async fn reach<T, A: DeserializeOwned>(
    config: &Config,
    request: &Request,
    open: impl Fn() -> Result<Option<T>>,
) -> Result<Result<T, A>> {
    let mut heard_at = Instant::now();
    loop {
        let asked_at = Instant::now();
        match socket::ask(&config.socket(), request).await {
            Some(Some(answer)) => return Ok(Err(answer)),
            Some(None) => {
                heard_at = Instant::now();
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            // A run that ends while it has an order takes a moment more to let go of the state.
            None if request.changes_pipeline() => heard_at += asked_at.elapsed(),
            None => {}
        }
        if let Some(opened) = open()? {
            return Ok(Ok(opened));
        }
        if heard_at.elapsed() > PATIENCE {
            return Err(Error::setup(format!(
                "the state file {} is locked by another process, which does not answer; stop that one first",
                config.state.display()
            )));
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(1..10))).await;
    }
}
