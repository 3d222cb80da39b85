//! A component that is compiled and linked, from which instances are made.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::Value;
use wasmtime::component::{Component as Compiled, InstancePre, Resource};

use super::bindings::sink::{Sink, SinkPre};
use super::bindings::transform::{Transform, TransformPre};
use super::grants::Folders;
use super::instance::{Instance, State};
use super::read_back::ReadBackInstance;
use super::report::{Counters, Description};
use super::sink::SinkInstance;
use super::transform::TransformInstance;
use super::{Code, Compiler, Fault, ReadBack, SinkOpening, SinkStart, Surroundings, TransformStart};
use crate::config::{Allow, Config, PluginConfig, Resolved, Role, TlsFiles};
use crate::error::{Error, Result};
use crate::format::Context;
use crate::mutex::lock;
use crate::throttle::Throttle;

/// The versions of the interface that begin like this are loaded.
const INTERFACE: &str = "1.";
const BUILD: &str = "build it for the target wasm32-wasip2, against tailrace's WIT";

#[derive(Clone)]
pub struct Component {
    pub config: Arc<PluginConfig>,
    pub linked: InstancePre<State>,
    pub counters: Counters,
    pub throttle: Arc<Throttle>,
    pub folders: Folders,
    pub granted: Allow,
    pub tls: TlsFiles,
    pub context: Arc<Context>,
    pub keeps_state: bool,
    /// Of its config.
    pub schema: Value,
    /// In a test, these take the place of the world.
    pub surroundings: Option<Arc<dyn Surroundings>>,
    pub(super) recent: Arc<Mutex<Recent>>,
}

/// The config that the last instance was given.
#[derive(Default)]
pub(super) struct Recent {
    settings: Resolved,
    is_held: bool,
}

impl Component {
    /// It is granted nothing yet.
    pub fn new(
        linked: InstancePre<State>,
        entry: &PluginConfig,
        pipeline: &Config,
        context: &Arc<Context>,
        counters: Counters,
    ) -> Self {
        Self {
            linked,
            config: Arc::new(entry.clone()),
            counters,
            throttle: Arc::default(),
            folders: Folders::new(pipeline),
            granted: Allow::default(),
            tls: TlsFiles::default(),
            context: context.clone(),
            keeps_state: false,
            schema: Value::Null,
            surroundings: None,
            recent: Arc::default(),
        }
    }

    /// The plugin's config, with its files read afresh unless it is [held](Code::hold_settings).
    pub fn settings(&self) -> Result<Resolved> {
        let mut recent = self.recent();
        if !recent.is_held {
            recent.settings = self.config.settings.resolve(&self.schema)?;
        }
        Ok(recent.settings.clone())
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        lock(&self.recent)
    }

    pub async fn describe(&self, settings: Option<Resolved>) -> Result<Description> {
        let config = settings.as_ref().map(|settings| settings.json.clone());
        let (mut instance, exports) = Instance::new(self, &Allow::default(), settings.unwrap_or_default()).await?;
        let describe = async {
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
            described.await?;
            instance.take_back(about)
        };
        describe.await.map_err(|fault| Error::setup(fault.into_error().message))
    }
}

#[async_trait]
impl Code for Component {
    async fn open_transform(&self, start: TransformStart) -> Result<Box<dyn super::Transform>, Fault> {
        Ok(Box::new(TransformInstance::open(self, start).await?))
    }

    async fn open_sink(&self, start: SinkStart) -> Result<(Box<dyn super::Sink>, SinkOpening), Fault> {
        let (instance, opening) = SinkInstance::open(self, start).await?;
        Ok((Box::new(instance), opening))
    }

    async fn read_back(&self, start: SinkStart) -> Result<Option<Box<dyn ReadBack>>, Fault> {
        let Some(instance) = ReadBackInstance::connect(self, start).await? else { return Ok(None) };
        Ok(Some(Box::new(instance)))
    }

    fn hold_settings(&self, is_held: bool) {
        self.recent().is_held = is_held;
    }

    fn reaches_out(&self) -> bool {
        !self.granted.net.is_empty() || !self.granted.http.is_empty()
    }
}

fn compile(compiler: &Compiler, wasm: &[u8]) -> Result<Compiled, String> {
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
        [0, b'a', b's', b'm', ..] => return Err(format!("is a core WebAssembly module, not a component; {BUILD}")),
        _ => return Err(format!("is not a WebAssembly file; {BUILD}, and name the .wasm file")),
    }
    compiler.compile(wasm).map_err(|cause| format!("is not a valid component ({cause:#}); {BUILD}"))
}

/// The version of the interface in which it exports this role, if it does.
fn version_of(component: &Compiled, role: Role) -> Option<String> {
    let (interface, kind) = (format!("tailrace:plugin/{}-plugin@", role.name()), component.component_type());
    kind.exports(component.engine()).find_map(|(name, _)| name.strip_prefix(&interface).map(String::from))
}

/// A component's role, and its version of the interface. A refusal goes on from the plugin's name.
pub fn exported(compiler: &Compiler, wasm: &[u8]) -> Result<(Role, String), String> {
    let component = compile(compiler, wasm)?;
    let found = [Role::Transform, Role::Sink].into_iter().find_map(|role| Some((role, version_of(&component, role)?)));
    found.ok_or_else(|| format!("exports neither a transform nor a sink; {BUILD}"))
}

/// A refusal goes on from the plugin's name.
pub fn link(compiler: &Compiler, wasm: &[u8], role: Role) -> Result<InstancePre<State>, String> {
    let component = compile(compiler, wasm)?;
    let version = |role: Role| version_of(&component, role);
    match (version(role), [Role::Transform, Role::Sink].map(version)) {
        (Some(version), _) if version.starts_with(INTERFACE) => {}
        (Some(version), _) => {
            return Err(format!(
                "was built for version {version} of the plugin interface, and this tailrace has {INTERFACE}x. Run a \
                 tailrace that has that version, or {BUILD}"
            ));
        }
        (_, [Some(_), _]) => return Err("is a transform, not a sink; list it under [[transform]]".into()),
        (_, [_, Some(_)]) => return Err("is a sink, not a transform; list it under [[sink]]".into()),
        _ => return Err(format!("exports neither a transform nor a sink; {BUILD}")),
    }
    let linked = compiler.linker.instantiate_pre(&component).and_then(|linked| match role {
        Role::Transform => TransformPre::new(linked.clone()).and(Ok(linked)),
        Role::Sink => SinkPre::new(linked.clone()).and(Ok(linked)),
    });
    linked.map_err(|cause| format!("needs an interface that this tailrace lacks ({cause:#}); {BUILD}"))
}
