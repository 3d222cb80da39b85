//! What the library asks and tells, from any of its threads.

use std::sync::{Mutex, MutexGuard};

use rdkafka::ClientContext;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::fault::Fault;
use crate::librdkafka::is_refused_login;
use crate::mutex::lock;
use crate::plugin::bindings::host::Level;
use crate::plugin::net::{is_granted, place};
use crate::plugin::output::Voice;

pub struct Watch {
    grants: Vec<String>,
    voice: Voice,
    news: Mutex<News>,
}

#[derive(Default)]
pub struct News {
    /// What has put an end to the producer.
    pub end: Option<Fault>,
    /// The last failure of a connection, until something succeeds.
    pub trouble: Option<String>,
    pub reports: Vec<Report>,
}

/// What has become of a message.
pub struct Report {
    pub index: usize,
    pub partition: i32,
    pub code: Code,
}

impl ClientContext for Watch {}

impl Watch {
    pub fn new(grants: Vec<String>, voice: Voice) -> Self {
        Self { grants, voice, news: Mutex::default() }
    }

    pub fn news(&self) -> MutexGuard<'_, News> {
        lock(&self.news)
    }

    /// Whether all these brokers are granted. If not, that is the producer's end.
    pub fn admits<'a>(&self, brokers: impl IntoIterator<Item = (&'a str, u16)>) -> bool {
        let denied = brokers.into_iter().filter(|(host, port)| !is_granted(&self.grants, host, *port));
        let denied: Vec<String> = denied.map(|(host, port)| format!("\"{}\"", place(host, port))).collect();
        if !denied.is_empty() {
            let list = denied.join(", ");
            let message = format!("the cluster has brokers that it is not allowed to reach; add {list} to `allow.net`");
            self.news().end.get_or_insert(Fault::lasting(message));
        }
        denied.is_empty()
    }

    pub fn note(&self, line: &str) {
        self.voice.log(Level::Debug, &format!("librdkafka: {line}"));
    }

    pub fn failed(&self, code: Code, reason: &str) {
        let mut news = self.news();
        match code {
            _ if is_refused_login(code, reason) => {
                news.end.get_or_insert(Fault::lasting(format!("the login was refused: {reason}")));
            }
            // It follows the error that has the cause.
            Code::AllBrokersDown if news.trouble.is_some() => {}
            _ => news.trouble = Some(reason.replace("ssl.ca.location", "the plugin's `tls.ca`")),
        }
    }
}
