//! Compares a database sink's tables with the source, from a process of its own, and changes neither.
//!
//! Both sides are read whole, the source through the transforms, and matched by key in temporary files. The two reads
//! are of different moments, so a key that differs in them is only a suspect; `recheck` says when it is more.

mod canonical;
mod chain;
mod findings;
mod recheck;
mod sides;
mod spill;
mod suspect;
mod target;
mod watch;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

pub use findings::{Difference, Findings};
pub use sides::Destination;

use self::chain::{Chain, Recipe};
use self::recheck::Recheck;
use self::sides::Original;
use self::spill::{Side, Spill};
use self::target::Target;
use self::watch::Watch;
use crate::change::Shape;
use crate::config::{Config, Selection};
use crate::control;
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::pipeline::{Parts, Pipeline};
use crate::plugin::Plugin;
use crate::source::choose;

/// How many suspects are rechecked together.
const GROUP: usize = 20_000;
/// Past so many differences in a table, the rest are only counted.
const MOST_LISTED: usize = 10_000;

pub struct Verdict {
    pub sink: String,
    /// As the sink is given it.
    pub table: String,
    /// Or why the table was not compared.
    pub outcome: Result<Findings, String>,
    /// False if the transforms give the sink no table for it.
    pub has_copy: bool,
}

/// Why the work on a table has ended early.
enum Halt {
    Skip(String),
    Fail(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

impl Halt {
    /// Only a source that can't be reached is of concern to the other tables.
    fn of_source(error: Error) -> Self {
        if error.kind == ErrorKind::Transient { Self::Fail(error) } else { Self::Skip(error.message) }
    }
}

pub struct Verifier<'a> {
    watch: Watch<'a>,
    recipe: Recipe,
    chain: Chain,
    destinations: Vec<Destination>,
    /// Each with the index of its destination. An `Err` is a source's table that gives the sinks none.
    agenda: VecDeque<(usize, Result<Target, String>)>,
}

impl<'a> Verifier<'a> {
    /// With no globs, every table.
    pub async fn open(config: &'a Config, sink: Option<&str>, globs: &[String]) -> Result<Self> {
        let names: Vec<&str> = config.sinks.iter().map(|sink| sink.name.as_str()).collect();
        if let Some(name) = sink.filter(|name| !names.contains(name)) {
            return Err(Error::setup(format!("there is no sink `{name}`{}", did_you_mean(name, &names))));
        }
        let mut pipeline = Pipeline::load(config.clone()).await?;
        let (saved, survey) = pipeline.inspect_beside_run(|| control::saved(config)).await?;
        let Parts { mut source, transforms, sinks, transform_inputs } = pipeline.into_parts();
        // The survey holds a connection for replication.
        source.close().await;
        Error::all(survey.faults)?;

        let mut destinations = Vec::new();
        for plugin in sinks.iter().filter(|plugin| sink.is_none_or(|name| plugin.config.name == name)) {
            destinations.extend(Destination::connect(plugin, &saved).await?);
        }
        if destinations.is_empty() {
            let subject = sink.map_or("no sink can".into(), |name| format!("the sink `{name}` can't"));
            return Err(Error::setup(format!(
                "{subject} be read back; `verify` is for sinks such as `postgres` and `mysql`"
            )));
        }
        let Some(position) = saved.checkpoint.as_ref().map(|checkpoint| checkpoint.position.clone()) else {
            return Err(Error::setup("the pipeline has not run yet, so there is no copy to verify"));
        };

        // A pipeline that has finished its one snapshot makes no survey.
        let tables: Vec<Arc<Shape>> = match saved.is_finished() {
            true => saved.tables.values().filter(|table| table.captured).map(|table| table.shape.clone()).collect(),
            false => survey.shapes,
        };
        let mut states = Vec::new();
        for plugin in &transforms {
            let Plugin { config: entry, profile, .. } = &**plugin;
            states.push(if profile.keeps_state { control::values(config, &entry.name).await? } else { Vec::new() });
        }
        let recipe = Recipe { transforms, states, inputs: transform_inputs, tables, position };
        let chain = Chain::open(&recipe).await?;
        let agenda = agenda(&recipe.tables, &chain, &destinations, globs)?;
        Ok(Self { watch: Watch::new(config, source, saved), recipe, chain, destinations, agenda })
    }

