//! Plugins that are named by a URL, pinned and cached.

mod registry;
mod web;

use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use crate::support::certificates::Authority;
use crate::support::probes::probe;
use crate::support::{Pipeline, Server};

static WASM: LazyLock<Vec<u8>> = LazyLock::new(|| std::fs::read(probe("transform")).unwrap());

fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// A pipeline with an empty cache and no stored logins, which trusts only this authority.
fn trusting(db: &Server, authority: &Authority) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.write("roots.pem", authority.pem());
    for (variable, name) in [("SSL_CERT_FILE", "roots.pem"), ("XDG_CACHE_HOME", "cache"), ("DOCKER_CONFIG", "docker")] {
        let path = pipeline.path(name);
        pipeline.env(variable, path.to_str().unwrap());
    }
    pipeline
}

/// A `[[transform]]` section for the probe, which passes its rows on and prints `reached []`.
fn unpinned(url: &str) -> String {
    format!("[[transform]]\nplugin = '{url}'\nconfig.action = 'reach'\n")
}

fn pinned(url: &str) -> String {
    format!("{}sha256 = '{}'", unpinned(url), digest(&WASM))
}
