//! `plugin test`: a component, on events from a file, in a world that is scripted and recorded.
//!
//! Each run of the plugin is a trial, with new instances and a new world. The main one gives the output that is
//! compared. Others find the row behind a trap, time the plugin, and take a sink through its life cycle.

mod case;
mod compare;
mod driver;
mod feed;
mod folder;
mod life_cycle;
mod migration;
mod output;
mod records;
mod script;
mod sink;
mod trace;
mod transform;
mod trial;
mod world;

use std::path::Path;
use std::sync::Arc;

pub use self::case::{Case, Target};
use self::compare::Comparison;
use self::feed::Feed;
use self::output::{Narrator, compact, rejections};
use self::records::Records;
use self::trial::{Bench, Mishap, Trial};
use crate::author::files::write_whole;
use crate::config::{Role, TestConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::format::Context;
use crate::plugin::Candidate;

#[derive(Default)]
pub struct Report {
    pub has_failed: bool,
    /// The rows, and what they cost.
    pub summary: String,
    /// Each may have several lines.
    pub notes: Vec<String>,
    /// For a case that expects nothing.
    pub output: Vec<String>,
}

impl Report {
    fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    fn fail(&mut self, note: String) {
        self.has_failed = true;
        self.note(note);
    }
}

/// With `update`, the output becomes the expected one. An error is a fault in the case's files.
pub async fn run(candidate: &Candidate, case: &Case, update: bool) -> Result<Report> {
    let (bench, feed) = prepare(candidate, case).await?;
    let (trial, narrator, rows) = (bench.main_trial()?, Narrator::new(&bench), feed.rows().count());
    let mut report = Report { summary: counted(rows, "row"), ..Report::default() };
    match driver::run(&trial, &feed).await {
        Ok(()) => {}
        Err(Mishap::Stop(error)) if error.kind == ErrorKind::Setup => return Err(error),
        Err(mishap) => {
            report.fail(driver::explain(&bench, &feed, &trial, &mishap).await?);
            return Ok(report);
        }
    }
    report.notes = narrator.asides(&trial);
    for place in trial.world.journal().servers.iter().filter(|place| !bench.specimen.has_declared(place)) {
        let place = bench.specimen.hide(place);
        report.note(format!("It reaches {place} without declaring it, so `check` won't ask for that `allow.http`"));
    }
    let output = narrator.output(&trial)?;
    match &case.expected {
        Some(path) => judge(&output, path, update, &mut report)?,
        None => (report.output, report.has_failed) = (output, !trial.world.journal().rejected.is_empty()),
    }
    if report.has_failed || update {
        report.notes.extend(rejections(&trial));
    }
    let shortfalls = trial.world.journal().script.shortfalls();
    shortfalls.into_iter().for_each(|shortfall| report.fail(shortfall));
    if rows > 0 {
        report.summary += &cost(&bench, &feed, &trial).await;
    }
    if candidate.role == Role::Sink && !report.has_failed {
        life_cycle::exercise(&bench, &feed, &trial, &mut report).await?;
    }
    Ok(report)
}

async fn prepare(candidate: &Candidate, case: &Case) -> Result<(Bench, Feed)> {
    let config = TestConfig::load(case.config.as_deref(), candidate.role, &candidate.name)?;
    let (events, mut feed) = (Records::read(&case.events)?, Feed::default());
    feed.append(&events)?;
    if feed.count() == 0 {
        return Err(Error::setup(format!(
            "{} has no events; write one a line, or record some with `tailrace tail`",
            events.name()
        )));
    }
    let read = |folder: &Path| {
        folder::read_tree(folder).map_err(|cause| Error::setup(format!("can't read {}: {cause}", folder.display())))
    };
    let seed = Arc::new(case.files.as_deref().map(read).transpose()?.unwrap_or_default());
    let (pipeline, is_postgres) = (config.pipeline.name.clone(), feed.binlog.is_none());
    let context = Context { database: pipeline.clone(), pipeline, is_postgres, ..Context::default() };
    Ok((Bench { specimen: candidate.configure(&config, context).await?, config, seed }, feed))
}

fn judge(output: &[String], path: &Path, update: bool, report: &mut Report) -> Result<()> {
    let name = path.display().to_string();
    let read =
        || -> Result<Vec<String>> { Ok(Records::read(path)?.objects()?.into_iter().filter_map(compact).collect()) };
    let expected = path.exists().then(read).transpose()?;
    let comparison = match &expected {
        Some(expected) if !(update && expected.is_empty()) => Comparison::new(expected, output),
        _ => Comparison::with_nothing(output),
    };
    if expected.is_some() && comparison.holds() {
        return Ok(());
    }
    if update {
        let lines = comparison.lines();
        write_whole(path, lines.iter().flat_map(|line| [&**line, "\n"]).collect::<String>().as_bytes())?;
        report.note(format!("wrote {} to {name}", counted(lines.len(), "line")));
    } else {
        let fault = if expected.is_some() { "The output differs from" } else { "There is no" };
        report.fail(format!(
            "{fault} {name}. If the output is right, `--update` writes it there\n{}",
            comparison.diff(&name)
        ));
    }
    Ok(())
}

async fn cost(bench: &Bench, feed: &Feed, main: &Trial) -> String {
    let (time, rows) = driver::time(bench, feed, main).await.unwrap_or_else(|| (main.spent.get(), feed.rows().count()));
    let micros = time.as_secs_f64() * 1e6 / rows as f64;
    let digits = usize::from(micros < 10.0) + usize::from(micros < 1.0);
    format!(", {micros:.digits$} µs a row in a batch of {rows}")
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
