use clap::{Subcommand, ValueEnum};

use super::{give, say};
use crate::change::Target;
use crate::config::{Config, Start};
use crate::control;
use crate::error::{Error, Result};
use crate::pipeline::{Move, Order};

#[derive(Subcommand)]
pub enum Command {
    /// Print the committed position, in the form that the other commands take
    Show {
        /// It is JSON either way
        #[arg(long)]
        json: bool,
    },
    /// Move to an exact position; on MySQL it may lie behind
    #[command(group = clap::ArgGroup::new("place").required(true))]
    Set {
        /// Such as '{"lsn":"0/16B3748"}', '{"file":"binlog.000012","pos":157}' or '{"gtid":"…"}'
        #[arg(group = "place", allow_negative_numbers = true)]
        position: Option<String>,
        /// On MySQL, go to the first transaction from this moment, such as 2026-03-04T05:00:00Z
        #[arg(long, group = "place")]
        time: Option<String>,
    },
    /// Drop the rows up to a position, and follow the schema changes among them
    SkipTo {
        /// A position, or `latest`
        #[arg(allow_negative_numbers = true)]
        position: String,
    },
    /// Start afresh, also after the log or the slot is lost
    Reset {
        #[arg(long, ignore_case = true)]
        to: Beginning,
        /// With `--to initial`, send no `truncate` first, so that rows deleted in the source stay in the sinks
        #[arg(long)]
        keep_rows: bool,
    },
    /// List the moves so far
    History {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Beginning {
    /// Read every table again, then stream
    Initial,
    /// Stream from now
    Latest,
    /// Stream from the oldest binlog (MySQL)
    Earliest,
}

pub async fn execute(config: &Config, command: &Command) -> Result<()> {
    let order = match command {
        Command::Show { .. } => return show(config).await,
        Command::History { json } => return history(config, *json).await,
        Command::Set { time: Some(time), .. } => Move::Set(Target::parse_time(time).map_err(Error::setup)?),
        Command::Set { position, .. } => Move::Set(target(position.as_deref().unwrap_or_default())?),
        Command::SkipTo { position } if position.trim().eq_ignore_ascii_case("latest") => Move::SkipTo(None),
        Command::SkipTo { position } => Move::SkipTo(Some(target(position)?)),
        Command::Reset { to: Beginning::Initial, keep_rows } => {
            Move::Reset { to: Start::Initial, keep_rows: *keep_rows }
        }
        Command::Reset { keep_rows: true, .. } => return Err(Error::setup("--keep-rows is only for `--to initial`")),
        Command::Reset { to: Beginning::Latest, .. } => Move::Reset { to: Start::Latest, keep_rows: false },
        Command::Reset { to: Beginning::Earliest, .. } => Move::Reset { to: Start::Earliest, keep_rows: false },
    };
    give(config, Order::Move(order)).await
}

fn target(text: &str) -> Result<Target> {
    Target::parse(text).map_err(|fault| {
        let word = text.trim().to_lowercase();
        let hint = Beginning::from_str(&word, false)
            .map(|_| format!(". For that word, run `tailrace offsets reset --to {word}`"));
        Error::setup(format!("that is not a valid position: {fault}{}", hint.unwrap_or_default()))
    })
}

async fn show(config: &Config) -> Result<()> {
    say(serde_json::json!(control::status(config).await?.position));
    Ok(())
}

async fn history(config: &Config, json: bool) -> Result<()> {
    let moves: Vec<_> = control::saved(config).await?.moves.into_values().collect();
    if json {
        say(serde_json::json!(moves));
    } else if moves.is_empty() {
        say("the pipeline has never been moved");
    }
    for each in moves.iter().filter(|_| !json) {
        let from = each.from.as_ref().map_or("an empty state".into(), ToString::to_string);
        say(format!("{}  {}\n  from {from}\n  to   {}", each.time, each.cause, each.to));
    }
    Ok(())
}
