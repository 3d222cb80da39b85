//! A message that the stream has yet to acknowledge.

use std::rc::Rc;

use tailrace_sdk::{Batch, Message};

pub struct Outgoing {
    pub subject: Rc<str>,
    /// Empty for an announcement.
    pub id: String,
    pub value: Vec<u8>,
    /// The lines for the key, and the format's own.
    headers: String,
    pub batch: Rc<Batch>,
    pub origin: u32,
}

impl Outgoing {
    pub fn new(message: Message, subject: Rc<str>, id_suffix: &str, batch: Rc<Batch>) -> Self {
        let Message { origin, mut id, key, value, headers, .. } = message;
        if !id.is_empty() {
            id.push_str(id_suffix);
        }
        let key = key.map(|key| ("Tailrace-Key".to_owned(), String::from_utf8_lossy(&key).into_owned()));
        let headers = key.into_iter().chain(headers).map(|(name, json)| line(&name, &harmless(&json))).collect();
        Self { subject, id, value, headers, batch, origin }
    }

    /// With `previous`, the stream stores it only right after the message with that id.
    pub fn headers(&self, previous: Option<&str>) -> String {
        let id = if self.id.is_empty() { String::new() } else { line("Nats-Msg-Id", &self.id) };
        let condition = previous.map(|previous| line("Nats-Expected-Last-Msg-Id", previous)).unwrap_or_default();
        format!("NATS/1.0\r\n{id}{condition}{}\r\n", self.headers)
    }
}

fn line(name: &str, value: &str) -> String {
    format!("{name}: {value}\r\n")
}

/// The same JSON. Some servers find their own headers' names anywhere in the block, even inside a value.
fn harmless(json: &str) -> String {
    json.replace("Nats-", "Nats\\u002d").replace(['\r', '\n'], " ")
}
