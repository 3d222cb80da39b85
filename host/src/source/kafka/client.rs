//! A consumer of the library's, what it says of its connections, and its messages as plain data.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr};
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

use super::member::Seat;
use crate::change::Stamp;
use crate::error::{Error, Result};
use crate::librdkafka::is_refused_login;
use crate::mutex::lock;

/// Nearly every call of the library can block.
pub async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(call).await.map_err(|cause| Error::failure(cause.to_string()))?
}

#[derive(Default)]
pub struct Listener {
    brokers: String,
    /// What trying again won't mend.
    refusal: Mutex<Option<Error>>,
    /// The last failure of a connection.
    trouble: Mutex<Option<String>>,
    pub seat: Seat,
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        tracing::debug!("librdkafka: {line}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let refusal = match advice(code) {
            Some(advice) => Some(format!("{reason}; {advice}")),
            None => is_refused_login(code, reason).then(|| format!("the login was refused: {reason}")),
        };
        match refusal {
            Some(refusal) => *lock(&self.refusal) = Some(Error::failure(refusal).within(&self.brokers)),
            // It follows the error that has the cause.
            None if matches!(code, Code::AllBrokersDown | Code::PartitionEOF) => {}
            None => *lock(&self.trouble) = Some(reason.replace("ssl.ca.location", "the URL's `tls-ca`")),
        }
    }
}

impl ConsumerContext for Listener {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        self.seat.rebalance(consumer, event, partitions);
    }
}

/// For the errors that last.
fn advice(code: Code) -> Option<&'static str> {
    match code {
        Code::TopicAuthorizationFailed => Some("the user needs Read on the topic, and on its `.tables`"),
        Code::GroupAuthorizationFailed => Some("the user needs Read on the group, which has the pipeline's `name`"),
        Code::InvalidSessionTimeout => Some("give the URL a `session-timeout` that the brokers allow"),
        Code::InconsistentGroupProtocol => Some("other consumers use the group; give the workers another `name`"),
        _ => None,
    }
}

pub struct Client(Option<Arc<BaseConsumer<Listener>>>);

impl Client {
    /// Does not wait for a connection.
    pub fn new(config: &ClientConfig) -> Result<Self> {
        let listener =
            Listener { brokers: config.get("bootstrap.servers").unwrap_or_default().into(), ..Listener::default() };
        match config.create_with_context(listener) {
            Ok(consumer) => Ok(Self(Some(Arc::new(consumer)))),
            // The whole error would quote the value, which may be a password.
            Err(KafkaError::ClientConfig(_, _, key, _)) => Err(Error::setup(format!("Kafka's client refuses `{key}`"))),
            Err(cause) => Err(Error::setup(format!("can't set up Kafka's client: {cause}"))),
        }
    }

    /// As far as the client has been polled.
    pub fn refusal(&self) -> Result<()> {
        lock(&self.context().refusal).clone().map_or(Ok(()), Err)
    }

    /// The error for a call that has failed.
    pub fn fault(&self, task: &str, cause: &KafkaError) -> Error {
        let (listener, code) = (self.context(), cause.rdkafka_error_code());
        let fault = format!(
            "can't {task} at {}: {}",
            listener.brokers,
            code.map_or(cause.to_string(), |code| code.to_string())
        );
        match (self.refusal(), code.and_then(advice), lock(&listener.trouble).take()) {
            (Err(refusal), ..) => refusal,
            (_, Some(advice), _) => Error::failure(format!("{fault}; {advice}")),
            (.., Some(trouble)) => Error::transient(format!("{fault}; the last failure was: {trouble}")),
            _ => Error::transient(fault),
        }
    }

    /// Returns once it has left any group, if no one else has a part of it.
    pub fn close(mut self) {
        self.0 = None;
    }
}

impl Deref for Client {
    type Target = Arc<BaseConsumer<Listener>>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only its end takes the consumer")
    }
}

impl Drop for Client {
    /// Closing waits for the brokers.
    fn drop(&mut self) {
        if let Some(consumer) = self.0.take() {
            std::thread::spawn(move || drop(consumer));
        }
    }
}

pub struct Record {
    pub offset: i64,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub stamp: Result<Stamp, &'static str>,
    /// The header that makes it the beginning or the end of a barrier.
    pub barrier: Option<String>,
}

impl Record {
    pub fn of(message: &BorrowedMessage<'_>) -> Self {
        // A header's name may be any bytes, at which the crate's accessors panic, so these are looked up by name.
        let header = |name| header(message, name).map(String::from_utf8_lossy);
        let foreign = "it has no `tailrace.stamp`, so it is not from a `kafka` sink with `for-workers`";
        Self {
            offset: message.offset(),
            key: message.key().unwrap_or_default().into(),
            value: message.payload().unwrap_or_default().into(),
            stamp: header(c"tailrace.stamp").ok_or(foreign).and_then(|text| text.parse()),
            barrier: header(c"tailrace.barrier").map(Into::into),
        }
    }
}

fn header<'a>(message: &'a BorrowedMessage<'_>, name: &std::ffi::CStr) -> Option<&'a [u8]> {
    let (mut headers, mut value, mut size) = (std::ptr::null_mut(), std::ptr::null(), 0);
    let found = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
    // SAFETY: the message owns its headers and their values, and outlives the result. Each pointer is used only after
    // the call that sets it has succeeded.
    unsafe {
        let is_there = rdkafka::bindings::rd_kafka_message_headers(message.ptr(), &raw mut headers) == found
            && rdkafka::bindings::rd_kafka_header_get_last(headers, name.as_ptr(), &raw mut value, &raw mut size)
                == found;
        (is_there && !value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), size))
    }
}
