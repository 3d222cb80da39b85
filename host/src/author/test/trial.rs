//! One run of a plugin in a world of its own, with its calls repeated as a pipeline would, but with no waiting.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::folder::{Folder, Tree};
use super::script::Script;
use super::world::World;
use crate::change::{Batch, Lsn};
use crate::checkpoint::{Checkpoint, Mark, Watermark};
use crate::config::{PluginConfig, TestConfig};
use crate::error::{Error, Result};
use crate::pipeline::Intake;
use crate::plugin::{Code, Fault, Specimen};

/// In a row, with no request accepted on the way.
pub const MOST_RETRIES: usize = 20;
const MOST_CALLS: usize = 2000;
const USUAL_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(86_400);

/// Why a trial can't go on.
pub enum Mishap {
    Trap(Error),
    /// The plugin has asked for that.
    Stop(Error),
    /// It asks to be opened anew.
    Lost(String),
    Unanswered(String),
    /// It did something that a pipeline would not get past.
    Misconduct(String),
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trap(error) | Self::Stop(error) => error.fmt(f),
            Self::Lost(message) | Self::Unanswered(message) | Self::Misconduct(message) => message.fmt(f),
        }
    }
}

/// What all the trials of a case have in common.
pub struct Bench {
    pub specimen: Specimen,
    pub config: TestConfig,
    pub seed: Arc<Tree>,
}

impl Bench {
    /// The one that the case's script was written for.
    pub fn main_trial(&self) -> Result<Trial> {
        self.trial(Script::new(&self.config.replies, false))
    }

    pub fn side_trial(&self) -> Result<Trial> {
        self.trial(Script::new(&self.config.replies, true))
    }

    fn trial(&self, script: Script) -> Result<Trial> {
        let folder = Folder::new(&self.seed)
            .map_err(|cause| Error::failure(format!("can't make a temporary folder for the plugin: {cause}")))?;
        let world = Arc::new(World::new(&self.config, folder, script));
        let (code, config) = (self.specimen.within(world.clone()), self.specimen.config());
        Ok(Trial { world, code, config, spent: Cell::default() })
    }
}

pub struct Trial {
    pub world: Arc<World>,
    pub code: Box<dyn Code>,
    pub config: Arc<PluginConfig>,
    /// In calls, since it was last taken.
    pub spent: Cell<Duration>,
}

impl Trial {
    pub async fn call<T>(&self, mut call: impl AsyncFnMut() -> Result<T, Fault>) -> Result<T, Mishap> {
        let (mut calls, mut fruitless) = (0, 0);
        loop {
            let (accepted, began) = (self.world.journal().accepted, Instant::now());
            let (outcome, took) = (call().await, began.elapsed());
            self.spent.set(self.spent.get() + took);
            let mut journal = self.world.journal();
            if let Some(complaint) = journal.unanswered.take() {
                return Err(Mishap::Unanswered(complaint));
            }
            if journal.overflows() {
                return Err(Mishap::Misconduct("its output is larger than the limit of 1 GiB".into()));
            }
            let (message, delay) = match outcome {
                Ok(value) => return Ok(value),
                Err(Fault::Retry { message, delay }) => (message, delay),
                Err(Fault::Lost(message)) if took >= self.config.timeout => return Err(Mishap::Misconduct(message)),
                Err(Fault::Lost(message)) => return Err(Mishap::Lost(message)),
                Err(Fault::Stop(error)) => return Err(Mishap::Stop(error)),
                Err(trap) => return Err(Mishap::Trap(trap.into_error())),
            };
            (calls, fruitless) = (calls + 1, if journal.accepted > accepted { 0 } else { fruitless + 1 });
            if fruitless > MOST_RETRIES || calls > MOST_CALLS {
                return Err(Mishap::Misconduct(format!("{message}; it still asks for a retry after {calls} calls")));
            }
            journal.skipped += delay.unwrap_or(USUAL_DELAY).min(LONGEST_DELAY);
        }
    }
}

/// What a sink with this watermark is given of these batches: the changes that it lacks, and tables announced first.
pub fn admit(intake: &mut Intake, batches: Vec<Arc<Batch>>, passed: &Watermark) -> Vec<Arc<Batch>> {
    let checkpoint = Checkpoint::between(Lsn::default().into(), 0);
    let mark = Mark { sequence: 0, checkpoint, between_transactions: true, urgent: false };
    intake.admit(batches, &mark, passed).into_iter().map(|(batch, _)| batch).collect()
}
