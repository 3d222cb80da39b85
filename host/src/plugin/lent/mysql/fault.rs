//! The library's errors, sorted by what a plugin can do about them.

use mysql_async::{DriverError, IoError};

use crate::mysql_client;
use crate::plugin::trust::explain;

/// What a server answers a writer while it is a replica, as during a failover.
const READ_ONLY: [u16; 2] = [1290, 1836];

pub struct Fault {
    pub message: String,
    /// The server's number for it, or 0.
    pub code: u16,
    pub is_lasting: bool,
    /// TLS could not be agreed on.
    pub lacks_tls: bool,
}

impl Fault {
    pub fn passing(cause: impl ToString) -> Self {
        Self { message: cause.to_string(), code: 0, is_lasting: false, lacks_tls: false }
    }

    pub fn lasting(cause: impl ToString) -> Self {
        Self { is_lasting: true, ..Self::passing(cause) }
    }

    fn no_tls(cause: &str) -> Self {
        Self { lacks_tls: true, ..Self::lasting(format!("TLS failed: {cause}")) }
    }
}

impl From<mysql_async::Error> for Fault {
    fn from(error: mysql_async::Error) -> Self {
        use mysql_async::Error::{Driver, Io, Server};
        match error {
            Server(error) => {
                let is_lasting = !mysql_client::is_passing(error.code) && !READ_ONLY.contains(&error.code);
                Self { code: error.code, is_lasting, ..Self::passing(error.message) }
            }
            Io(IoError::Io(cause)) => match cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
                Some(rustls::Error::DecryptError) | None => Self::passing(&cause),
                Some(fault) => Self::no_tls(&explain(fault)),
            },
            Io(IoError::Tls(cause)) => Self::no_tls(&explain(&cause)),
            Driver(DriverError::NoClientSslFlagFromServer) => Self::no_tls("the server offers none"),
            Driver(DriverError::ConnectionClosed) => Self::passing("the server closed the connection"),
            // Its own text would quote the packet.
            Driver(DriverError::UnexpectedPacket { .. }) => Self::passing("the server sent an unexpected packet"),
            // A server that is going down says so out of turn.
            Driver(cause @ DriverError::PacketOutOfOrder) => Self::passing(cause),
            Driver(DriverError::CleartextPluginDisabled) => Self::lasting(
                "the server asks for the password itself, which is sent only with `ssl-mode=REQUIRED` or more",
            ),
            other => Self::lasting(other),
        }
    }
}
