//! What `status` reports. Positions and snapshots are the committed ones.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::bottleneck::{self, Bottleneck};
use super::stage::{LastError, Source, Stage, seconds};
use crate::change::Position;
use crate::checkpoint::{Job, LetterTally, Mode, Saved};
use crate::config::Config;
use crate::pipeline::Live;
use crate::source::Retention;

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub running: bool,
    pub process: Option<u32>,
    pub phase: String,
    pub position: Option<Position>,
    pub snapshot: Option<Snapshot>,
    pub lag: Option<Lag>,
    pub retention: Option<Retention>,
    pub source: Source,
    pub transforms: Vec<Stage>,
    pub sinks: Vec<Stage>,
    pub dead_letters: LetterTally,
    pub warnings: Vec<String>,
    pub last_error: Option<LastError>,
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub mode: Mode,
    /// The tables that are not finished, or are queued.
    pub tables: Vec<String>,
    pub rows: u64,
    pub estimated_rows: u64,
    pub seconds_left: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Lag {
    /// From the committed position to the end of the server's log.
    pub bytes: Option<u64>,
    /// A worker's measure of the same, in its partitions.
    pub messages: Option<u64>,
    /// The age of the oldest change that a sink has not flushed, wherever it waits.
    pub seconds: f64,
}

impl Status {
    /// `live` is there if this process runs the pipeline.
    pub fn new(config: &Config, saved: Saved, live: Option<&Live>) -> Self {
        let (snapshot, running) = (Snapshot::new(&saved, live), live.map(Live::stages));
        let (config, transforms, sinks) = match &running {
            Some(running) => (&running.config, &running.transforms[..], &running.sinks[..]),
            None => (config, &[][..], &[][..]),
        };
        // A state without a checkpoint lacks the first snapshot too, though the source may have connected since.
        let connected = live.filter(|live| saved.checkpoint.is_some() && live.source.connected.load(Ordering::Relaxed));
        let phase = match (live, connected, snapshot.as_ref().map(|snapshot| snapshot.mode)) {
            (None, ..) => "stopped",
            (_, None, _) => "starting",
            (.., Some(Mode::Blocking)) => "paused",
            (.., Some(_)) => "snapshot",
            _ => "streaming",
        };
        let (age, mut source) = (live.and_then(Live::lag), Source::new(config, live));
        let lag = live.zip(age).zip(saved.checkpoint.as_ref()).map(|((live, age), checkpoint)| {
            let messages = live.source.messages_after(&checkpoint.position);
            let bytes = messages.is_none().then(|| live.source.bytes_after(checkpoint.place.transaction));
            Lag { bytes, messages, seconds: seconds(age) }
        });
        let mut running = transforms.iter().chain(sinks).map(|live| &**live);
        let (mut stages, loads): (Vec<_>, Vec<_>) =
            config.plugins().map(|plugin| Stage::new(plugin, running.next())).unzip();
        let has_more = |live: &Live| live.source.snapshot().is_some() || live.source.unread_since().is_some();
        match bottleneck::find(&loads, connected.and(age), source.error.is_some() || connected.is_some_and(has_more)) {
            Some(Bottleneck::Source) => source.bottleneck = true,
            Some(Bottleneck::Stage(index)) => stages[index].bottleneck = true,
            None => {}
        }
        let (sinks, retention) =
            (stages.split_off(config.transforms.len()), live.and_then(|live| live.source.retention()));
        Self {
            name: config.name.clone(),
            running: live.is_some(),
            process: live.map(|_| std::process::id()),
            phase: phase.into(),
            position: saved.checkpoint.map(|checkpoint| checkpoint.position),
            snapshot,
            lag,
            source,
            transforms: stages,
            sinks,
            dead_letters: saved.letters,
            warnings: retention
                .iter()
                .filter_map(|retention| retention.warning.clone())
                .chain(saved.warnings)
                .collect(),
            retention,
            last_error: live.and_then(LastError::new),
        }
    }
}

impl Snapshot {
    fn new(saved: &Saved, live: Option<&Live>) -> Option<Self> {
        let jobs = saved.jobs.values().filter(|job| !job.is_cancelled);
        let queued = saved.requests.values().flat_map(|request| &request.tables);
        let first = saved.requests.values().next().map(|request| request.manner.mode());
        let mode = jobs.clone().map(|job| job.mode).min().or(first)?;

        let (mut tables, mut seen) = (Vec::from_iter(jobs.clone().map(|job| job.table.clone())), BTreeSet::new());
        tables.extend(queued.clone().map(ToString::to_string));
        tables.retain(|table| seen.insert(table.clone()));
        let rows = jobs.clone().map(|job| job.rows_read).sum();
        let left_of =
            |job: &Job| if job.has_reads_left() { job.rows_expected.saturating_sub(job.rows_read) } else { 0 };
        let left: u64 = jobs.map(left_of).chain(queued.map(|table| table.estimated_rows)).sum();
        let time_left = live.and_then(|live| live.source.snapshot()?.time_for(left)).filter(|_| left > 0);
        Some(Self {
            mode,
            tables,
            rows,
            estimated_rows: rows + left,
            seconds_left: time_left.map(|time| time.as_secs() + 1),
        })
    }
}
