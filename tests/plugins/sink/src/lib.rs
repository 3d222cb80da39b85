//! Stands for one of three destinations, as its config says.

mod calls;
#[path = "../../cues.rs"]
mod cues;
mod flawed;
mod lines;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Description, Plugin, Result, Shape, Sink, SinkSetup, export_sink};

use crate::calls::Calls;
use crate::flawed::{Flaw, Flawed};
use crate::lines::Lines;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Config {
    /// Where to keep the events and look for cues. Without it, the calls are recorded in `box`.
    folder: Option<String>,
    #[serde(default)]
    whole_transactions: bool,
    flaw: Option<Flaw>,
}

trait Destination {
    fn learn(&mut self, _table: Shape) {}

    fn write(&mut self, batch: Batch) -> Result<()>;

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>>;

    fn close(&mut self) {}
}

struct Probe(Box<dyn Destination>);

impl Plugin for Probe {
    const NAME: &str = "probe";
    const VERSION: &str = "1.2.3";
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        needs.needs_dir(config.folder.as_deref().unwrap_or("box"));
        Ok(())
    }
}

impl Sink for Probe {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        if config.whole_transactions {
            setup.whole_transactions();
        }
        Ok(Self(match (config.flaw, config.folder) {
            (Some(flaw), _) => Box::new(Flawed::open(flaw, setup)?),
            (None, Some(folder)) => Box::new(Lines::open(folder, setup)?),
            (None, None) => Box::new(Calls::open(setup)),
        }))
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        self.0.learn(table);
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        self.0.flush(watermark)
    }

    fn close(mut self) {
        self.0.close();
    }
}

export_sink!(Probe);
