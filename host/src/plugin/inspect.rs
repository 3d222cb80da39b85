//! What a component says of itself, asked in a sandbox that grants nothing.

use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::component::{Component, exported, link};
use super::load::find;
use super::report::Description;
use super::{Compiler, Counters, remote};
use crate::config::{Config, Location, Remote, Role};
use crate::error::{Error, Result};

pub struct Inspection {
    pub role: Role,
    /// The version of the interface that it was built for.
    pub interface: String,
    pub sha256: String,
    pub bytes: usize,
    /// Without a config.
    pub about: Description,
    /// With the given config, or else with an empty one. `None` if it can't do with an empty one.
    pub configured: Option<Description>,
}

impl Inspection {
    /// `plugin` is as in a pipeline. `settings` is the inside of its `config` table, and `flag` names that in messages.
    pub async fn of(plugin: &str, settings: Option<&str>, flag: &str) -> Result<Self> {
        let text = format!(
            "sink = {{ config = {{ {} }}, plugin = 'inspected', timeout = '60s' }}\nname = 'inspect'\nsource.url = ''",
            settings.unwrap_or_default()
        );
        let pipeline = Config::parse(&text, Path::new(flag))?;
        let compiler = Compiler::new()?;
        let remote = Remote::parse(plugin).map_err(|fault| Error::setup(format!("the plugin {fault}")))?;
        let name = remote.as_ref().map_or(plugin.into(), Remote::to_string);
        let refuse = |fault: String| Error::setup(format!("the plugin `{name}` {fault}"));
        let wasm = match &remote {
            Some(remote) => {
                let fetched = remote::fetch(remote, None, compiler.cache.as_deref()).await;
                fetched.map_err(|error| Error { kind: error.kind, ..refuse(error.message) })?.into()
            }
            None => find(plugin, Path::new("")).map_err(refuse)?,
        };
        let (role, interface) = exported(&compiler, &wasm).map_err(refuse)?;
        let mut entry = pipeline.sinks[0].clone();
        (entry.role, entry.name, entry.plugin.at) = (role, name.clone(), Location(name.clone()));
        let linked = link(&compiler, &wasm, role).map_err(refuse)?;
        let mut component = Component::new(linked, &entry, &pipeline, &Arc::default(), Counters::default());

        let about = component.describe(None).await?;
        component.schema = about.schema.clone();
        let configured = match component.describe(Some(component.settings()?)).await {
            Err(error) if settings.is_some() => return Err(error),
            described => described.ok(),
        };
        Ok(Self { role, interface, sha256: hex::encode(Sha256::digest(&wasm)), bytes: wasm.len(), about, configured })
    }
}
