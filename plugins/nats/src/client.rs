//! A connection that has logged in, and its requests and replies.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tailrace_sdk::{Failure, Result};

use crate::config::Login;
use crate::wire::{Frame, PATIENCE, Wire};

#[derive(Deserialize)]
struct Info {
    max_payload: usize,
    #[serde(default)]
    tls_required: bool,
    #[serde(default)]
    tls_available: bool,
    #[serde(default)]
    nonce: String,
    cluster: Option<String>,
}

pub struct Client {
    wire: Wire,
    pub max_payload: usize,
    pub is_clustered: bool,
    /// With a request's number, the subject of its reply.
    inbox: String,
    /// How many requests have been made, and how many of those have had their replies.
    asked: usize,
    answered: usize,
    unsent: Vec<u8>,
}

impl Client {
    pub fn connect(Login { url, credentials }: &Login) -> Result<Self> {
        let mut wire = Wire::connect(url)?;
        let Frame::Info(info) = wire.next_frame()? else { return Err(wire.garbled()) };
        let info: Info = serde_json::from_str(&info).map_err(|_| wire.garbled())?;
        let is_secure = info.tls_required || url.scheme == "tls";
        if is_secure && !info.tls_required && !info.tls_available {
            return Err(Failure::Fatal(format!("{} offers no TLS; set it up there, or use nats://", wire.place)));
        }
        if is_secure {
            wire.start_tls()?;
        }

        let mut hello = json!({
            "name": "tailrace", "lang": "rust", "version": env!("CARGO_PKG_VERSION"), "protocol": 1,
            "verbose": false, "tls_required": is_secure, "headers": true, "no_responders": true,
        });
        match (&url.user, &url.password) {
            (Some(user), Some(password)) => (hello["user"], hello["pass"]) = (json!(user), json!(password)),
            (Some(token), None) => hello["auth_token"] = json!(token),
            (None, _) => {}
        }
        if let Some(credentials) = credentials {
            hello["sig"] = json!(credentials.sign(&info.nonce));
            match &credentials.jwt {
                Some(jwt) => hello["jwt"] = json!(jwt),
                None => hello["nkey"] = json!(credentials.public_key()),
            }
        }
        let inbox = format!("_INBOX.{:016x}.", RandomState::new().hash_one(0_u8));
        wire.send(format!("CONNECT {hello}\r\nSUB {inbox}* 1\r\nPING\r\n").as_bytes())?;
        let (mut max_payload, is_clustered) = (info.max_payload, info.cluster.is_some());
        loop {
            match wire.next_frame()? {
                Frame::Pong => {
                    return Ok(Self {
                        wire,
                        max_payload,
                        is_clustered,
                        inbox,
                        asked: 0,
                        answered: 0,
                        unsent: Vec::new(),
                    });
                }
                Frame::Info(info) => max_payload = payload_limit(&info).unwrap_or(max_payload),
                Frame::Ping | Frame::Message { .. } => {}
            }
        }
    }

    pub fn place(&self) -> &str {
        &self.wire.place
    }

    /// Adds a request to those that `replies` sends. `headers` is a whole block, or empty.
    pub fn ask(&mut self, subject: &str, headers: &str, payload: &[u8]) {
        let (reply, size) = (format!("{}{}", self.inbox, self.asked), headers.len() + payload.len());
        let start = match headers.len() {
            0 => format!("PUB {subject} {reply} {size}\r\n"),
            length => format!("HPUB {subject} {reply} {length} {size}\r\n{headers}"),
        };
        self.unsent.extend_from_slice(start.as_bytes());
        self.unsent.extend_from_slice(payload);
        self.unsent.extend_from_slice(b"\r\n");
        self.asked += 1;
    }

    pub fn unsent(&self) -> usize {
        self.unsent.len()
    }

    /// One for each request, in their order. It is `None` where nothing listens.
    pub fn replies<T: DeserializeOwned>(&mut self) -> Result<Vec<Option<T>>> {
        self.wire.send(&std::mem::take(&mut self.unsent))?;
        let mut payloads: Vec<Option<Vec<u8>>> = vec![None; self.asked - self.answered];
        let (mut missing, mut latest) = (payloads.len(), Instant::now());
        while missing > 0 {
            match self.wire.next_frame()? {
                Frame::Message { subject, payload } => {
                    let number = subject.strip_prefix(&self.inbox).and_then(|number| number.parse::<usize>().ok());
                    let index = number.and_then(|number| number.checked_sub(self.answered));
                    if let Some(slot) = index.and_then(|index| payloads.get_mut(index)).filter(|slot| slot.is_none()) {
                        *slot = Some(payload);
                        (missing, latest) = (missing - 1, Instant::now());
                    }
                }
                Frame::Info(info) => self.max_payload = payload_limit(&info).unwrap_or(self.max_payload),
                // Pings keep the connection's own timeout from firing.
                Frame::Ping | Frame::Pong if latest.elapsed() > PATIENCE => {
                    return Err(Failure::BufferLost(format!("JetStream at {} does not answer", self.place())));
                }
                Frame::Ping | Frame::Pong => {}
            }
        }
        self.answered = self.asked;
        let foreign = |_| Failure::Fatal(format!("something other than JetStream answers at {}", self.place()));
        let parse = |payload: Vec<u8>| match payload.is_empty() {
            true => Ok(None),
            false => serde_json::from_slice(&payload).map(Some).map_err(foreign),
        };
        payloads.into_iter().flatten().map(parse).collect()
    }
}

/// An account's own limit comes in a later `INFO`.
fn payload_limit(info: &str) -> Option<usize> {
    serde_json::from_str::<Info>(info).ok().map(|info| info.max_payload)
}
