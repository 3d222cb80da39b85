//! The commands, one to a file.

mod check;
mod completions;
mod dead_letters;
mod init;
mod logging;
mod offsets;
mod plugin;
mod plugin_inspect;
mod plugin_test;
mod progress;
mod reload;
mod run;
mod schema;
mod signals;
mod snapshot;
mod state;
mod status;
mod tail;
mod tail_sink;
mod teardown;
mod verify;

use std::io::Write;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use self::logging::{LogFormat, LogLevel};
use crate::config::Config;
use crate::control;
use crate::error::{Error, Result};
use crate::pipeline::{Answer, Order};
use crate::source::ReadersJob;

/// Change data capture in one binary, through sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "tailrace", version)]
pub struct Arguments {
    /// The pipeline's config
    #[arg(short, long, global = true, value_name = "FILE", default_value = "tailrace.toml")]
    config: PathBuf,
    /// How logs are written to stderr
    #[arg(long, global = true, env = "TAILRACE_LOG_FORMAT", default_value = "plain", ignore_case = true)]
    log_format: LogFormat,
    /// The least level that is logged
    #[arg(long, global = true, env = "TAILRACE_LOG_LEVEL", default_value = "info", ignore_case = true)]
    log_level: LogLevel,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a commented config for a database
    Init {
        /// Such as postgres://user:password@host/database or mysql://…; the password goes into a file of its own
        url: String,
    },
    /// Run the pipeline
    Run {
        /// Exit once every snapshot is done and all that was committed before the start is delivered
        #[arg(long)]
        until_caught_up: bool,
    },
    /// Test the config, the server and the plugins, and change nothing
    Check,
    /// Show where the pipeline is, running or not
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Have the running pipeline take up changed transforms and sinks
    Reload,
    /// Show the position, move it, or list its moves
    #[command(subcommand)]
    Offsets(offsets::Command),
    /// Read tables again, or cancel that
    #[command(subcommand)]
    Snapshot(snapshot::Command),
    /// List, replay or drop the rows that plugins have refused
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Back the state up, or restore it
    #[command(subcommand)]
    State(state::Command),
    /// Compare a database sink's tables with the source, and print the keys that differ
    Verify(verify::Arguments),
    /// Print a database's changes, with no config, or what a running sink is given
    Tail(tail::Arguments),
    /// Make, build, test or inspect a plugin
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Drop the state of a stopped pipeline, and on PostgreSQL its slot and publication
    Teardown {
        /// Don't ask first
        #[arg(long)]
        yes: bool,
    },
    /// Print the config's JSON Schema, for an editor
    Schema,
    /// Print the completions for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

impl Arguments {
    pub async fn execute(&self) -> Result<()> {
        logging::start(self.log_format, self.log_level);
        signals::survive_file_size_limit()?;
        let config = || Config::load(&self.config);
        match &self.command {
            Command::Init { url } => init::execute(&self.config, url).await,
            Command::Run { until_caught_up } => run::execute(config()?, *until_caught_up, self.log_format).await,
            Command::Check => check::execute(config()?).await,
            Command::Status { json } => status::execute(&config()?, *json).await,
            Command::Reload => reload::execute(&config()?).await,
            Command::Offsets(command) => offsets::execute(&config()?, command).await,
            Command::Snapshot(command) => snapshot::execute(&config()?, command).await,
            Command::DeadLetters(command) => dead_letters::execute(&config()?, command).await,
            Command::State(command) => state::execute(&config()?, command).await,
            Command::Verify(arguments) => verify::execute(&config()?, arguments).await,
            Command::Tail(arguments) => tail::execute(arguments, &self.config).await,
            Command::Plugin(command) => plugin::execute(command).await,
            Command::Teardown { yes } => teardown::execute(&config()?, *yes).await,
            Command::Schema => schema::execute().await,
            Command::Completions { shell } => completions::execute(*shell),
        }
    }

    pub fn report(&self, error: &Error) {
        match self.log_format {
            LogFormat::Json => tracing::error!("{error}"),
            LogFormat::Plain => writeln!(std::io::stderr(), "error: {error}").unwrap_or_default(),
        }
    }
}

async fn give(config: &Config, order: Order) -> Result<()> {
    match order {
        Order::Move(_) => ReadersJob::Move.refuse(config)?,
        Order::Snapshot { .. } | Order::Cancel { .. } => ReadersJob::Snapshot.refuse(config)?,
        Order::Replay(_) | Order::CancelReplay => ReadersJob::Replay.refuse(config)?,
        _ => {}
    }
    control::give(config, order).await.map(tell)
}

fn tell(answer: Answer) {
    say(answer.done);
    answer.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}

/// Prints a line of a command's answer. A reader that has gone away is no failure.
fn say(line: impl std::fmt::Display) {
    writeln!(std::io::stdout(), "{line}").unwrap_or_default();
}
