//! From a config entry to a component that is compiled, described and granted its access.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::component::{Component, link};
use super::{Code, Compiler, Counters, grants};
use crate::config::{Config, PluginConfig};
use crate::error::{Error, Result, did_you_mean};
use crate::format::Context;

pub const LARGEST_PLUGIN: u64 = 256 << 20;

/// Each plugin that build.rs lists, by its name.
const BUNDLED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

pub struct Plugin {
    pub config: Arc<PluginConfig>,
    pub profile: Profile,
    pub code: Box<dyn Code>,
}

/// What a plugin has said of itself.
#[derive(Default)]
pub struct Profile {
    /// Its own name and version.
    pub identity: String,
    /// The real paths of the files that it writes.
    pub files: Vec<PathBuf>,
    pub keeps_state: bool,
    pub makes_tables: bool,
    /// If it hides values: a digest of its config, less the secrets.
    pub screen: Option<String>,
}

impl Plugin {
    /// Also has the plugin check its config. Nothing outside the compile cache is changed.
    pub async fn load(
        compiler: &Compiler,
        entry: &PluginConfig,
        pipeline: &Config,
        context: &Arc<Context>,
        counters: Counters,
    ) -> Result<Self> {
        let refuse = |fault: String| entry.plugin.at.fault(format!("the plugin `{}` {fault}", entry.plugin.value));
        let wasm = match &entry.remote {
            Some(remote) => super::remote::pinned(remote, entry, compiler.cache.as_deref()).await?.into(),
            None => find(&entry.plugin.value, &pipeline.folder).map_err(refuse)?,
        };
        if let Some(pin) = &entry.sha256 {
            let digest = hex::encode(Sha256::digest(&wasm));
            if digest != pin.value {
                return Err(pin.at.fault(format!("`{}` has the sha256 {digest}, not this one", entry.plugin.value)));
            }
        }
        let (bundled, role, own) = (matches!(wasm, Cow::Borrowed(_)), entry.role, compiler.clone());
        // Compiling can take many seconds, which neither a signal nor a running session must wait for.
        let linked = tokio::task::spawn_blocking(move || link(&own, &wasm, role)).await;
        let linked = linked.map_err(|cause| Error::failure(cause.to_string()))?.map_err(refuse)?;
        let mut component = Component::new(linked, entry, pipeline, context, counters);
        component.schema = component.describe(None).await?.schema;
        let settings = component.settings()?;
        let digest = hex::encode(&Sha256::digest(settings.without_secrets())[..8]);
        let about = component.describe(Some(settings)).await?;
        if about.keeps_state && entry.workers.value > 1 {
            return Err(entry.workers.at.fault(format!("the {entry} keeps state, so it can have only one worker")));
        }
        component.granted = grants::settle(entry, about.needs, bundled, pipeline, compiler.cache.as_deref())?;
        component.tls = grants::tls_files(entry, about.tls, bundled, &pipeline.folder)?;
        component.keeps_state = about.keeps_state;
        for dir in &component.granted.dirs {
            component.folders.find(dir).map_err(|fault| entry.allow.at.fault(fault))?;
        }
        let profile = Profile {
            identity: about.identity,
            files: about.files.iter().map(|file| grants::claim(entry, file, pipeline)).collect::<Result<_>>()?,
            keeps_state: about.keeps_state,
            makes_tables: about.makes_tables,
            screen: about.hides_values.then_some(digest),
        };
        Ok(Self { config: component.config.clone(), profile, code: Box::new(component) })
    }
}

pub fn find(name: &str, folder: &Path) -> Result<Cow<'static, [u8]>, String> {
    if !name.contains(['/', '.']) {
        let names: Vec<&str> = BUNDLED.iter().map(|&(name, _)| name).collect();
        let found = BUNDLED.iter().find(|(bundled, _)| bundled.eq_ignore_ascii_case(name));
        return found.map(|&(_, wasm)| wasm.into()).ok_or_else(|| {
            let (nearest, names) = (did_you_mean(name, &names), names.join(", "));
            format!("is not a bundled one{nearest} They are {names}; any other is named by the path of its .wasm file")
        });
    }
    let (path, mut wasm) = (folder.join(name), Vec::new());
    let mut read = || match std::fs::metadata(&path)? {
        found if !found.is_file() => Err(std::io::Error::other("it is not a file")),
        found if found.len() > LARGEST_PLUGIN => Err(std::io::Error::other("it is larger than the limit of 256 MiB")),
        _ => std::fs::File::open(&path)?.take(LARGEST_PLUGIN).read_to_end(&mut wasm),
    };
    read().map_err(|cause| format!("can't be read: {cause}"))?;
    Ok(wasm.into())
}
