//! Pulls a component by the OCI distribution protocol: a manifest, and then the one layer that is WebAssembly.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::web::{Reply, Web, too_large};
use super::{LARGEST_PLUGIN, digest, login};
use crate::config::{Artifact, Remote, is_local, sha256};
use crate::error::{Error, Result};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
                         application/vnd.docker.distribution.manifest.v2+json, \
                         application/vnd.docker.distribution.manifest.list.v2+json";
const LARGEST_MANIFEST: u64 = 4 << 20;
const PUSH: &str = "Push the component by itself, as with `oras push REFERENCE plugin.wasm:application/wasm`";

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Descriptor>,
    /// An index has these in their place.
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    annotations: Value,
    platform: Value,
}

impl Descriptor {
    fn is_wasm(&self) -> bool {
        let title = self.annotations["org.opencontainers.image.title"].as_str().unwrap_or_default();
        self.media_type.ends_with("wasm") || title.ends_with(".wasm") || self.platform["architecture"] == "wasm"
    }

    /// It is checked, since it becomes a part of a URL.
    fn reference(&self) -> Result<String> {
        let digits =
            sha256(&self.digest).ok_or_else(|| Error::setup("its manifest has a digest that is no SHA-256"))?;
        Ok(format!("sha256:{digits}"))
    }
}

pub async fn pull(web: &Web, remote: &Remote, artifact: &Artifact, pin: Option<&str>) -> Result<Vec<u8>> {
    let (repository, origin) = (&artifact.repository, remote.url.clone());
    let mut registry =
        Registry { web, remote, repository, may_be_plain: is_local(&origin), origin, authorization: None };
    let mut manifest = registry.manifest(&artifact.reference).await?;
    if !manifest.manifests.is_empty() {
        manifest = registry.manifest(&choose(&manifest.manifests, None)?.reference()?).await?;
    }
    let layer = choose(&manifest.layers, pin)?;
    if layer.size > LARGEST_PLUGIN {
        return Err(too_large(LARGEST_PLUGIN));
    }
    registry.content("blobs", &layer.reference()?, "*/*", LARGEST_PLUGIN).await
}

fn choose<'a>(parts: &'a [Descriptor], pin: Option<&str>) -> Result<&'a Descriptor> {
    let pinned = pin.and_then(|pin| parts.iter().find(|part| part.digest.strip_prefix("sha256:") == Some(pin)));
    let components: Vec<&Descriptor> = parts.iter().filter(|part| part.is_wasm()).collect();
    match (pinned, &components[..], parts) {
        (Some(part), ..) | (_, &[part], _) => Ok(part),
        (_, [], [only]) if !only.media_type.contains("tar") => Ok(only),
        (_, [], _) => Err(Error::setup(format!("it holds no WebAssembly file, or only inside an image. {PUSH}"))),
        (_, several, _) => Err(Error::setup(format!("it holds {} WebAssembly files. {PUSH}", several.len()))),
    }
}

struct Registry<'a> {
    web: &'a Web,
    remote: &'a Remote,
    repository: &'a str,
    origin: Url,
    authorization: Option<String>,
    /// As for Docker, a registry on this machine may be without TLS. The first request shows whether it is.
    may_be_plain: bool,
}

impl Registry<'_> {
    async fn manifest(&mut self, reference: &str) -> Result<Manifest> {
        let text = self.content("manifests", reference, MANIFESTS, LARGEST_MANIFEST).await?;
        let server = self.origin.authority();
        serde_json::from_slice(&text).map_err(|_| Error::setup(format!("{server} sent no manifest; is it a registry?")))
    }

    /// What is asked for by its digest must have it.
    async fn content(&mut self, kind: &str, reference: &str, accept: &str, limit: u64) -> Result<Vec<u8>> {
        let path = format!("/v2/{}/{kind}/{reference}", self.repository);
        let mut reply = self.get(&path, accept).await?;
        // Only the registry itself may say where the login goes.
        if reply.status() == StatusCode::UNAUTHORIZED && reply.url.origin() == self.origin.origin() {
            self.authorization = login::answer(self.web, &reply, self.remote, self.repository).await?;
            reply = self.get(&path, accept).await?;
        }
        let content = reply.success(login::WAY_IN)?.body(limit).await?;
        if reference.strip_prefix("sha256:").is_some_and(|wanted| wanted != digest(&content)) {
            return Err(Error::failure(format!("{} sent something else for {reference}", self.origin.authority())));
        }
        Ok(content)
    }

    async fn get(&mut self, path: &str, accept: &str) -> Result<Reply> {
        let mut url = self.origin.clone();
        url.set_path(path);
        let secure = self.web.get(&url, accept, self.authorization.as_deref()).await;
        let may_be_plain = std::mem::take(&mut self.may_be_plain);
        if !may_be_plain || !secure.as_ref().is_err_and(|error| !error.message.contains("certificate")) {
            return secure;
        }
        url.set_scheme("http").ok();
        let Ok(plain) = self.web.get(&url, accept, None).await else { return secure };
        self.origin.set_scheme("http").ok();
        Ok(plain)
    }
}
