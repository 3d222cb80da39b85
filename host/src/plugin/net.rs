//! The `net` interface: byte streams that the host opens, and only to the servers that are granted.

use std::io;
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::bindings::net::{Host, HostConnection, HostNetError};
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
    _counted: Charge,
}

pub struct NetError {
    message: String,
    lasting: bool,
}

type Handle = Resource<Connection>;
type Reply<T> = Result<Result<T, Resource<NetError>>>;

fn passing(cause: io::Error) -> NetError {
    NetError { message: explain(&cause), lasting: false }
}

fn lasting(cause: impl ToString) -> NetError {
    NetError { message: cause.to_string(), lasting: true }
}

impl Connection {
    async fn secure(&mut self, trust: &Trust) -> Result<(), NetError> {
        let name = ServerName::try_from(self.host.clone()).map_err(lasting)?;
        let connector = TlsConnector::from(trust.config().map_err(lasting)?);
        // After a failed handshake, nothing may go out in plain text.
        let (closed, _) = tokio::io::duplex(1);
        let plain = std::mem::replace(&mut self.stream, Box::new(closed));
        self.stream = Box::new(connector.connect(name, plain).await.map_err(passing)?);
        Ok(())
    }
}

async fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await??;
    stream.set_nodelay(true).map(|()| stream)
}

impl State {
    fn reply<T>(&mut self, outcome: Result<T, NetError>) -> Reply<T> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(fault) => Ok(Err(self.table.push(fault)?)),
        }
    }
}

impl Host for State {
    async fn connect(&mut self, host: String, port: u16, tls: bool) -> Reply<Handle> {
        ensure!(host.len() <= LONGEST_HOST, "a host's name is longer than {LONGEST_HOST} bytes");
        let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
        let place = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        if !self.reachable.iter().any(|grant| grant.eq_ignore_ascii_case(&place)) {
            return self.reply(Err(lasting(self.voice.deny(&place, "net"))));
        }
        ensure!(self.connections.open_charges() < MOST_CONNECTIONS, "it has over {MOST_CONNECTIONS} connections");
        let (counted, trust) = (self.connections.charge(0)?, self.trust.clone());
        let open = async {
            let stream = Box::new(dial(&host, port).await.map_err(passing)?);
            let mut connection = Connection { host, stream, _counted: counted };
            if tls {
                connection.secure(&trust).await?;
            }
            Ok(connection)
        };
        match open.await {
            Ok(connection) => Ok(Ok(self.table.push(connection)?)),
            Err(fault) => self.reply(Err(fault)),
        }
    }
}

impl HostConnection for State {
    async fn read(&mut self, this: Handle, limit: u32) -> Reply<Vec<u8>> {
        let mut bytes = vec![0; limit.clamp(1, LONGEST_READ) as usize];
        let read = self.table.get_mut(&this)?.stream.read(&mut bytes).await;
        self.reply(read.map_err(passing).map(|count| {
            bytes.truncate(count);
            bytes
        }))
    }

    async fn write(&mut self, this: Handle, bytes: Vec<u8>) -> Reply<()> {
        let stream = &mut self.table.get_mut(&this)?.stream;
        let send = async {
            stream.write_all(&bytes).await?;
            stream.flush().await
        };
        let sent = send.await.map_err(passing);
        self.reply(sent)
    }

    async fn start_tls(&mut self, this: Handle) -> Reply<()> {
        let secured = self.table.get_mut(&this)?.secure(&self.trust).await;
        self.reply(secured)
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
