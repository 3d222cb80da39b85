//! A connection that has logged in, and pipelines of commands on it.

use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;
use tailrace_sdk::net::{self, Connection};
use tailrace_sdk::{Failure, Result, ServerUrl};

use crate::refusal;

const PATIENCE_MS: u64 = 60_000;
const USUAL_LARGEST_VALUE: usize = 512 << 20;

/// Commands as they are sent.
#[derive(Default)]
pub struct Commands {
    bytes: Vec<u8>,
    count: usize,
}

impl Commands {
    pub fn push(&mut self, words: &[&[u8]]) {
        self.length(b'*', words.len());
        for word in words {
            self.length(b'$', word.len());
            self.bytes.extend_from_slice(word);
            self.bytes.extend_from_slice(b"\r\n");
        }
        self.count += 1;
    }

    fn length(&mut self, kind: u8, length: usize) {
        self.bytes.push(kind);
        self.bytes.extend_from_slice(length.to_string().as_bytes());
        self.bytes.extend_from_slice(b"\r\n");
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

pub struct Client {
    pub place: String,
    connection: Connection,
}

impl Client {
    pub fn connect(url: &ServerUrl) -> Result<Self> {
        let place = url.place();
        let connection = net::connect(&url.host, url.port, url.scheme == "rediss");
        let client = Self { connection: connection.map_err(|error| error.into_failure(&place))?, place };
        client.connection.set_timeout(PATIENCE_MS);
        match (&url.user, &url.password) {
            (Some(user), Some(password)) => drop(client.call(&[b"AUTH", user.as_bytes(), password.as_bytes()])?),
            (None, Some(password)) => drop(client.call(&[b"AUTH", password.as_bytes()])?),
            (_, None) => {}
        }
        if !url.path.is_empty() {
            client.call(&[b"SELECT", url.path.as_bytes()])?;
        }
        Ok(client)
    }

    /// The server hangs up on a longer one. Hosted servers often refuse to tell, and have the usual limit.
    pub fn largest_value(&self) -> Result<usize> {
        let mut commands = Commands::default();
        commands.push(&[b"CONFIG", b"GET", b"proto-max-bulk-len"]);
        let told = match self.exchange(&commands)?.as_slice() {
            [OwnedFrame::Array(pair)] => match pair.as_slice() {
                [_, OwnedFrame::BulkString(digits)] => String::from_utf8_lossy(digits).parse().ok(),
                _ => None,
            },
            _ => None,
        };
        Ok(told.unwrap_or(USUAL_LARGEST_VALUE))
    }

    pub fn call(&self, words: &[&[u8]]) -> Result<OwnedFrame> {
        let mut commands = Commands::default();
        commands.push(words);
        Ok(self.run(&commands)?.pop().unwrap_or(OwnedFrame::Null))
    }

    /// A reply for each command, unless one is an error.
    pub fn run(&self, commands: &Commands) -> Result<Vec<OwnedFrame>> {
        let replies = self.exchange(commands)?;
        self.check(&replies).map(|()| replies)
    }

    pub fn check(&self, replies: &[OwnedFrame]) -> Result<()> {
        replies.iter().try_for_each(|reply| match reply {
            OwnedFrame::Error(error) => Err(refusal::explain(&self.place, error)),
            _ => Ok(()),
        })
    }

    fn exchange(&self, commands: &Commands) -> Result<Vec<OwnedFrame>> {
        for piece in commands.bytes.chunks(1 << 20) {
            self.connection.write(piece).map_err(|error| error.into_failure(&self.place))?;
        }
        let garbled = |_| Failure::Fatal(format!("{} does not answer as Redis does; check `url`", self.place));
        let (mut replies, mut received, mut taken) = (Vec::new(), Vec::new(), 0);
        while replies.len() < commands.count {
            if let Some((reply, size)) = decode(&received[taken..]).map_err(garbled)? {
                replies.push(reply);
                taken += size;
                continue;
            }
            let bytes = self.connection.read(256 << 10).map_err(|error| error.into_failure(&self.place))?;
            if bytes.is_empty() {
                // It may have said why.
                self.check(&replies)?;
                return Err(Failure::BufferLost(format!("{} closed the connection", self.place)));
            }
            received.extend(bytes);
        }
        Ok(replies)
    }
}
