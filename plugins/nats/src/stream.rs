//! The JetStream stream: finding it, creating it, and its refusals.

use serde::Deserialize;
use serde_json::json;
use tailrace_sdk::{Failure, Level, Result, log};

use crate::client::Client;
use crate::subjects;

const NOT_FOUND: u32 = 10059;
const NOT_ENABLED: [u32; 2] = [10039, 10076];
/// The message, or its headers.
const TOO_LARGE: [u32; 2] = [10054, 10097];
const ACCOUNT_IS_FULL: u32 = 10002;

#[derive(Deserialize)]
pub struct Refusal {
    /// As in HTTP.
    code: u16,
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    pub description: String,
}

impl Refusal {
    pub fn is_too_large(&self) -> bool {
        TOO_LARGE.contains(&self.err_code)
    }

    pub fn may_pass(&self) -> bool {
        (matches!(self.code, 409 | 429 | 503) || self.err_code == ACCOUNT_IS_FULL)
            && !NOT_ENABLED.contains(&self.err_code)
    }
}

#[derive(Deserialize)]
struct Answer {
    error: Option<Refusal>,
    config: Option<Stream>,
}

#[derive(Deserialize)]
pub struct Stream {
    pub name: String,
    #[serde(default)]
    subjects: Vec<String>,
    /// Not above zero where there is no limit.
    #[serde(default)]
    max_msg_size: i64,
    #[serde(default)]
    no_ack: bool,
    #[serde(default)]
    pub num_replicas: u32,
}

impl Stream {
    /// One that exists is used as it is.
    pub fn find_or_create(client: &mut Client, name: &str, pattern: &str) -> Result<Self> {
        let mut answer = call(client, &format!("INFO.{name}"), "")?;
        if answer.error.as_ref().is_some_and(|refusal| refusal.err_code == NOT_FOUND) {
            let config = json!({"name": name, "subjects": [pattern], "storage": "file"});
            answer = call(client, &format!("CREATE.{name}"), &config.to_string())?;
            if answer.error.is_none() {
                log(Level::Info, &format!("created the stream {name} for {pattern}"));
            }
        }
        let fault = |cause: &str| format!("can't use the stream {name} for {pattern} at {}: {cause}", client.place());
        match (answer.error, answer.config) {
            (Some(refusal), _) if refusal.may_pass() => Err(Failure::BufferLost(fault(&refusal.description))),
            (Some(refusal), _) => Err(Failure::Fatal(fault(&refusal.description))),
            (None, Some(stream)) if !stream.no_ack => Ok(stream),
            (None, _) => Err(Failure::Fatal(fault("it acknowledges nothing; turn its `no_ack` off"))),
        }
    }

    pub fn largest_message(&self) -> usize {
        usize::try_from(self.max_msg_size).ok().filter(|&size| size > 0).unwrap_or(usize::MAX)
    }

    pub fn ensure_takes(&self, subject: &str) -> Result<()> {
        if self.subjects.iter().any(|pattern| subjects::covers(pattern, subject)) {
            return Ok(());
        }
        Err(Failure::Fatal(format!(
            "the stream {} does not take the subject {subject}; add it to the stream's subjects, or set another \
             `stream` or `subject`",
            self.name
        )))
    }
}

fn call(client: &mut Client, action: &str, request: &str) -> Result<Answer> {
    client.ask(&format!("$JS.API.STREAM.{action}"), "", request.as_bytes());
    client.replies::<Answer>()?.pop().flatten().ok_or_else(|| {
        Failure::BufferLost(format!("JetStream does not answer at {}; is the server run with -js?", client.place()))
    })
}
