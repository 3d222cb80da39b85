//! From a socket to a [`Wire`] that is logged in.

use std::sync::Arc;
use std::time::Duration;

use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, UnixStream};

use super::refusal::{open_password, unknown_login};
use super::url::Address;
use super::wire::Stream;
use super::{Refusal, Wire, trusted};
use crate::error::Error;
use crate::mysql_client::{KEEPALIVE, SslMode};
use crate::tls::{self, Demands};

const LARGEST_PACKET: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const NEEDED: Can = Can::CLIENT_PROTOCOL_41
    .union(Can::CLIENT_LONG_PASSWORD)
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_PLUGIN_AUTH);

pub async fn log_in(address: &Address, secure: bool) -> Result<Wire, Refusal> {
    let mut wire = Wire::new(open(address).await?);
    let greeting = ParseBuf(wire.receive().await?).parse::<HandshakePacket>(())?.into_owned();
    let mut abilities = NEEDED;
    if secure {
        if !greeting.capabilities().contains(Can::CLIENT_SSL) {
            return Err(Refusal::no_tls("the server offers none"));
        }
        abilities |= Can::CLIENT_SSL;
        wire.send(&bytes(&SslRequest::new(abilities, LARGEST_PACKET, UTF8MB4))).await?;
        wire = encrypt(wire, address).await?;
    }

    let plugin = match greeting.auth_plugin() {
        Some(plugin @ AuthPlugin::CachingSha2Password) => plugin,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut nonce = greeting.nonce();
    let response = HandshakeResponse::new(
        Some(proof(&plugin, address, &nonce)?),
        greeting.server_version_parsed().unwrap_or((5, 7, 0)),
        Some(address.user.as_bytes()),
        None::<&[u8]>,
        Some(plugin),
        abilities,
        None,
        LARGEST_PACKET,
    );
    wire.send(&bytes(&response)).await?;

    let password = [address.password.as_bytes(), &[0]].concat();
    loop {
        let reply = match wire.receive().await? {
            [0, ..] => return Ok(wire),
            switch @ [0xfe, ..] => {
                let switch: AuthSwitchRequest = ParseBuf(switch).parse(())?;
                nonce = switch.plugin_data().into();
                if switch.auth_plugin() == AuthPlugin::Ed25519 {
                    // The library takes a final zero for the end of a string.
                    nonce.resize(32, 0);
                }
                proof(&switch.auth_plugin(), address, &nonce)?
            }
            // The server had the password's hash in its cache, or else needs the password.
            [1, 3] => continue,
            [1, 4] if secure || address.socket.is_some() => password.clone(),
            [1, 4] => vec![2],
            [1, key @ ..] if key.starts_with(b"-----BEGIN") => {
                let masked: Vec<u8> = password.iter().zip(nonce.iter().cycle()).map(|(a, b)| a ^ b).collect();
                mysql_common::crypto::encrypt(&masked, key)
            }
            _ => return Err(unknown_login("an unknown exchange")),
        };
        wire.send(&reply).await?;
    }
}

fn proof(plugin: &AuthPlugin, address: &Address, nonce: &[u8]) -> Result<Vec<u8>, Refusal> {
    match plugin {
        AuthPlugin::MysqlClearPassword if !address.is_private() => return Err(open_password()),
        AuthPlugin::MysqlClearPassword
        | AuthPlugin::MysqlNativePassword
        | AuthPlugin::CachingSha2Password
        | AuthPlugin::Ed25519 => {}
        other => return Err(unknown_login(&String::from_utf8_lossy(other.as_bytes()))),
    }
    Ok(plugin.gen_data(Some(&address.password), nonce).map(|proof| bytes(&proof)).unwrap_or_default())
}

pub fn bytes(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

async fn open(address: &Address) -> std::io::Result<Box<dyn Stream>> {
    if let Some(path) = &address.socket {
        return Ok(Box::new(UnixStream::connect(path).await?));
    }
    let tcp = TcpStream::connect((address.host.as_str(), address.port)).await?;
    tcp.set_nodelay(true)?;
    let probes = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(Duration::from_secs(10));
    SockRef::from(&tcp).set_tcp_keepalive(&probes.with_retries(3))?;
    Ok(Box::new(tcp))
}

async fn encrypt(plain: Wire, address: &Address) -> Result<Wire, Refusal> {
    let check_name = address.ssl_mode == SslMode::VerifyIdentity;
    let config = tls::client_config(Demands { trusted: trusted(address)?, check_name, identity: address.identity() })?;
    let name = ServerName::try_from(address.host.clone()).map_err(|cause| Error::setup(cause.to_string()))?;
    let stream = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, plain.stream).await?;
    let mut wire = Wire::new(Box::new(stream));
    wire.sequence = plain.sequence;
    Ok(wire)
}
