//! `schema`: the config's JSON Schema, with the keys of each bundled plugin as that plugin gives them.

use super::plugin_inspect::BUNDLED;
use super::say;
use crate::config::{Bundled, schema};
use crate::error::Result;
use crate::plugin::Inspection;

pub async fn execute() -> Result<()> {
    let mut bundled = Vec::new();
    for &[name, ..] in BUNDLED {
        let found = Inspection::of(name, None, "schema").await?;
        bundled.push(Bundled { name, role: found.role, schema: found.about.schema });
    }
    say(format_args!("{:#}", schema(&bundled)));
    Ok(())
}
