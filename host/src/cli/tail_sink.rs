//! `tail --sink`: what a sink of the running pipeline is given.

use std::io;

use tokio::io::{AsyncWriteExt, BufWriter};

use super::signals;
use crate::config::Config;
use crate::control::{self, Interest, Sight, Watch};
use crate::error::{Error, Result};

pub async fn execute(config: &Config, interest: &Interest) -> Result<()> {
    // Transforms can rename tables, so no list of them is at hand. A bare name would match none, in silence.
    let lacks_schema = |glob: &&String| !glob.contains(['.', '*', '?']);
    if let Some(name) = interest.tables.iter().chain(&interest.exclude).find(lacks_schema) {
        return Err(Error::setup(format!("`{name}` lacks its schema; for that table in any, write '*.{name}'")));
    }
    let mut watch = control::watch(config, interest).await?.ok_or_else(|| {
        Error::setup(format!(
            "the pipeline `{}` is not running, so its sinks are given nothing. Start it with `tailrace run`, or watch \
             the database with `tailrace tail URL`",
            config.name
        ))
    })?;
    let (interrupted, sink) = (signals::interruption()?, &interest.sink);
    tracing::info!("watching what the sink `{sink}` is given from now on");
    let printed = tokio::select! { printed = print(&mut watch) => printed, () = interrupted => return Ok(()) };
    match printed {
        Ok(()) => tracing::info!("the pipeline has stopped, or no longer has the sink `{sink}`"),
        // As after `tailrace tail … | head`.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
        Err(cause) => return Err(Error::failure(format!("can't write to standard output: {cause}"))),
    }
    Ok(())
}

async fn print(watch: &mut Watch) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(256 << 10, tokio::io::stdout());
    while let Some(sight) = watch.next().await {
        match sight {
            Sight::Event(line) => output.write_all(&line).await?,
            Sight::Missed(count) => {
                output.flush().await?;
                tracing::warn!(count, "this watcher fell behind, and missed events that the sink was given");
            }
        }
        if !watch.has_more() {
            output.flush().await?;
        }
    }
    Ok(())
}
