use serde_json::{Value, json};

use super::say;
use crate::config::Config;
use crate::control;
use crate::error::{Error, Result};
use crate::pipeline::Order;
use crate::source::ReadersJob;
use crate::verify::{Difference, Verdict, Verifier};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only these tables, such as public.orders, or a glob
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// Have the pipeline read the keys that differ again. Returns once the request is stored
    #[arg(long)]
    repair: bool,
    /// Only this sink
    #[arg(long, value_name = "NAME")]
    sink: Option<String>,
    /// Print one JSON object a table
    #[arg(long)]
    json: bool,
}

pub async fn execute(config: &Config, arguments: &Arguments) -> Result<()> {
    ReadersJob::Verify.refuse(config)?;
    let mut verifier = Verifier::open(config, arguments.sink.as_deref(), &arguments.tables).await?;
    let outcome = report(&mut verifier, config, arguments).await;
    verifier.close().await;
    outcome
}

async fn report(verifier: &mut Verifier<'_>, config: &Config, arguments: &Arguments) -> Result<()> {
    let (mut equal, mut unequal, mut skipped, mut beyond_repair, mut last_sink) = (0, 0, 0, 0, None);
    let mut has_unseen_copy = false;
    while let Some(verdict) = verifier.next_table().await? {
        if arguments.json {
            say(as_json(&verdict));
        } else {
            if last_sink.replace(verdict.sink.clone()).as_ref() != Some(&verdict.sink) {
                say(format!("sink `{}`", verdict.sink));
            }
            print(&verdict);
        }
        match &verdict.outcome {
            Err(_) => {
                skipped += 1;
                has_unseen_copy |= verdict.has_copy;
            }
            Ok(findings) if !findings.differs() => equal += 1,
            Ok(findings) => {
                unequal += 1;
                if arguments.repair {
                    let plan = findings.plan_repair(&verdict.sink);
                    plan.notes.iter().for_each(|note| arguments.tell(&format!("{}: {note}", verdict.table)));
                    beyond_repair += plan.beyond_repair;
                    for order in plan.orders {
                        arguments.tell(&control::give(config, Order::Repair(order)).await?.done);
                    }
                }
            }
        }
    }
    arguments.tell(&format!("tables: {equal} equal, {unequal} different, {skipped} not compared"));
    if unequal > 0 && verifier.found_stopped() {
        arguments.tell("the pipeline is stopped, so a difference may be a change that it has yet to deliver");
    }
    match arguments.repair {
        false if unequal > 0 => Err(Error::failure("the copy differs; `tailrace verify --repair` sets it right")),
        true if beyond_repair > 0 => Err(Error::failure("some extra rows must be deleted at the destination")),
        _ if unequal == 0 && (has_unseen_copy || equal == 0 && skipped > 0) => Err(Error::failure(
            "some tables were not compared, so the copy may differ; verify again later, or name the other tables",
        )),
        _ => Ok(()),
    }
}

impl Arguments {
    /// Prose is logged where stdout is for JSON.
    fn tell(&self, line: &str) {
        if self.json {
            tracing::info!("{line}");
        } else {
            say(line);
        }
    }
}

fn print(Verdict { table, outcome, .. }: &Verdict) {
    let findings = match outcome {
        Ok(findings) => findings,
        Err(reason) => return say(format!("{table}: not compared: {reason}")),
    };
    if findings.lacks_table {
        say(format!("{table}: the destination lacks the table"));
    }
    findings.lacking.iter().for_each(|name| say(format!("{table}: the destination lacks the column `{name}`")));
    findings.differences.iter().for_each(|difference| say(format!("{table} {difference}")));
    let mut line = format!("{table}: {} at the source, {} differing", findings.rows, findings.differences.len());
    if findings.unexamined > 0 {
        line += &format!(", and up to {} more", findings.unexamined);
    }
    if findings.restless > 0 {
        line += &format!(", {} unchecked since they kept changing", findings.restless);
    }
    say(line);
    if !findings.transformed.is_empty() {
        say(format!("{table}: not compared, since a transform sets them: {}", findings.transformed.join(", ")));
    }
}

fn as_json(Verdict { sink, table, outcome, .. }: &Verdict) -> Value {
    let findings = match outcome {
        Ok(findings) => findings,
        Err(reason) => return json!({"sink": sink, "table": table, "result": "skipped", "reason": reason}),
    };
    let difference = |difference: &Difference| {
        let key: Value = serde_json::from_str(&difference.label).unwrap_or_default();
        json!({"key": key, "fault": difference.fault(), "rows": difference.rows()})
    };
    let result = if findings.differs() { "different" } else { "equal" };
    let differences: Vec<Value> = findings.differences.iter().map(difference).collect();
    json!({
        "sink": sink,
        "table": table,
        "result": result,
        "rows": findings.rows,
        "differences": differences,
        "unlisted": findings.unexamined,
        "unchecked": findings.restless,
        "lacks_table": findings.lacks_table,
        "lacks_columns": findings.lacking,
        "transformed": findings.transformed,
    })
}
