//! What a running pipeline shows of itself, beyond what it has committed, and where commands reach it.

use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::gate::Gate;
use crate::plugin::{Counters, Plugin};
use crate::source::{Arrivals, Gauges};

pub struct Live {
    pub source: Arc<Gauges>,
    pub transforms: Vec<Arc<StageLive>>,
    pub sinks: Vec<Arc<StageLive>>,
    pub gate: Gate,
    pub(super) arrivals: watch::Sender<Arrivals>,
}

pub struct StageLive {
    pub name: String,
    pub counters: Counters,
    /// The commit time of a sink's oldest unflushed change, in microseconds since 1970; 0 if it has none.
    pub oldest_unflushed: AtomicI64,
    error: Mutex<Option<String>>,
}

impl Live {
    pub(super) fn new(transforms: &[Arc<Plugin>], sinks: &[Arc<Plugin>]) -> Self {
        let stage = |plugin: &Arc<Plugin>| {
            let (name, counters) = (plugin.config.name.clone(), plugin.counters.clone());
            Arc::new(StageLive { name, counters, oldest_unflushed: AtomicI64::new(0), error: Mutex::default() })
        };
        Self {
            source: Arc::default(),
            gate: Gate::default(),
            arrivals: watch::Sender::default(),
            transforms: transforms.iter().map(stage).collect(),
            sinks: sinks.iter().map(stage).collect(),
        }
    }
}

impl StageLive {
    /// Why its last call failed, until one succeeds.
    pub fn error(&self) -> Option<String> {
        self.error.lock().ok()?.clone()
    }

    pub(super) fn set_error(&self, error: Option<String>) {
        if let Ok(mut shown) = self.error.lock() {
            *shown = error;
        }
    }
}
