use std::io::Write;

use clap::{Args, Subcommand};
use serde_json::json;

use super::{give, say};
use crate::checkpoint::{Letter, LetterChoice};
use crate::config::Config;
use crate::control;
use crate::error::{Error, Result};
use crate::format::Encoder;
use crate::pipeline::Order;

#[derive(Subcommand)]
pub enum Command {
    /// Show the rows that plugins have refused, oldest first
    List {
        #[command(flatten)]
        chosen: Chosen,
        /// Print one JSON object a line, with the row
        #[arg(long)]
        json: bool,
    },
    /// Send them again, now or in the next run, and then read their keys again
    Replay {
        #[command(flatten)]
        chosen: Chosen,
        /// Cancel every replay that is under way or queued
        #[arg(long, conflicts_with_all = ["ids", "plugin"])]
        cancel: bool,
    },
    /// Remove them for good
    Drop(Chosen),
}

#[derive(Args)]
pub struct Chosen {
    /// Only these; without any, all
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Only those of the transform or sink of this name
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
}

impl Chosen {
    fn choice(&self) -> LetterChoice {
        let mut ids: Vec<String> = self.ids.iter().map(|id| id.trim().into()).collect();
        ids.sort();
        LetterChoice { ids, plugin: self.plugin.clone() }
    }
}

pub async fn execute(config: &Config, command: &Command) -> Result<()> {
    match command {
        Command::List { chosen, json } => list(config, &chosen.choice(), *json).await,
        Command::Replay { cancel: true, .. } => give(config, Order::CancelReplay).await,
        Command::Replay { chosen, .. } => give(config, Order::Replay(chosen.choice())).await,
        Command::Drop(chosen) => give(config, Order::Discard(chosen.choice())).await,
    }
}

/// Page by page, so that the state is never held while a slow reader takes the lines.
async fn list(config: &Config, choice: &LetterChoice, json: bool) -> Result<()> {
    let mut after = String::new();
    loop {
        let page = control::letters(config, choice, &after).await?;
        let Some(last) = page.last() else { break };
        after = last.key();
        for letter in &page {
            let line = if json { as_json(letter)? } else { as_text(letter) };
            if writeln!(std::io::stdout(), "{line}").is_err() {
                return Ok(());
            }
        }
    }
    if after.is_empty() && !json {
        say("no dead letters");
    }
    Ok(())
}

fn as_text(Letter { id, stage, reason, time, row, .. }: &Letter) -> String {
    let reason = reason.lines().next().unwrap_or_default();
    format!("{id}  {time}  {stage}  {} of {}: {reason}", row.op.name(), row.shape)
}

fn as_json(Letter { id, stage, reason, time, row, .. }: &Letter) -> Result<String> {
    let event = Encoder::default().encode("native", &row.to_batch()).map_err(Error::failure)?.bytes;
    // It stays text, since parsing would round its numbers.
    let event = String::from_utf8_lossy(event.trim_ascii_end());
    let fields = json!({
        "id": id, "plugin": stage.name(), "role": stage.role(), "reason": reason, "time": time,
        "columns": row.shape.describe_columns(), "primary_key": row.shape.key_names(),
    });
    Ok(format!(r#"{},"event":{event}}}"#, fields.to_string().trim_end_matches('}')))
}
