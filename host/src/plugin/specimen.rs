//! A plugin under test. It has the same sandbox as in a pipeline, but all that it reaches is a stand-in.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response};
use wasmtime::component::InstancePre;
use wasmtime_wasi::{FsPerms, HostMonotonicClock, HostWallClock, WasiCtx};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use super::component::{Component, exported, link};
use super::instance::State;
use super::load::find;
use super::output::{Printed, Voice};
use super::{Code, Compiler, Counters};
use crate::config::{Allow, PluginConfig, Role, TestConfig};
use crate::error::{Error, Result};
use crate::format::Context;

const LARGEST_REQUEST: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
    Log(tracing::Level),
}

pub trait Surroundings: Send + Sync {
    /// The folder to open for the plugin under this name.
    fn folder(&self, dir: &str) -> std::io::Result<PathBuf>;

    fn env(&self) -> &[(String, String)];

    /// How far the plugin's clocks are ahead.
    fn skipped(&self) -> Duration;

    /// `None` denies the request.
    fn answer(&self, request: Request<Bytes>) -> Option<Response<Bytes>>;

    /// A whole message of the log, or any part of a stream. It still has its secrets.
    fn hear(&self, channel: Channel, text: &[u8]);
}

/// A component that is compiled, for any number of configs.
pub struct Candidate {
    pub role: Role,
    /// As a pipeline would name it.
    pub name: String,
    linked: InstancePre<State>,
}

impl Candidate {
    pub fn load(compiler: &Compiler, plugin: &str) -> Result<Self> {
        let refuse = |fault: String| Error::setup(format!("the plugin `{plugin}` {fault}"));
        let wasm = find(plugin, Path::new("")).map_err(refuse)?;
        let (role, _) = exported(compiler, &wasm).map_err(refuse)?;
        let name = Path::new(plugin).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { role, name, linked: link(compiler, &wasm, role).map_err(refuse)? })
    }

    /// Has the plugin check its config.
    pub async fn configure(&self, config: &TestConfig, context: Context) -> Result<Specimen> {
        let TestConfig { plugin, pipeline, dirs, .. } = config;
        let mut component = Component::new(self.linked.clone(), plugin, pipeline, &context.into(), Counters::default());
        component.schema = component.describe(None).await?.schema;
        let settings = component.settings()?;
        let voice = Voice::new(&plugin.name, &settings.secrets, Arc::default());
        let about = component.describe(Some(settings)).await?;
        if let Some(place) = about.needs.net.first() {
            return Err(Error::setup(format!(
                "the {plugin} needs a connection to {}, and a test can stand in only for HTTP. Try it in a pipeline",
                voice.clean(place)
            )));
        }
        let undeclared = dirs.iter().filter(|dir| !about.needs.dirs.contains(dir));
        component.granted.dirs = about.needs.dirs.iter().chain(undeclared).cloned().collect();
        component.keeps_state = about.keeps_state;
        Ok(Specimen { component, voice, servers: about.needs.http })
    }
}

/// A candidate with its config.
pub struct Specimen {
    component: Component,
    voice: Voice,
    /// Those that it has declared for HTTP.
    servers: Vec<String>,
}

impl Specimen {
    pub fn within(&self, surroundings: Arc<dyn Surroundings>) -> Box<dyn Code> {
        Box::new(Component { surroundings: Some(surroundings), ..self.component.clone() })
    }

    pub fn config(&self) -> Arc<PluginConfig> {
        self.component.config.clone()
    }

    pub fn has_declared(&self, place: &str) -> bool {
        self.servers.iter().any(|server| super::http::covers(server, place))
    }

    /// The text less the secrets of the config.
    pub fn hide(&self, text: &str) -> String {
        self.voice.without_secrets(text)
    }
}

pub(super) fn wasi(surroundings: &Arc<dyn Surroundings>, granted: &Allow, voice: &Voice) -> Result<WasiCtx> {
    let mut wasi = WasiCtx::builder();
    for dir in &granted.dirs {
        let mut open = || -> wasmtime::Result<()> {
            wasi.preopened_dir(surroundings.folder(dir)?, dir, FsPerms::ReadWrite).map(drop)
        };
        open().map_err(|cause| Error::failure(format!("can't open a folder for `{dir}`: {cause:#}")))?;
    }
    let clock = Clock { surroundings: surroundings.clone(), start: Instant::now() };
    wasi.envs(surroundings.env()).wall_clock(clock.clone()).monotonic_clock(clock);
    Ok(wasi.stdout(Printed::output(voice)).stderr(Printed::new(voice)).build())
}

pub(super) async fn answer(
    surroundings: Arc<dyn Surroundings>,
    request: Request<WasiBody>,
) -> Result<Response<WasiBody>, HttpError> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, LARGEST_REQUEST).collect().await;
    let body = body.map_err(|cause| HttpError::InternalError(Some(cause.to_string())))?;
    let response = surroundings.answer(Request::from_parts(head, body.to_bytes()));
    Ok(response
        .ok_or(HttpError::HttpRequestDenied)?
        .map(|body| Full::new(body).map_err(HttpError::from).boxed_unsync()))
}

#[derive(Clone)]
struct Clock {
    surroundings: Arc<dyn Surroundings>,
    start: Instant,
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default() + self.surroundings.skipped()
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        (self.start.elapsed() + self.surroundings.skipped()).as_nanos() as u64
    }
}
