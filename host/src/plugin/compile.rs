//! Compiling components, with a cache for each user.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::Imports;
use super::cache;
use super::instance::State;
use crate::error::{Error, Result};

/// How long a plugin may compute before the host looks at its timeout.
const TIME_SLICE: Duration = Duration::from_millis(50);
/// In a backtrace. A panic takes a dozen before the first of its author's.
const MOST_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(32);

#[derive(Clone)]
pub struct Compiler {
    pub(super) linker: Linker<State>,
    pub(super) cache: Option<PathBuf>,
}

impl Compiler {
    pub fn new() -> Result<Self> {
        let build = || -> wasmtime::Result<Linker<State>> {
            let mut config = wasmtime::Config::new();
            let engine = Engine::new(config.epoch_interruption(true).wasm_backtrace_max_frames(MOST_FRAMES))?;
            let mut linker = Linker::new(&engine);
            wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
            wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
            Imports::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            super::encoded::link(&mut linker)?;
            super::lent::link(&mut linker)?;
            let ticking = engine.weak();
            std::thread::Builder::new().name("plugin-clock".into()).spawn(move || {
                while ticking.upgrade().inspect(Engine::increment_epoch).is_some() {
                    std::thread::sleep(TIME_SLICE);
                }
            })?;
            Ok(linker)
        };
        let linker = build().map_err(|cause| Error::failure(format!("can't set up the plugin sandbox: {cause:#}")))?;
        Ok(Self { linker, cache: cache::folder() })
    }

    pub(super) fn compile(&self, wasm: &[u8]) -> wasmtime::Result<Component> {
        let engine = self.linker.engine();
        let Some(folder) = &self.cache else { return Component::from_binary(engine, wasm) };
        let mut compatibility = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compatibility);
        let name = format!("{}-{:016x}", hex::encode(Sha256::digest(wasm)), compatibility.finish());

        if let Some(code) = cache::load(folder, &name)
            // SAFETY: this is native code that `serialize` made. Only this user can write to the folder, no
            // third party's plugin is granted it, and its digest shows that the file is whole.
            && let Ok(component) = unsafe { Component::deserialize(engine, code) }
        {
            return Ok(component);
        }
        let component = Component::from_binary(engine, wasm)?;
        if let Err(cause) = cache::save(folder, &name, &component.serialize()?) {
            tracing::debug!("can't cache a compiled plugin in {}: {cause}", folder.display());
        }
        Ok(component)
    }
}
