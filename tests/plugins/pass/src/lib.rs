//! Leaves every batch as it is, so that all it costs is a stage and a call into the sandbox.

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Plugin, Result, Transform, TransformSetup, export_transform};

#[derive(Deserialize, JsonSchema)]
struct Pass;

impl Plugin for Pass {
    const NAME: &str = "pass";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Self;
}

impl Transform for Pass {
    fn open(config: Self, _: &TransformSetup) -> Result<Self> {
        Ok(config)
    }

    fn apply(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }
}

export_transform!(Pass);
