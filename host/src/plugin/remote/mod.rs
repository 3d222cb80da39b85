//! Components from a web server or an OCI registry.
//!
//! Trust rests on the pin alone: what is fetched or cached is checked against it before it is compiled.

mod login;
mod registry;
mod web;

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use self::web::Web;
use super::load::LARGEST_PLUGIN;
use crate::config::{PluginConfig, Remote};
use crate::error::{Error, Result};

/// The component of a config's entry, which is fetched only if the cache lacks it.
pub async fn pinned(remote: &Remote, entry: &PluginConfig, cache: Option<&Path>) -> Result<Vec<u8>> {
    let Some(pin) = &entry.sha256 else {
        let advice = match fetch(remote, None, cache).await {
            Ok(wasm) => format!("If you trust what is there now, give it this line:\nsha256 = \"{}\"", digest(&wasm)),
            Err(error) => format!("Also, it {error}"),
        };
        return Err(entry.plugin.at.fault(format!("the plugin `{remote}` needs a `sha256` to pin it. {advice}")));
    };
    let cached = cache.and_then(|cache| std::fs::read(place(cache, remote, &pin.value)).ok());
    if let Some(wasm) = cached.filter(|wasm| digest(wasm) == pin.value) {
        return Ok(wasm);
    }
    let fetched = fetch(remote, Some(&pin.value), cache).await;
    fetched.map_err(|error| Error { message: format!("{}: the plugin `{remote}` {error}", entry.plugin.at.0), ..error })
}

/// Whatever is there now. A refusal goes on from the plugin's name.
pub async fn fetch(remote: &Remote, pin: Option<&str>, cache: Option<&Path>) -> Result<Vec<u8>> {
    tracing::info!("fetching {remote}");
    let download = async {
        let web = Web::new()?;
        match &remote.artifact {
            Some(artifact) => registry::pull(&web, remote, artifact, pin).await,
            None => {
                let reply = web.get(&remote.url, "*/*", remote.login.as_deref().map(login::basic).as_deref()).await?;
                reply.success("put `USER:PASSWORD@` before the host")?.body(LARGEST_PLUGIN).await
            }
        }
    };
    let wasm = download.await.map_err(|error| error.within("can't be fetched"))?;
    if !wasm.starts_with(b"\0asm") {
        return Err(Error::setup("is not a WebAssembly file; name the .wasm file itself, not a page or an archive"));
    }
    let digest = digest(&wasm);
    if pin.is_some_and(|pin| pin != digest) {
        return Err(Error::setup(format!(
            "has the sha256 {digest}, not the one in `sha256`. If you expect a new version, pin that one"
        )));
    }
    let no_cache = || std::io::Error::other("set XDG_CACHE_HOME to a folder that only this user can write to");
    if let Err(cause) = cache.ok_or_else(no_cache).and_then(|cache| keep(cache, &place(cache, remote, &digest), &wasm))
    {
        tracing::warn!("{remote} can't be cached, so each start needs its server: {cause}");
    }
    Ok(wasm)
}

/// The URL counts too. Else a new version's URL with the old pin would run the old version, and say nothing.
fn place(cache: &Path, remote: &Remote, pin: &str) -> PathBuf {
    cache.join(format!("{pin}-{:.16}.wasm", digest(remote.identity().as_bytes())))
}

/// The file is synced, so that a start after a power cut needs no network.
fn keep(cache: &Path, path: &Path, wasm: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(cache)?;
    file.write_all(wasm)?;
    file.persist(path)?.sync_all()
}

fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}
