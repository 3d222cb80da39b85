use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Failure, Result};

/// An `http` or `https` URL. It has no `Display`, so that it can't slip into a message.
#[derive(Clone)]
pub struct Url(pub(super) Uri);

impl Url {
    /// A fault is bad config at `key`.
    pub fn parse(key: &str, text: &str) -> Result<Self> {
        let uri = text.trim().parse::<Uri>().ok();
        if uri.as_ref().and_then(Uri::authority).is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(Failure::bad_config(key, "must not hold a user; give an Authorization header instead"));
        }
        uri.filter(is_web).map(Self).ok_or_else(|| Failure::bad_config(key, "must be like https://host/path"))
    }

    /// `host:port`, as [`Description::needs_http`](crate::Description::needs_http) takes it.
    pub fn place(&self) -> String {
        let usual = if self.is_secure() { 443 } else { 80 };
        format!("{}:{}", self.0.host().unwrap_or_default(), self.0.port_u16().unwrap_or(usual))
    }

    /// Still percent-encoded, and without the query.
    pub fn path(&self) -> &str {
        self.0.path()
    }

    pub(super) fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub(super) fn authority(&self) -> Option<&str> {
        self.0.authority().map(|authority| authority.as_str())
    }

    pub(super) fn path_with_query(&self) -> String {
        match self.0.query() {
            Some(query) => format!("{}?{query}", self.path()),
            None => self.path().into(),
        }
    }
}

fn is_web(uri: &Uri) -> bool {
    let has_host = uri.host().is_some_and(|host| !host.is_empty());
    let has_sound_port = uri.port().is_some() || uri.authority().map(|all| all.as_str()) == uri.host();
    matches!(uri.scheme_str(), Some("http" | "https")) && has_host && has_sound_port
}

/// Percent-encodes all but letters, digits and `-._~`, for a path segment, a query or a form.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).collect()
}
