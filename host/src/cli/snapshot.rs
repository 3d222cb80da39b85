use clap::Subcommand;

use super::give;
use crate::checkpoint::Manner;
use crate::config::Config;
use crate::error::Result;
use crate::pipeline::Order;

#[derive(Subcommand)]
pub enum Command {
    /// Read tables again, beside the stream. Returns once the request is stored
    Start {
        /// Such as public.orders, or a glob
        #[arg(required = true, value_name = "TABLE")]
        tables: Vec<String>,
        /// Pause the stream until the tables are read
        #[arg(long)]
        blocking: bool,
        /// Only the rows that meet this condition
        #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
        filter: Option<String>,
        /// Send `truncate` first, so that deleted rows go too
        #[arg(long)]
        replace: bool,
        /// Fill only this sink
        #[arg(long, value_name = "NAME")]
        sink: Option<String>,
    },
    /// Cancel the snapshots that are under way or queued
    Stop {
        /// Only those of these tables
        #[arg(value_name = "TABLE")]
        tables: Vec<String>,
    },
}

pub async fn execute(config: &Config, command: &Command) -> Result<()> {
    let order = match command {
        Command::Start { tables, blocking, filter, replace, sink } => {
            let (filter, sink) = (filter.as_deref().map(Into::into), sink.as_deref().map(Into::into));
            Order::Snapshot {
                globs: tables.clone(),
                manner: Manner { blocking: *blocking, replace: *replace, filter, sink },
            }
        }
        Command::Stop { tables } => Order::Cancel { globs: tables.clone() },
    };
    give(config, order).await
}
