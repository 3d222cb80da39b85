use super::{give, say};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::pipeline::Order;
use crate::verify::{Findings, Verdict, Verifier};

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
}

pub async fn execute(config: &Config, arguments: &Arguments) -> Result<()> {
    let mut verifier = Verifier::open(config, arguments.sink.as_deref(), &arguments.tables).await?;
    let outcome = report(&mut verifier, config, arguments.repair).await;
    verifier.close().await;
    outcome
}

async fn report(verifier: &mut Verifier<'_>, config: &Config, repair: bool) -> Result<()> {
    let (mut equal, mut unequal, mut skipped, mut beyond_repair, mut last_sink) = (0, 0, 0, 0, None);
    while let Some(Verdict { sink, table, outcome }) = verifier.next_table().await? {
        if last_sink.replace(sink.clone()).as_ref() != Some(&sink) {
            say(format!("sink `{sink}`"));
        }
        let findings = match outcome {
            Ok(findings) => findings,
            Err(reason) => {
                skipped += 1;
                say(format!("{table}: not compared: {reason}"));
                continue;
            }
        };
        print(&table, &findings);
        if !findings.differs() {
            equal += 1;
            continue;
        }
        unequal += 1;
        if repair {
            let plan = findings.plan_repair(&sink);
            plan.notes.iter().for_each(|note| say(format!("{table}: {note}")));
            beyond_repair += plan.beyond_repair;
            for order in plan.orders {
                give(config, Order::Repair(order)).await?;
            }
        }
    }
    say(format!("tables: {equal} equal, {unequal} different, {skipped} not compared"));
    if unequal > 0 && verifier.found_stopped() {
        say("the pipeline is stopped, so a difference may be a change that it has yet to deliver");
    }
    match repair {
        false if unequal > 0 => Err(Error::failure("the copy differs; `tailrace verify --repair` sets it right")),
        true if beyond_repair > 0 => Err(Error::failure("some extra rows must be deleted at the destination")),
        _ => Ok(()),
    }
}

fn print(table: &str, findings: &Findings) {
    findings.lacking.iter().for_each(|what| say(format!("{table}: the destination lacks {what}")));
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
