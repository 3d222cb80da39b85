//! Logging in to a registry, as the Docker and ORAS clients do.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::WWW_AUTHENTICATE;
use serde_json::Value;
use url::Url;

use super::web::{Reply, Web};
use crate::config::Remote;
use crate::error::{Error, Result};

pub const WAY_IN: &str = "put `USER:TOKEN@` before the registry, or run `docker login` or `oras login` without a \
                          credential helper";
const LARGEST_TOKEN: u64 = 1 << 20;

pub fn basic(login: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

/// The `Authorization` that answers a registry's 401, if there is one.
pub async fn answer(web: &Web, refusal: &Reply, remote: &Remote, repository: &str) -> Result<Option<String>> {
    let login = remote.login.as_deref().map(basic).or_else(|| stored(&remote.url));
    let challenge = refusal.header(WWW_AUTHENTICATE).unwrap_or_default();
    let bearer = challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let Some((_, parameters)) = bearer else { return Ok(login) };
    let Some(realm) = parameter(parameters, "realm") else { return Ok(None) };

    let mut url = refusal.onward(realm)?;
    url.query_pairs_mut()
        .extend_pairs(parameter(parameters, "service").map(|service| ("service", service)))
        .append_pair("scope", &format!("repository:{repository}:pull"));
    let reply = web.get(&url, "application/json", login.as_deref()).await?.success(WAY_IN)?;
    let grant: Value = serde_json::from_slice(&reply.body(LARGEST_TOKEN).await?).unwrap_or_default();
    let token = ["token", "access_token"].iter().filter_map(|key| grant[key].as_str()).find(|token| !token.is_empty());
    let token = token.ok_or_else(|| Error::failure(format!("{} gave no token", url.authority())))?;
    Ok(Some(format!("Bearer {token}")))
}

/// One of `name="value", name=value`, where a quoted value may hold commas.
fn parameter<'a>(mut rest: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, after) = rest.split_once('=')?;
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value.trim());
        }
        rest = after;
    }
}

/// What `docker login` has left in its config for this registry.
fn stored(registry: &Url) -> Option<String> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let file = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")))?.join("config.json");
    let text = std::fs::read_to_string(&file).ok()?;
    let config = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'));
    let config = config.inspect_err(|_| tracing::warn!("{} is not valid JSON", file.display())).ok()?;
    let is_registry = |key: &str| match key.rsplit("://").next().and_then(|rest| rest.split('/').next()) {
        Some("docker.io" | "index.docker.io") => registry.authority() == "registry-1.docker.io",
        server => server == Some(registry.authority()),
    };
    let mut entries = config["auths"].as_object()?.iter().filter(|(key, _)| is_registry(key));
    entries.find_map(|(_, entry)| match entry["auth"].as_str().filter(|auth| !auth.is_empty()) {
        Some(auth) => Some(format!("Basic {auth}")),
        None => Some(basic(format!("{}:{}", entry["username"].as_str()?, entry["password"].as_str()?).as_bytes())),
    })
}
