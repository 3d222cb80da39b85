//! What reqsign needs of its surroundings, from the crates that the host has already.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use ring::{digest, hmac};

use crate::config::TlsFiles;
use crate::plugin::trust::{Trust, explain};

/// Short, since off EC2 the metadata's address may never answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_ANSWER: usize = 1 << 20;

pub fn new() -> std::result::Result<Context, String> {
    // A plugin's own `tls` is for its destination.
    let secure = Trust::new(TlsFiles::default()).config().map_err(|error| error.message)?;
    let mut plain = HttpConnector::new();
    plain.enforce_http(false);
    plain.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnectorBuilder::new().with_tls_config(Arc::unwrap_or_clone(secure));
    let connector = connector.https_or_http().enable_http1().wrap_connector(plain);
    let web = Web(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector));

    // An empty variable counts as unset, and one that is not UTF-8 would make reqsign's own reader panic.
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let envs = variables.filter(|(_, value)| !value.is_empty()).collect();
    let context = Context::new().with_env(StaticEnv { home_dir: std::env::home_dir(), envs }).with_http_send(web);
    Ok(context.with_file_read(Machine).with_command_execute(Machine).with_crypto(Machine))
}

#[derive(Debug)]
struct Web(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

impl Web {
    async fn exchange(&self, request: Request<Bytes>) -> std::result::Result<Response<Bytes>, String> {
        let (head, body) = self.0.request(request.map(Full::new)).await.map_err(|cause| explain(&cause))?.into_parts();
        let body = Limited::new(body, LONGEST_ANSWER).collect().await.map_err(|cause| cause.to_string())?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

impl HttpSend for Web {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, self.exchange(request)).await;
        let answer = answer.unwrap_or_else(|_| Err("no answer in time".into()));
        answer.map_err(|cause| Error::unexpected(cause).set_retryable(true))
    }
}

#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

/// For a profile's `credential_process`.
impl CommandExecute for Machine {
    async fn command_execute<'a>(&'a self, program: &'a str, arguments: &'a [&'a str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        let output = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output().await?;
        // What it says of a failure would be logged, and may hold a secret.
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: Vec::new() })
    }
}

/// To assume a profile's role, and to find its SSO token.
impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(digest: impl AsRef<[u8]>) -> Result<[u8; N]> {
    digest.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}
