//! What the source and the client that plugins are lent both must know about mysql_async and its servers.

use std::time::Duration;

use mysql_async::{ClientIdentity, OptsBuilder, SslOpts};

use crate::error::Result;
use crate::tls::{self, Demands};

/// What the RSA key of a server can encrypt.
pub const LONGEST_OPEN_PASSWORD: usize = 213;
pub const KEEPALIVE: Duration = Duration::from_secs(30);

/// As the `mysql` client has them. Each demands more than the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

/// The password is sent as it is only where the way `is_private`.
pub fn options(host: &str, port: u16, user: &str, password: &str, is_private: bool) -> OptsBuilder {
    OptsBuilder::default()
        .ip_or_hostname(host)
        .tcp_port(port)
        .user(Some(user))
        .pass(Some(password))
        .enable_cleartext_plugin(is_private)
        // Or the library would go on to a local socket that the server names.
        .prefer_socket(false)
        .tcp_keepalive(Some(KEEPALIVE))
        .max_allowed_packet(Some(1 << 30))
        .connect_attribute("program_name", "tailrace")
}

pub fn ssl_options(Demands { trusted, check_name, identity }: Demands) -> Result<SslOpts> {
    let mut ssl = match &trusted {
        None => SslOpts::default().with_danger_accept_invalid_certs(true),
        Some(roots) => SslOpts::default()
            .with_disable_built_in_roots(true)
            .with_root_certs(roots.iter().map(|root| root.to_vec().into()).collect()),
    };
    if trusted.is_some() && !check_name {
        // The library forgives a wrong name only if the error's text holds this word, which rustls no longer prints.
        // It does print the name that was asked for, and checks that only once the issuer has passed.
        ssl = ssl.with_danger_skip_domain_validation(true).with_danger_tls_hostname_override(Some("NotValidForName"));
    }
    if let Some((certificate, key)) = identity {
        // This names a file that can't be read, which the library does not.
        tls::client_config(Demands { trusted: None, check_name: false, identity })?;
        ssl = ssl.with_client_identity(Some(ClientIdentity::new(certificate.to_owned().into(), key.to_owned().into())));
    }
    Ok(ssl)
}

/// Too many connections, a shutdown, a killed query or connection, a network fault, a lock.
pub fn is_passing(code: u16) -> bool {
    matches!(
        code,
        1040 | 1047 | 1053 | 1152 | 1158..=1161 | 1203 | 1205 | 1213 | 1226 | 1317 | 1927 | 3032 | 3169 | 4031
    )
}
