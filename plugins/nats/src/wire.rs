//! The lines and payloads that a server sends.

use std::time::Duration;

use tailrace_sdk::net::{self, Connection, TlsCheck};
use tailrace_sdk::{Failure, Result, ServerUrl};

pub const PATIENCE: Duration = Duration::from_secs(30);
/// Far more than any line or reply that this sink asks for.
const LONGEST: usize = 8 << 20;

pub enum Frame {
    Info(String),
    Ping,
    Pong,
    /// A reply with headers and no payload is the server's word that nothing listens.
    Message {
        subject: String,
        payload: Vec<u8>,
    },
}

pub struct Wire {
    pub place: String,
    connection: Connection,
    received: Vec<u8>,
    /// How much of `received` has been taken.
    taken: usize,
}

impl Wire {
    pub fn connect(url: &ServerUrl) -> Result<Self> {
        let place = url.place();
        let connection = net::connect(&url.host, url.port, false).map_err(|error| error.into_failure(&place))?;
        connection.set_timeout(PATIENCE.as_millis() as u64);
        Ok(Self { place, connection, received: Vec::new(), taken: 0 })
    }

    pub fn start_tls(&mut self) -> Result<()> {
        // Nothing that came in plain text may pass for the server's word from here on.
        self.taken = self.received.len();
        self.connection.start_tls(TlsCheck::IssuerAndName).map_err(|error| error.into_failure(&self.place))
    }

    pub fn send(&self, bytes: &[u8]) -> Result<()> {
        self.connection.write(bytes).map_err(|error| error.into_failure(&self.place))
    }

    pub fn next_frame(&mut self) -> Result<Frame> {
        let line = self.line()?;
        let (verb, rest) = line.split_once(' ').unwrap_or((line.as_str(), ""));
        match verb {
            "INFO" => Ok(Frame::Info(rest.into())),
            "PING" => self.send(b"PONG\r\n").map(|()| Frame::Ping),
            "PONG" => Ok(Frame::Pong),
            "MSG" | "HMSG" => self.message(rest, verb == "HMSG"),
            "-ERR" => Err(self.refusal(rest.trim_matches('\''))),
            _ => Err(self.garbled()),
        }
    }

    /// The words are `subject sid [reply] [header-size] size`.
    fn message(&mut self, words: &str, has_headers: bool) -> Result<Frame> {
        let mut sizes = words.split_whitespace().rev().map_while(|word| word.parse::<usize>().ok());
        let size = sizes.next().filter(|&size| size <= LONGEST).ok_or_else(|| self.garbled())?;
        let headers = if has_headers { sizes.next().filter(|&headers| headers <= size) } else { Some(0) };
        let headers = headers.ok_or_else(|| self.garbled())?;
        while self.received.len() - self.taken < size + 2 {
            self.receive()?;
        }
        let payload = self.received[self.taken..][headers..size].to_vec();
        self.taken += size + 2;
        Ok(Frame::Message { subject: words.split(' ').next().unwrap_or_default().into(), payload })
    }

    fn line(&mut self) -> Result<String> {
        loop {
            let rest = &self.received[self.taken..];
            if let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
                self.taken += end + 1;
                return Ok(String::from_utf8_lossy(&rest[..end]).trim_end().into());
            }
            if rest.len() > LONGEST {
                return Err(self.garbled());
            }
            self.receive()?;
        }
    }

    fn receive(&mut self) -> Result<()> {
        self.received.drain(..std::mem::take(&mut self.taken));
        let bytes = self.connection.read(64 << 10).map_err(|error| error.into_failure(&self.place))?;
        if bytes.is_empty() {
            return Err(Failure::BufferLost(format!("{} closed the connection", self.place)));
        }
        self.received.extend(bytes);
        Ok(())
    }

    pub fn garbled(&self) -> Failure {
        Failure::Fatal(format!("{} does not answer as a NATS server does; check `url`", self.place))
    }

    fn refusal(&self, cause: &str) -> Failure {
        let (said, cause) = (format!("{} answered \"{cause}\"", self.place), cause.to_lowercase());
        if cause.starts_with("authorization violation") {
            Failure::Fatal(format!("{said}; check the user and password or the token in `url`, or `credentials`"))
        } else if cause.starts_with("permissions violation") {
            Failure::Fatal(format!(
                "{said}; the user must publish to its subjects and `$JS.API.STREAM.>`, and subscribe to `_INBOX.>`"
            ))
        } else if cause.starts_with("maximum control line") {
            Failure::Fatal(format!("{said}; raise its `max_control_line`, or shorten `subject`"))
        } else {
            Failure::BufferLost(said)
        }
    }
}
