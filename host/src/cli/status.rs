use std::time::Duration;

use bytesize::ByteSize;

use super::say;
use crate::config::Config;
use crate::control;
use crate::error::Result;

pub async fn execute(config: &Config, json: bool) -> Result<()> {
    let status = control::status(config).await?;
    if json {
        say(serde_json::json!(status));
        return Ok(());
    }
    let line = |label: &str, text: String| say(format!("{label:<10} {text}"));
    line("pipeline", status.name);
    line("phase", status.phase + &status.process.map(|id| format!(" (process {id})")).unwrap_or_default());
    line("position", status.position.map_or("none yet".into(), |position| position.to_string()));
    if let Some(lag) = status.lag {
        let bytes = lag.bytes.map(|bytes| ByteSize(bytes).to_string());
        let amount = lag.messages.map(|count| format!("{count} messages")).or(bytes).unwrap_or_default();
        line("lag", format!("{} s, {amount}", lag.seconds));
    }
    if let Some(retention) = status.retention {
        line("retained", format!("{} of log on the server", ByteSize(retention.bytes)));
    }
    let blame = |is_to_blame| if is_to_blame { ", the bottleneck" } else { "" };
    let error = status.source.error.map(|error| format!(", retrying: {error}")).unwrap_or_default();
    line("source", format!("{}{}{error}", status.source.kind, blame(status.source.bottleneck)));
    if let Some(snapshot) = status.snapshot {
        let (rows, estimate, tables) = (snapshot.rows, snapshot.estimated_rows, snapshot.tables.join(", "));
        let left = snapshot.seconds_left.map(|seconds| humantime::format_duration(Duration::from_secs(seconds)));
        let (mode, left) = (format!("{:?}", snapshot.mode).to_lowercase(), left.map(|left| format!(", {left} left")));
        let of = if estimate > rows { format!(" of about {estimate}") } else { String::new() };
        line("snapshot", format!("{mode}, {rows}{of} rows{}: {tables}", left.unwrap_or_default()));
    }
    for (role, stages) in [("transform", status.transforms), ("sink", status.sinks)] {
        for stage in stages {
            let counters = stage.counters.iter().map(|(name, count)| format!(", {name} {count}"));
            let error = stage.error.zip(stage.retrying).map(|(error, retrying)| {
                let (attempts, seconds, next) = (retrying.attempts, retrying.seconds, retrying.next_in_seconds);
                format!(", retrying: {error} (attempt {attempts} in {seconds:.0} s, the next in {next:.1} s)")
            });
            let rest: String = counters.chain(error).collect();
            line(role, format!("{} ({}){rest}{}", stage.name, stage.plugin, blame(stage.bottleneck)));
        }
    }
    if status.dead_letters.count > 0 {
        let (count, size) = (status.dead_letters.count, ByteSize(status.dead_letters.bytes));
        line("set aside", format!("{count} in {size}; see `tailrace dead-letters list`"));
    }
    status.warnings.into_iter().for_each(|warning| line("warning", warning));
    Ok(())
}
