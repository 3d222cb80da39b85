//! From a config entry to a component that is compiled, described and granted its access.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, InstancePre, Resource};

use super::bindings::sink::{Sink, SinkPre};
use super::bindings::transform::{Transform, TransformPre};
use super::instance::{Instance, State};
use super::report::{Counters, Description};
use super::{Compiler, grants};
use crate::config::{Allow, Config, PluginConfig, Resolved, Role};
use crate::error::{Error, Result, did_you_mean};

const LARGEST_PLUGIN: u64 = 256 << 20;

macro_rules! bundle {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")))),*] };
}
const BUNDLED: &[(&str, &[u8])] = bundle!("mask", "file", "stdout", "http");

pub struct Plugin {
    pub config: PluginConfig,
    /// Its own name and version.
    pub identity: String,
    pub counters: Counters,
    /// The real paths of the files that it writes.
    pub files: Vec<PathBuf>,
    pub(super) component: InstancePre<State>,
    pub(super) folder: PathBuf,
    pub(super) granted: Allow,
    schema: Value,
}

impl Plugin {
    /// Also has the plugin check its config. Nothing outside the compile cache is changed.
    pub async fn load(compiler: &Compiler, entry: &PluginConfig, pipeline: &Config) -> Result<Self> {
        let refuse = |fault: String| entry.plugin.at.fault(format!("the plugin `{}` {fault}", entry.plugin.value));
        let wasm = find(&entry.plugin.value, &pipeline.folder).map_err(refuse)?;
        if let Some(pin) = &entry.sha256 {
            let digest = hex::encode(Sha256::digest(&wasm));
            if !digest.eq_ignore_ascii_case(pin.value.trim()) {
                return Err(pin.at.fault(format!("`{}` has the sha256 {digest}, not this one", entry.plugin.value)));
            }
        }
        let mut plugin = Self {
            component: link(compiler, &wasm, entry.role).map_err(refuse)?,
            config: entry.clone(),
            identity: String::new(),
            counters: Counters::default(),
            files: Vec::new(),
            folder: pipeline.folder.clone(),
            granted: Allow::default(),
            schema: Value::Null,
        };
        plugin.schema = plugin.describe(None).await?.schema;
        let description = plugin.describe(Some(plugin.settings()?)).await?;
        plugin.identity = description.identity;
        let bundled = matches!(wasm, Cow::Borrowed(_));
        plugin.granted = grants::settle(entry, description.needs, bundled, pipeline, compiler.cache.as_deref())?;
        plugin.files =
            description.files.iter().map(|file| grants::claim(entry, file, pipeline)).collect::<Result<_>>()?;
        Ok(plugin)
    }

    /// The plugin's config, with its files read afresh.
    pub(super) fn settings(&self) -> Result<Resolved> {
        self.config.settings.resolve(&self.schema)
    }

    async fn describe(&self, settings: Option<Resolved>) -> Result<Description> {
        let config = settings.as_ref().map(|settings| settings.json.clone());
        let (mut instance, exports) = Instance::new(self, &Allow::default(), settings.unwrap_or_default()).await?;
        let about = instance.lend(Description { config, ..Description::default() })?;
        let borrowed = Resource::new_borrow(about.rep());
        let described = instance.call(async |store| match self.config.role {
            Role::Sink => {
                Sink::new(&mut *store, &exports)?.tailrace_plugin_sink_plugin().call_describe(store, borrowed).await
            }
            Role::Transform => {
                let world = Transform::new(&mut *store, &exports)?;
                world.tailrace_plugin_transform_plugin().call_describe(store, borrowed).await
            }
        });
        described.await.map_err(|fault| Error::setup(fault.into_error().message))?;
        instance.take_back(about)
    }
}

fn find(name: &str, folder: &Path) -> Result<Cow<'static, [u8]>, String> {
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

fn link(compiler: &Compiler, wasm: &[u8], role: Role) -> Result<InstancePre<State>, String> {
    const BUILD: &str = "build it for the target wasm32-wasip2, against tailrace's WIT";
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
        [0, b'a', b's', b'm', ..] => return Err(format!("is a core WebAssembly module, not a component; {BUILD}")),
        _ => return Err("is not a WebAssembly file".into()),
    }
    let component = compiler.compile(wasm).map_err(|cause| format!("is not a valid component: {cause:#}"))?;
    match [Role::Transform, Role::Sink].map(|role| exports(&component, role)) {
        _ if exports(&component, role) => {}
        [true, _] => return Err("is a transform, not a sink; list it under [[transform]]".into()),
        [_, true] => return Err("is a sink, not a transform; list it under [[sink]]".into()),
        _ => return Err(format!("exports neither a transform nor a sink; {BUILD}")),
    }
    let linked = compiler.linker.instantiate_pre(&component).and_then(|linked| match role {
        Role::Transform => TransformPre::new(linked.clone()).and(Ok(linked)),
        Role::Sink => SinkPre::new(linked.clone()).and(Ok(linked)),
    });
    linked.map_err(|cause| format!("needs an interface that this tailrace lacks ({cause:#}); {BUILD}"))
}

fn exports(component: &Component, role: Role) -> bool {
    let interface = format!("tailrace:plugin/{}-plugin@", role.name());
    component.component_type().exports(component.engine()).any(|(name, _)| name.starts_with(&interface))
}
