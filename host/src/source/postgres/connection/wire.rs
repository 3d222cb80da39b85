//! A connection that speaks the simple query protocol, for replication commands and `COPY`.

use std::io;

use bytes::BytesMut;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio_postgres::config::ChannelBinding;

use super::refusal::NO_PASSWORD;
use super::transport::{NOT_POSTGRES, Transport};
use super::url::Address;
use super::{Inbox, Refusal};
use crate::error::Error;
use crate::source::postgres::cursor::Cursor;

type Result<T> = std::result::Result<T, Refusal>;

/// A result row's values, as the server's text.
pub type Row = Vec<Option<Vec<u8>>>;

const TRUSTED: u32 = 0;
const CLEAR_TEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;

pub struct Wire {
    pub inbox: Inbox,
    pub outbox: Outbox,
}

/// The writing half of a connection.
pub struct Outbox(WriteHalf<Transport>);

impl Outbox {
    pub async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message).map_err(|cause| Error::setup(format!("can't be sent to PostgreSQL: {cause}")))?;
        self.0.write_all(&message).await?;
        Ok(self.0.flush().await?)
    }

    pub async fn hang_up(&mut self) {
        let goodbye = |message: &mut BytesMut| {
            frontend::terminate(message);
            Ok(())
        };
        // The connection may be gone already, which is as good.
        self.send(goodbye).await.ok();
    }
}

impl Wire {
    pub(super) async fn log_in(
        mut transport: Transport,
        address: &Address,
        options: &str,
        replication: bool,
    ) -> Result<Self> {
        let (binding, socket) =
            (transport.binding.take().filter(|binding| !binding.is_empty()), transport.socket.take());
        let (reader, writer) = tokio::io::split(transport);
        let mut wire = Self { inbox: Inbox::new(reader, socket), outbox: Outbox(writer) };
        let mut parameters = vec![
            ("user", address.user.as_str()),
            ("database", &address.database),
            ("application_name", &address.application_name),
            ("client_encoding", "UTF8"),
            ("options", options),
        ];
        parameters.extend(replication.then_some(("replication", "database")));
        wire.outbox.send(|message| frontend::startup_message(parameters, message)).await?;
        wire.authenticate(address, binding.filter(|_| address.channel_binding != ChannelBinding::Disable)).await?;
        wire.finish().await?;
        Ok(wire)
    }

    async fn authenticate(&mut self, address: &Address, binding: Option<Vec<u8>>) -> Result<()> {
        let (method, challenge) = self.challenge().await?;
        let offers_binding =
            method == SASL && memchr::memmem::find(&challenge, sasl::SCRAM_SHA_256_PLUS.as_bytes()).is_some();
        if address.channel_binding == ChannelBinding::Require && !(offers_binding && binding.is_some()) {
            return Err(Error::setup("the server offers no channel binding, which the URL requires").into());
        }
        let password = || address.password.as_deref().ok_or_else(|| Error::setup(NO_PASSWORD));
        match (method, challenge.first_chunk()) {
            (TRUSTED, _) => return Ok(()),
            (CLEAR_TEXT, _) => {
                let password = password()?;
                self.outbox.send(|message| frontend::password_message(password, message)).await?;
            }
            (MD5, Some(&salt)) => {
                let hash = md5_hash(address.user.as_bytes(), password()?, salt);
                self.outbox.send(|message| frontend::password_message(hash.as_bytes(), message)).await?;
            }
            (SASL, _) => {
                let (mechanism, binding) = match binding {
                    Some(hash) if offers_binding => {
                        (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
                    }
                    Some(_) => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
                    None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
                };
                let failed = |cause| Error::setup(format!("SCRAM authentication failed: {cause}"));
                let mut scram = sasl::ScramSha256::new(password()?, binding);
                self.outbox
                    .send(|message| frontend::sasl_initial_response(mechanism, scram.message(), message))
                    .await?;
                scram.update(&self.challenge().await?.1).map_err(failed)?;
                self.outbox.send(|message| frontend::sasl_response(scram.message(), message)).await?;
                scram.finish(&self.challenge().await?.1).map_err(failed)?;
            }
            _ => return Err(Error::setup("the server asks for a log-in by neither password nor certificate").into()),
        }
        self.challenge().await.map(drop)
    }

    async fn challenge(&mut self) -> Result<(u32, Vec<u8>)> {
        match self.inbox.receive().await? {
            (b'R', body) => {
                let mut body = Cursor::new(body);
                Ok((body.u32()?, body.rest().into()))
            }
            (b'E', body) => Err(Self::refusal(body)),
            _ => Err(Error::setup(NOT_POSTGRES).into()),
        }
    }

    /// Runs statements, and returns the rows of them all.
    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.outbox.send(|message| frontend::query(sql, message)).await?;
        self.finish().await
    }

    /// Has the server read one statement without running it. It refuses several.
    pub async fn parse(&mut self, sql: &str) -> Result<()> {
        let messages = |out: &mut _| frontend::parse("", sql, [], out).map(|()| frontend::sync(out));
        self.outbox.send(messages).await?;
        self.finish().await.map(drop)
    }

    /// Like `query`, for one row of plain text. Null is empty.
    pub async fn query_text(&mut self, sql: &str) -> Result<Vec<String>> {
        let values = self.query(sql).await?.into_iter().flatten();
        Ok(values.map(|value| String::from_utf8_lossy(&value.unwrap_or_default()).into_owned()).collect())
    }

    /// Sends a statement, and waits until the server has begun to copy out or to stream.
    pub async fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.outbox.send(|message| frontend::query(sql, message)).await?;
        loop {
            match self.inbox.receive().await? {
                (b'H' | b'W', _) => return Ok(()),
                (b'E', body) => {
                    let refusal = Self::refusal(body);
                    self.finish().await.ok();
                    return Err(refusal);
                }
                _ => {}
            }
        }
    }

    /// Reads on until the server is ready for the next query.
    pub async fn finish(&mut self) -> Result<Vec<Row>> {
        let (mut rows, mut refusal) = (Vec::new(), None);
        loop {
            match self.inbox.receive().await {
                Ok((b'D', body)) => {
                    let mut body = Cursor::new(body);
                    let values = (0..body.u16()?).map(|_| Ok(body.counted()?.map(Vec::from)));
                    rows.push(values.collect::<Result<_>>()?);
                }
                Ok((b'E', body)) => refusal = Some(Self::refusal(body)),
                Ok((b'Z', _)) => return refusal.map_or(Ok(rows), Err),
                Ok(_) => {}
                Err(lost) => return Err(refusal.unwrap_or(lost.into())),
            }
        }
    }

    /// Reads an `ErrorResponse`.
    pub fn refusal(body: &[u8]) -> Refusal {
        let field = |tag: u8| body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[tag]));
        let text = |tag| String::from_utf8_lossy(field(tag).unwrap_or_default());
        Refusal::new(&text(b'C'), &text(b'M'))
    }
}
