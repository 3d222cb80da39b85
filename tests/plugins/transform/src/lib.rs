//! Uses one part of the interface, or oversteps one limit, as its config says.

#[path = "../../cues.rs"]
mod cues;
mod edits;
mod excess;
mod gate;
mod lent;
mod network;
mod reach;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Description, Plugin, Result, Shape, Transform, TransformSetup, export_transform};

use crate::edits::{Edit, Editor};
use crate::excess::{Excess, Glutton};
use crate::gate::{Duty, Gate};
use crate::reach::{Explorer, Reach};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    action: Action,
    /// For `reach`: what to try, each as a verb and its arguments.
    #[serde(default)]
    steps: Vec<Vec<String>>,
    /// What to declare, each as a kind and its arguments.
    #[serde(default)]
    needs: Vec<Vec<String>>,
    /// For `obey` and `number`: where the cues are.
    #[serde(default)]
    folder: String,
    #[serde(default)]
    #[schemars(extend("writeOnly" = true))]
    token: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Action {
    Edit(Edit),
    Excess(Excess),
    Duty(Duty),
    Reach(Reach),
}

trait Job {
    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        Ok(vec![input])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()>;
}

struct Probe(Box<dyn Job>);

impl Plugin for Probe {
    const NAME: &str = "probe";
    const VERSION: &str = "1.2.3";
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        if matches!(config.action, Action::Duty(Duty::Number) | Action::Excess(Excess::HoardState | Excess::LongKey)) {
            needs.keeps_state();
        }
        for need in &config.needs {
            match need.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["net", place] => needs.needs_net(place),
                ["aws"] => needs.needs_aws(),
                ["tls", ca, cert, key] => needs.needs_tls(Some(ca), Some(cert), Some(key)),
                _ => panic!("there is no need {need:?}"),
            }
        }
        Ok(())
    }
}

impl Transform for Probe {
    fn open(config: Config, _: &TransformSetup) -> Result<Self> {
        Ok(Self(match config.action {
            Action::Edit(edit) => Box::new(Editor::new(edit)),
            Action::Excess(excess) => Box::new(Glutton::new(excess, config.token)),
            Action::Duty(duty) => Box::new(Gate::new(duty, config.folder)),
            Action::Reach(Reach::Reach) => Box::new(Explorer { steps: config.steps }),
        }))
    }

    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        self.0.map_shape(input)
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        self.0.apply(batch)
    }
}

export_transform!(Probe);