    pub async fn next_table(&mut self) -> Result<Option<Verdict>> {
        let Some((destination, target)) = self.agenda.pop_front() else { return Ok(None) };
        let sink = self.destinations[destination].name().to_owned();
        let target = match target {
            Ok(target) => target,
            Err(table) => {
                let reason = "a transform leaves it out, or makes other tables from its rows".into();
                return Ok(Some(Verdict { sink, table, outcome: Err(reason), has_copy: false }));
            }
        };
        if self.chain.is_broken() {
            self.chain = Chain::open(&self.recipe).await?;
        }
        let table = target.shape.to_string();
        let outcome = match self.compare(destination, target).await {
            Ok(findings) => Ok(findings),
            Err(Halt::Skip(reason)) => Err(reason),
            Err(Halt::Fail(error)) => return Err(error.within(format!("can't verify {table}"))),
        };
        Ok(Some(Verdict { sink, table, outcome, has_copy: true }))
    }

    /// Whether changes in flight could not be waited for.
    pub fn found_stopped(&self) -> bool {
        self.watch.found_stopped
    }

    pub async fn close(mut self) {
        self.watch.source.close().await;
    }

    async fn compare(&mut self, destination: usize, mut target: Target) -> Result<Findings, Halt> {
        let (copy, watch) = (&mut self.destinations[destination], &mut self.watch);
        watch.await_settled(&target, copy.name()).await?;
        let mut readers = Vec::new();
        for lane in &target.lanes {
            readers.push(watch.source.table_reader(&lane.input).await.map_err(Halt::of_source)?);
        }
        let mut original = Original::new(&mut self.chain, readers);

        let mut present = copy.choose(&target.shape).await?;
        if target.shape.columns.iter().any(|column| !present.contains(&column.id)) {
            watch.await_delivery(copy.name()).await?;
            watch.check_settled(&target, copy.name()).await?;
            present = copy.choose(&target.shape).await?;
        }
        let mut findings = Findings::new(&target, &present);
        target.compare_only(&present);
        if present.is_empty() || target.shape.key.iter().any(|id| !present.contains(id)) {
            original
                .read_all(&target, |_, _| {
                    findings.rows += 1;
                    Ok(())
                })
                .await?;
            // A sink may make a table only at its first row.
            findings.lacks_table &= findings.rows > 0;
            return Ok(findings);
        }

        // With the copy read first, a row that is in flight is the source's, where its key is known.
        let mut spill = Spill::new(&Path::new(".").join(watch.config.state.parent().unwrap_or(Path::new("."))))?;
        copy.read_rest(&target, |row| spill.add(Side::Copy, target.print(row), &target.clue(row, None))).await?;
        original
            .read_all(&target, |lane, row| {
                findings.rows += 1;
                spill.add(Side::Source, target.print(row), &target.clue(row, Some(lane)))
            })
            .await?;

        let mut recheck = Recheck { target: &target, original, copy, watch };
        loop {
            let group = spill.suspects(GROUP)?;
            if group.is_empty() {
                break;
            } else if findings.differences.len() > MOST_LISTED {
                findings.unexamined += group.len();
            } else {
                recheck.settle(group, &mut findings).await?;
            }
        }
        findings.differences.sort_by(|one, other| one.label.cmp(&other.label));
        Ok(findings)
    }
}

/// A table is chosen by its name at the source, or by the one that the transforms give it.
fn agenda(
    tables: &[Arc<Shape>],
    chain: &Chain,
    destinations: &[Destination],
    globs: &[String],
) -> Result<VecDeque<(usize, Result<Target, String>)>> {
    let targets = Target::all(&chain.lanes);
    let shapes = tables.iter().chain(targets.iter().map(|target| &target.shape));
    let names: Vec<String> = shapes.map(|shape| shape.to_string()).collect();
    let chosen = if globs.is_empty() { names } else { choose(globs, names, String::clone)? };
    let is_chosen = |shape: &Shape| chosen.contains(&shape.to_string());

    let mut agenda = VecDeque::new();
    for (index, destination) in destinations.iter().enumerate() {
        let listed = &destination.plugin.config.tables;
        let selection = Selection::new(listed, &[]);
        let is_listed = |shape: &Shape| listed.is_empty() || selection.matches(&shape.to_string());
        for target in targets.iter().filter(|target| is_listed(&target.shape)) {
            if is_chosen(&target.shape) || target.lanes.iter().any(|lane| is_chosen(&lane.input)) {
                agenda.push_back((index, Ok(target.clone())));
            }
        }
        for table in tables.iter().filter(|table| is_listed(table) && is_chosen(table)) {
            if chain.lanes.iter().all(|lane| lane.input.id != table.id) {
                agenda.push_back((index, Err(table.to_string())));
            }
        }
    }
    match agenda.is_empty() && !globs.is_empty() {
        true => Err(Error::setup("the sink's `tables` leave out all of those tables")),
        false => Ok(agenda),
    }
}
