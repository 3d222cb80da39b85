//! The socket, and TLS over it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use super::url::{Address, SslMode};
use super::{Refusal, tls};
use crate::error::{Error, Result};
use crate::source::postgres::sql::identifier;

const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// Stands in for a SQLSTATE where the TLS handshake failed.
const NO_HANDSHAKE: &str = "handshake";
pub const NOT_POSTGRES: &str = "what answers there is not PostgreSQL; check the port";

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

pub struct Transport {
    stream: Box<dyn Stream>,
    /// `None` without TLS; empty if the certificate gives nothing to bind to.
    pub binding: Option<Vec<u8>>,
    /// Another handle on a TCP socket, for its options.
    pub socket: Option<OwnedFd>,
}

/// Connects and logs in, with and without TLS in the order that `sslmode` gives.
pub async fn connect<T, F>(address: &Address, log_in: impl Fn(Transport) -> F) -> Result<T>
where
    F: Future<Output = Result<T, Refusal>>,
{
    let attempt = |secure| {
        let log_in = &log_in;
        async move { log_in(Transport::open(address, secure).await?).await }
    };
    let attempts = async {
        let secure = address.ssl_mode >= SslMode::Prefer;
        let negotiable = matches!(address.ssl_mode, SslMode::Allow | SslMode::Prefer);
        let first = match attempt(secure).await {
            Err(first) if negotiable && [Refusal::REJECTED_BY_HBA, NO_HANDSHAKE].contains(&&*first.code) => first,
            outcome => return outcome,
        };
        attempt(!secure).await.map_err(|second| if second.code == first.code { first } else { second })
    };
    let silent = || Err(Error::transient(format!("no answer within {} s", address.connect_timeout.as_secs())).into());
    let outcome = tokio::time::timeout(address.connect_timeout, attempts).await.unwrap_or_else(|_| silent());
    outcome.map_err(|refusal| with_remedy(refusal, address).within(format!("can't connect to PostgreSQL at {address}")))
}

/// The server does not say whether a user with a wrong password exists.
fn with_remedy(Refusal { code, error }: Refusal, address: &Address) -> Error {
    let (user, database) = (identifier(&address.user), identifier(&address.database));
    let creation = format!("`CREATE ROLE {user} LOGIN REPLICATION PASSWORD '…';`");
    let remedy = match code.as_str() {
        Refusal::WRONG_PASSWORD => format!("If there is no such user yet, run {creation}"),
        Refusal::REJECTED_BY_HBA if error.message.contains("does not exist") => format!("Run {creation}"),
        Refusal::REJECTED_BY_HBA if error.message.contains("no pg_hba.conf entry") => format!(
            "Add `host {database} {user} ADDRESS/32 scram-sha-256` to that file, with the address above, and run \
             `SELECT pg_reload_conf();`"
        ),
        _ => return error,
    };
    error.followed_by(&remedy)
}

impl Transport {
    async fn open(address: &Address, secure: bool) -> Result<Self, Refusal> {
        let unreachable = |cause: io::Error| Error::transient(cause.to_string());
        if address.host.starts_with('/') {
            let stream = UnixStream::connect(format!("{}/.s.PGSQL.{}", address.host, address.port)).await;
            return Ok(Self { stream: Box::new(stream.map_err(unreachable)?), binding: None, socket: None });
        }
        let mut tcp = TcpStream::connect((address.host.as_str(), address.port)).await.map_err(unreachable)?;
        tcp.set_nodelay(true)?;
        let probes = TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));
        SockRef::from(&tcp).set_tcp_keepalive(&probes.with_retries(3))?;
        // Probes cover only an idle connection; this covers a query that is never acknowledged.
        #[cfg(target_os = "linux")]
        SockRef::from(&tcp).set_tcp_user_timeout(Some(Duration::from_secs(60)))?;
        let socket = Some(tcp.as_fd().try_clone_to_owned()?);

        if secure {
            tcp.write_all(&SSL_REQUEST).await?;
            match tcp.read_u8().await? {
                b'S' => return Self::secure(tcp, socket, address).await,
                b'N' if address.ssl_mode < SslMode::Require => {}
                b'N' => return Err(Error::setup("the server offers no TLS, which `sslmode` requires").into()),
                b'E' => return Err(Error::transient("the server turned the connection away").into()),
                _ => return Err(Error::setup(NOT_POSTGRES).into()),
            }
        }
        Ok(Self { stream: Box::new(tcp), binding: None, socket })
    }

    async fn secure(tcp: TcpStream, socket: Option<OwnedFd>, address: &Address) -> Result<Self, Refusal> {
        let name = ServerName::try_from(address.host.clone()).map_err(|cause| Error::setup(cause.to_string()))?;
        let connector = tokio_rustls::TlsConnector::from(Arc::new(tls::client_config(address)?));
        let stream = connector.connect(name, tcp).await.map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => Refusal {
                code: NO_HANDSHAKE.into(),
                error: Error::setup(format!("TLS failed: {cause}; check the URL's `sslmode` and `sslrootcert`")),
            },
            _ => cause.into(),
        })?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let binding = certificate.map(|certificate| tls::channel_binding(certificate)).unwrap_or_default();
        Ok(Self { stream: Box::new(stream), binding: Some(binding), socket })
    }
}

/// Hands tokio-postgres a transport whose handshake is done.
pub struct Established;

impl TlsConnect<Transport> for Established {
    type Stream = Transport;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Transport>>;

    fn connect(self, transport: Transport) -> Self::Future {
        std::future::ready(Ok(transport))
    }
}

impl TlsStream for Transport {
    fn channel_binding(&self) -> ChannelBinding {
        let binding = self.binding.clone().filter(|binding| !binding.is_empty());
        binding.map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
