//! The protocol's messages over a connection that the host has made.

use bytes::BytesMut;
use postgres_protocol::message::backend::Message;
use tailrace_sdk::net::{self, Connection, NetError};
use tailrace_sdk::{Failure, Result, ServerUrl};

use crate::fault::ServerError;

const READ_BYTES: u32 = 256 << 10;

pub struct Wire {
    pub connection: Connection,
    pub place: String,
    inbox: BytesMut,
}

impl Wire {
    pub fn connect(url: &ServerUrl) -> Result<Self> {
        let place = url.place();
        let connection = net::connect(&url.host, url.port, false).map_err(|error| error.into_failure(&place))?;
        Ok(Self { connection, place, inbox: BytesMut::new() })
    }

    pub fn checked<T>(&self, outcome: std::result::Result<T, NetError>) -> Result<T> {
        outcome.map_err(|error| error.into_failure(&self.place))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.checked(self.connection.write(bytes))
    }

    pub fn send(&self, message: impl FnOnce(&mut BytesMut) -> std::io::Result<()>) -> Result<()> {
        let mut out = BytesMut::new();
        message(&mut out)?;
        self.write(&out)
    }

    pub fn read(&self, limit: u32) -> Result<Vec<u8>> {
        match self.checked(self.connection.read(limit))? {
            none if none.is_empty() => Err(Failure::BufferLost(format!("{} has closed the connection", self.place))),
            bytes => Ok(bytes),
        }
    }

    pub fn receive(&mut self) -> Result<std::result::Result<Message, ServerError>> {
        loop {
            let garbled = |cause| Failure::Fatal(format!("{} does not answer as PostgreSQL does: {cause}", self.place));
            match Message::parse(&mut self.inbox).map_err(garbled)? {
                Some(Message::ErrorResponse(body)) => return Ok(Err(ServerError::of(&body))),
                Some(message) => return Ok(Ok(message)),
                None => self.inbox.extend_from_slice(&self.read(READ_BYTES)?),
            }
        }
    }
}
