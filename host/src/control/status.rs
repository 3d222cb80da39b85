//! What `status` reports. Positions and snapshots are the committed ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::change::Position;
use crate::checkpoint::{Job, LetterTally, Mode, Saved};
use crate::config::{Config, PluginConfig};
use crate::pipeline::{Live, StageLive};

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub running: bool,
    pub process: Option<u32>,
    pub phase: String,
    pub position: Option<Position>,
    pub snapshot: Option<Snapshot>,
    pub lag: Option<Lag>,
    pub transforms: Vec<Stage>,
    pub sinks: Vec<Stage>,
    pub dead_letters: LetterTally,
    pub warnings: Vec<String>,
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
    pub bytes: u64,
    /// The age of the oldest change that a sink has been given and has not flushed.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    pub plugin: String,
    /// Why its last call failed, while it is being retried.
    pub error: Option<String>,
    pub retrying: Option<Retrying>,
    /// In this run.
    pub retries: u64,
    pub counters: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Retrying {
    /// How many have failed in a row.
    pub attempts: u64,
    /// Since the first of them.
    pub seconds: f64,
    pub next_in_seconds: f64,
}

impl Status {
    /// `live` is there if this process runs the pipeline.
    pub fn new(config: &Config, saved: Saved, live: Option<&Live>) -> Self {
        let snapshot = Snapshot::new(&saved, live);
        let connected = live.filter(|live| live.source.connected.load(Ordering::Relaxed));
        let phase = match (live, connected, snapshot.as_ref().map(|snapshot| snapshot.mode)) {
            (None, ..) => "stopped",
            (_, None, _) => "starting",
            (.., Some(Mode::Blocking)) => "paused",
            (.., Some(_)) => "snapshot",
            _ => "streaming",
        };
        let lag = connected.zip(saved.checkpoint.as_ref()).map(|(live, checkpoint)| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
            let times = live.sinks.iter().map(|sink| sink.oldest_unflushed.load(Ordering::Relaxed));
            let oldest = times.filter(|&time| time != 0).fold(now, i64::min);
            let bytes = live.source.bytes_after(checkpoint.place.transaction);
            Lag { bytes, seconds: (now.saturating_sub(oldest) / 1000) as f64 / 1000.0 }
        });
        Self {
            name: config.name.clone(),
            running: live.is_some(),
            process: live.map(|_| std::process::id()),
            phase: phase.into(),
            position: saved.checkpoint.map(|checkpoint| checkpoint.position),
            snapshot,
            lag,
            transforms: stages(&config.transforms, live.map_or(&[], |live| &live.transforms)),
            sinks: stages(&config.sinks, live.map_or(&[], |live| &live.sinks)),
            dead_letters: saved.letters,
            warnings: saved.warnings,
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

fn stages(configs: &[PluginConfig], live: &[std::sync::Arc<StageLive>]) -> Vec<Stage> {
    let seconds = |time: Duration| time.as_millis() as f64 / 1000.0;
    let stage = |(index, config): (usize, &PluginConfig)| {
        let (live, now) = (live.get(index), tokio::time::Instant::now());
        let trouble = live.and_then(|live| live.trouble());
        Stage {
            name: config.name.clone(),
            plugin: config.plugin.value.clone(),
            retrying: trouble.as_ref().map(|trouble| Retrying {
                attempts: trouble.attempts,
                seconds: seconds(now - trouble.since),
                next_in_seconds: seconds(trouble.next - now),
            }),
            error: trouble.map(|trouble| trouble.message),
            retries: live.map_or(0, |live| live.retries.load(Ordering::Relaxed)),
            counters: live.map(|live| live.counters.read()).unwrap_or_default(),
        }
    };
    configs.iter().enumerate().map(stage).collect()
}
