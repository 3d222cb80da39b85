//! A server's URL, and the failures of a connection to it.

use percent_encoding::percent_decode_str;

use crate::net::NetError;
use crate::{Failure, Result};

/// `scheme://user:password@host:port/path?name=value`, with its parts decoded. It has no `Display` or `Debug`, so that
/// its password can't slip into a message.
pub struct ServerUrl {
    /// In lower case.
    pub scheme: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// An IPv6 address is without its brackets.
    pub host: String,
    pub port: u16,
    /// Without the first slash.
    pub path: String,
    pub parameters: Vec<(String, String)>,
}

impl ServerUrl {
    /// A fault is bad config at `key`.
    pub fn parse(key: &str, text: &str, schemes: &[&str], usual_port: u16) -> Result<Self> {
        let fault = |what: &str| Failure::bad_config(key, what);
        let decode = |part: &str| {
            let decoded = percent_decode_str(part).decode_utf8();
            decoded.map(String::from).map_err(|_| fault("has an escape that is not UTF-8"))
        };
        let split = text.trim().split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest));
        let Some((scheme, rest)) = split.filter(|(scheme, _)| schemes.contains(&scheme.as_str())) else {
            return Err(fault(&format!("must begin with {}://", schemes.join(":// or "))));
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|&port| port > 0)),
            None => (place, Some(usual_port)),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
        let Some(port) = port.filter(|_| is_host && !path.contains('@')) else {
            return Err(fault("must name one host, and perhaps its port; in a password, write / as %2F and ? as %3F"));
        };
        let parameter = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((decode(name)?, decode(value)?))
        };
        Ok(Self {
            scheme,
            user: Some(decode(user)?).filter(|user| !user.is_empty()),
            password: password.map(decode).transpose()?,
            host: host.into(),
            port,
            path: decode(path.strip_prefix('/').unwrap_or(path))?,
            parameters: query.split('&').filter(|pair| !pair.is_empty()).map(parameter).collect::<Result<_>>()?,
        })
    }

    /// `host:port`, as [`Description::needs_net`](crate::Description::needs_net) takes it.
    pub fn place(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl NetError {
    /// [`Failure::BufferLost`], so that the sink is opened anew, unless that can't help.
    pub fn into_failure(self, place: &str) -> Failure {
        let message = format!("the connection to {place} failed: {}", self.message());
        if self.lasting() { Failure::Fatal(message) } else { Failure::BufferLost(message) }
    }
}
