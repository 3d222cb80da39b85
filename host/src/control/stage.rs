//! What `status` reports of the source, of each plugin, and of the last error.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::bottleneck::Load;
use crate::config::{Config, PluginConfig};
use crate::pipeline::{Live, Mishap, StageLive};
use crate::source;

const SOURCE_REMEDY: &str = "Nothing is lost: the pipeline starts again from its position, for as long as it takes. If \
    this lasts, see that the server is up and can be reached from here; `tailrace check` tests that.";
const PLUGIN_REMEDY: &str = "If this lasts, mend the service that the plugin calls, or change the plugin's config and \
    run `tailrace reload`.";

/// Counts are of this run.
#[derive(Serialize, Deserialize)]
pub struct Source {
    /// The scheme of its URL.
    pub kind: String,
    pub rows: u64,
    pub restarts: u64,
    /// Why it is not connected.
    pub error: Option<String>,
    pub bottleneck: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    pub plugin: String,
    /// Why its last call failed, while it is being retried.
    pub error: Option<String>,
    pub retrying: Option<Retrying>,
    /// In this run.
    pub retries: u64,
    pub counters: BTreeMap<String, u64>,
    /// Those that it was given.
    pub rows: u64,
    pub memory_bytes: u64,
    /// Both from 0 to 1.
    pub busy: f64,
    pub queue: f64,
    pub bottleneck: bool,
    #[serde(skip)]
    pub totals: Totals,
}

/// What only the metrics show. It is read with the rest, since a reload may move the stages at any moment.
#[derive(Default)]
pub struct Totals {
    pub seconds: f64,
    pub flushes: u64,
    pub letters: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Retrying {
    /// How many have failed in a row.
    pub attempts: u64,
    /// Since the first of them.
    pub seconds: f64,
    pub next_in_seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct LastError {
    pub message: String,
    pub remedy: String,
    pub seconds_ago: f64,
}

pub(super) fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

/// Whether an error that ended a session is a plugin's. Those name it first; a reload may have removed it since.
fn is_a_plugins(mishap: &Mishap) -> bool {
    ["a sink ", "sink `", "transform `"].iter().any(|subject| mishap.message.starts_with(subject))
}

fn remedy(mishap: &Mishap, config: &Config) -> String {
    if !is_a_plugins(mishap) {
        return SOURCE_REMEDY.into();
    }
    let plugin = config.plugins().find(|plugin| mishap.message.starts_with(&plugin.to_string()));
    let patience = match plugin.and_then(|plugin| plugin.retry_for) {
        Some(limit) => format!("for {} (its `retry-for`), and then the run stops", humantime::format_duration(limit)),
        None => "for as long as it takes".into(),
    };
    format!("Nothing is lost: the position waits while this is tried again, {patience}. {PLUGIN_REMEDY}")
}

impl Source {
    pub(super) fn new(config: &Config, live: Option<&Live>) -> Self {
        let outage = live.and_then(Live::outage).filter(|mishap| !is_a_plugins(mishap));
        Self {
            kind: source::kind(config),
            rows: live.map_or(0, |live| live.source.rows()),
            restarts: live.map_or(0, |live| live.restarts.load(Ordering::Relaxed)),
            error: outage.map(|mishap| mishap.message),
            bottleneck: false,
        }
    }
}

impl Stage {
    pub(super) fn new(config: &PluginConfig, live: Option<&StageLive>) -> (Self, Load) {
        let named = Self { name: config.name.clone(), plugin: config.plugin.value.clone(), ..Self::default() };
        let Some(live) = live else { return (named, Load::default()) };
        let (trouble, now) = (live.trouble(), Instant::now());
        let load = Load {
            is_retrying: trouble.is_some(),
            busy: (live.counters.calls.recently() / config.workers.value.max(1) as f64)
                .max(live.syncs.recently())
                .min(1.0),
            blocking: live.meter.blocking.recently(),
            longest_wait: live.meter.longest_wait(),
        };
        let (count, share) = (|count: &AtomicU64| count.load(Ordering::Relaxed), |share: f64| (share * 100.0).round());
        let stage = Self {
            retrying: trouble.as_ref().map(|trouble| Retrying {
                attempts: trouble.attempts,
                seconds: seconds(now - trouble.since),
                next_in_seconds: seconds(trouble.next - now),
            }),
            error: trouble.map(|trouble| trouble.message),
            retries: count(&live.retries),
            counters: live.counters.read(),
            rows: count(&live.rows),
            memory_bytes: live.counters.memory.load(Ordering::Relaxed) as u64,
            busy: share(load.busy) / 100.0,
            queue: share(live.meter.fullness()) / 100.0,
            totals: Totals {
                seconds: live.counters.calls.seconds(),
                flushes: count(&live.flushes),
                letters: count(&live.letters),
            },
            ..named
        };
        (stage, load)
    }
}

impl LastError {
    pub(super) fn new(live: &Live) -> Option<Self> {
        let stages = live.stages();
        let of_plugins = stages.transforms.iter().chain(&stages.sinks).filter_map(|stage| stage.last_failure());
        let last = of_plugins.chain(live.last_failure()).max_by_key(|mishap| mishap.at)?;
        let remedy = remedy(&last, &stages.config);
        Some(Self { seconds_ago: seconds(last.at.elapsed()), message: last.message, remedy })
    }
}
