//! The `net` interface: byte streams that the host opens, and only to the servers that are granted.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::bindings::host::Level;
use super::bindings::net::{Host, HostConnection, HostNetError, TlsCheck};
use super::budget::Charge;
use super::instance::State;
use super::trust::{Trust, explain};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: usize = 64;
const LONGEST_HOST: usize = 255;
const LONGEST_READ: u32 = 1 << 20;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    host: String,
    stream: Box<dyn Stream>,
    /// What came during a write.
    early: BytesMut,
    /// How long the server may be still.
    patience: Duration,
    _counted: Charge,
}

pub struct NetError {
    message: String,
    lasting: bool,
}

type Handle = Resource<Connection>;
type Reply<T> = Result<Result<T, Resource<NetError>>>;

/// Only a certificate that fails its check is taken to last.
fn failed(cause: io::Error) -> NetError {
    let tls = cause.get_ref().and_then(|cause| cause.downcast_ref());
    NetError { message: explain(&cause), lasting: matches!(tls, Some(rustls::Error::InvalidCertificate(_))) }
}

fn lasting(cause: impl ToString) -> NetError {
    NetError { message: cause.to_string(), lasting: true }
}

impl Connection {
    async fn secure(&mut self, trust: &Trust, check: TlsCheck) -> Result<(), NetError> {
        let name = ServerName::try_from(self.host.clone()).map_err(lasting)?;
        let connector = TlsConnector::from(trust.checking(check).map_err(lasting)?);
        // After a failed handshake, nothing may go out in plain text.
        self.early.clear();
        let (closed, _) = tokio::io::duplex(1);
        let plain = std::mem::replace(&mut self.stream, Box::new(closed));
        self.stream = Box::new(within(self.patience.min(CONNECT_TIMEOUT), connector.connect(name, plain)).await?);
        Ok(())
    }

    async fn read(&mut self, limit: u32) -> Result<Vec<u8>, NetError> {
        if !self.early.is_empty() {
            return Ok(self.early.split_to(self.early.len().min(limit as usize)).into());
        }
        let mut bytes = Vec::with_capacity(limit as usize);
        within(self.patience, (&mut self.stream).take(limit.into()).read_buf(&mut bytes)).await.map(|_| bytes)
    }

    async fn write(&mut self, bytes: &[u8], most_early: usize) -> Result<(), NetError> {
        let ((mut reader, mut writer), early) = (tokio::io::split(&mut self.stream), &mut self.early);
        let send = async {
            for piece in bytes.chunks(LONGEST_READ as usize) {
                within(self.patience, writer.write_all(piece)).await?;
            }
            within(self.patience, writer.flush()).await
        };
        let keep = async {
            while early.len() < most_early && reader.read_buf(early).await.is_ok_and(|count| count > 0) {}
            std::future::pending().await
        };
        tokio::select! {
            biased;
            sent = send => sent,
            never = keep => never,
        }
    }
}

async fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await??;
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));
    SockRef::from(&stream).set_tcp_keepalive(&probes.with_retries(3))?;
    stream.set_nodelay(true).map(|()| stream)
}

async fn within<T>(patience: Duration, step: impl Future<Output = io::Result<T>>) -> Result<T, NetError> {
    let late = |_| io::Error::other(format!("the server was still for {}", humantime::format_duration(patience)));
    tokio::time::timeout(patience, step).await.map_err(late).flatten().map_err(failed)
}

/// `host:port`
pub fn place(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The host and the port are matched apart, so that neither wildcard reaches into the other's part.
pub fn covers(grant: &str, place: &str) -> bool {
    let (grant, place) = (grant.to_ascii_lowercase(), place.to_ascii_lowercase());
    let Some(((hosts, ports), (host, port))) = grant.rsplit_once(':').zip(place.rsplit_once(':')) else { return false };
    // A wildcard stands only for a piece of a name, since a resolver could stop reading at any other mark.
    let is_name = |piece: &str| piece.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let piece = hosts.split_once('*').and_then(|(start, domain)| host.strip_prefix(start)?.strip_suffix(domain));
    (ports == "*" || ports == port) && (hosts == host || piece.is_some_and(is_name))
}

pub fn is_granted(grants: &[String], host: &str, port: u16) -> bool {
    !host.contains('*') && grants.iter().any(|grant| covers(grant, &place(host, port)))
}

impl State {
    /// Counts a connection, or says why the plugin may not have it.
    pub fn admit(&mut self, host: &str, port: u16) -> Result<Result<Charge, String>> {
        ensure!(host.len() <= LONGEST_HOST, "a host's name is longer than {LONGEST_HOST} bytes");
        if !is_granted(&self.reachable, host, port) {
            return Ok(Err(self.voice.deny(&place(host, port), "net")));
        }
        ensure!(self.connections.open_charges() < MOST_CONNECTIONS, "it has over {MOST_CONNECTIONS} connections");
        self.connections.charge(0).map(Ok)
    }
}

impl Host for State {
    async fn connect(&mut self, host: String, port: u16, tls: bool) -> Reply<Handle> {
        let (host, trust) = (host.trim_start_matches('[').trim_end_matches(']').to_owned(), self.trust.clone());
        let counted = match self.admit(&host, port)? {
            Ok(counted) => counted,
            Err(denial) => return self.reply(Err(lasting(denial))),
        };
        let place = place(&host, port);
        let open = async {
            let stream = Box::new(dial(&host, port).await.map_err(failed)?);
            let mut connection =
                Connection { host, stream, early: BytesMut::new(), patience: Duration::MAX, _counted: counted };
            if tls {
                connection.secure(&trust, TlsCheck::IssuerAndName).await?;
            }
            Ok(connection)
        };
        let opened: Result<Connection, NetError> = open.await;
        let outcome = opened.as_ref().map_or_else(|fault| format!("failed ({})", fault.message), |_| "is open".into());
        self.voice.log(Level::Debug, &format!("a connection to {place} {outcome}"));
        match opened {
            Ok(connection) => Ok(Ok(self.table.push(connection)?)),
            Err(fault) => self.reply(Err(fault)),
        }
    }
}

impl HostConnection for State {
    async fn read(&mut self, this: Handle, limit: u32) -> Reply<Vec<u8>> {
        let read = self.table.get_mut(&this)?.read(limit.clamp(1, LONGEST_READ)).await;
        self.reply(read)
    }

    async fn write(&mut self, this: Handle, bytes: Vec<u8>) -> Reply<()> {
        let most_early = self.most_memory / self.connections.open_charges().max(1);
        let sent = self.table.get_mut(&this)?.write(&bytes, most_early).await;
        self.reply(sent)
    }

    async fn start_tls(&mut self, this: Handle, check: TlsCheck) -> Reply<()> {
        let secured = self.table.get_mut(&this)?.secure(&self.trust, check).await;
        self.reply(secured)
    }

    async fn set_timeout(&mut self, this: Handle, ms: u64) -> Result<()> {
        self.table.get_mut(&this)?.patience = Duration::from_millis(ms);
        Ok(())
    }

    async fn drop(&mut self, this: Handle) -> Result<()> {
        self.release(this)
    }
}

impl HostNetError for State {
    async fn message(&mut self, this: Resource<NetError>) -> Result<String> {
        Ok(self.table.get(&this)?.message.clone())
    }

    async fn lasting(&mut self, this: Resource<NetError>) -> Result<bool> {
        Ok(self.table.get(&this)?.lasting)
    }

    async fn drop(&mut self, this: Resource<NetError>) -> Result<()> {
        self.release(this)
    }
}
