//! Compiling components, with a cache for each user.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::Imports;
use super::instance::State;
use crate::error::{Error, Result};

/// How long a plugin may compute before the host looks at its timeout.
const TIME_SLICE: Duration = Duration::from_millis(50);
/// In a backtrace. A panic takes a dozen before the first of its author's.
const MOST_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(32);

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
        Ok(Self { linker, cache: cache_folder() })
    }

    pub(super) fn compile(&self, wasm: &[u8]) -> wasmtime::Result<Component> {
        let engine = self.linker.engine();
        let Some(folder) = &self.cache else { return Component::from_binary(engine, wasm) };
        let mut compatibility = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compatibility);
        let path = folder.join(format!("{}-{:016x}", hex::encode(Sha256::digest(wasm)), compatibility.finish()));

        let cached = std::fs::read(&path).unwrap_or_default();
        if let Some((code, digest)) = cached.split_last_chunk::<32>()
            && Sha256::digest(code)[..] == digest[..]
            // SAFETY: this is native code that `serialize` made. Only this user can write to the folder, no
            // third party's plugin is granted it, and the digest shows that the file is whole.
            && let Ok(component) = unsafe { Component::deserialize(engine, code) }
        {
            return Ok(component);
        }
        let component = Component::from_binary(engine, wasm)?;
        if let Err(cause) = save(folder, &path, &component.serialize()?) {
            tracing::debug!("can't cache a compiled plugin in {}: {cause}", folder.display());
        }
        Ok(component)
    }
}

fn save(folder: &Path, path: &Path, code: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&Sha256::digest(code))?;
    file.persist(path)?;
    Ok(())
}

/// `None` where there is no folder that only this user can write to; plugins are then compiled at each start.
fn cache_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder =
        variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("tailrace/plugins");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let found = std::fs::metadata(&folder).ok()?;
    (found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0).then_some(folder)
}
