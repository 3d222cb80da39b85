//! One POST to the service, with the headers that the config asks for.

use hmac::{Hmac, KeyInit};
use tailrace_sdk::http::{Headers, Request, Response, Url};
use tailrace_sdk::{Description, Failure, Result};

use crate::body::{Body, Packing};
use crate::config::Config;
use crate::oauth::Tokens;

pub struct Service {
    url: Url,
    headers: Headers,
    packing: Packing,
    /// Empty for none.
    key_header: String,
    signature_header: String,
    tokens: Option<Tokens>,
}

impl Service {
    pub fn new(config: &Config) -> Result<Self> {
        let url = Url::parse("url", &config.url)?;
        let mut headers = Headers::parse("headers", &config.headers)?;
        if !headers.has("Content-Type") {
            headers = headers.with("Content-Type", "application/x-ndjson")?;
        }
        if config.gzip {
            headers = claim(headers, "gzip", "Content-Encoding")?.with("Content-Encoding", "gzip")?;
        }
        if config.oauth.is_some() {
            headers = claim(headers, "oauth", "Authorization")?;
        }
        let key_header = config.idempotency_header.clone().unwrap_or_else(|| "Idempotency-Key".into());
        if !key_header.is_empty() {
            headers = claim(headers, "idempotency-header", &key_header)?;
        }
        let (mut signer, mut signature_header) = (None, String::new());
        if let Some(signature) = &config.signature {
            if signature.secret.is_empty() {
                return Err(Failure::bad_config("signature.secret", "must not be empty"));
            }
            signer = Some(Hmac::new_from_slice(signature.secret.as_bytes())?);
            signature_header = signature.header.clone().unwrap_or_else(|| "X-Signature-256".into());
            headers = claim(headers, "signature.header", &signature_header)?;
        }
        let tokens = config.oauth.as_ref().map(Tokens::new).transpose()?;
        Ok(Self { url, headers, packing: Packing { gzip: config.gzip, signer }, key_header, signature_header, tokens })
    }

    pub fn declare(&self, needs: &Description) {
        needs.needs_http(&self.url.place());
        self.tokens.iter().for_each(|tokens| needs.needs_http(&tokens.place()));
    }

    /// `lines` must give the same text each time. `occasion` goes into the idempotency key with it.
    pub fn post<L: Iterator<Item = Vec<u8>>>(&mut self, occasion: &str, lines: impl Fn() -> L) -> Result<Response> {
        let body = self.packing.measure(occasion, lines());
        // A server that refuses a token may hang up before its answer can be read.
        let response = self.send(&body, lines());
        let response = response.inspect_err(|_| self.tokens.iter_mut().for_each(Tokens::forget))?;
        match &mut self.tokens {
            Some(tokens) if response.status() == 401 => tokens.forget(),
            _ => return Ok(response),
        }
        drop(response);
        self.send(&body, lines())
    }

    fn send(&mut self, body: &Body, lines: impl Iterator<Item = Vec<u8>>) -> Result<Response> {
        let mut headers = self.headers.clone();
        if !self.key_header.is_empty() {
            headers = headers.with(&self.key_header, &body.key)?;
        }
        if let Some(signature) = &body.signature {
            headers = headers.with(&self.signature_header, signature)?;
        }
        if let Some(tokens) = &mut self.tokens {
            headers = headers.with("Authorization", &tokens.authorization()?)?;
        }
        let request = Request::post(&self.url, headers);
        match &body.kept {
            Some(pieces) => request.send_pieces(body.length, pieces),
            None => request.send_pieces(body.length, self.packing.pack(lines)),
        }
    }
}

/// Reserves a header for the config's `key`, so that no two keys set the same one.
fn claim(headers: Headers, key: &str, name: &str) -> Result<Headers> {
    if headers.has(name) {
        let fault = format!("sets the header `{name}`, which `headers` or another key sets too; take one of them out");
        return Err(Failure::bad_config(key, fault));
    }
    headers.with(name, "").map_err(|_| Failure::bad_config(key, "can't be sent as a header"))
}
