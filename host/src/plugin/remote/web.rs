//! GET, with redirects and limits. Its messages name a server and never a path, which may hold a signature.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT, AUTHORIZATION, HeaderName, LOCATION, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use url::Url;

use crate::config::{TlsFiles, is_local};
use crate::error::{Error, Result};
use crate::plugin::http::{Pool, pool};
use crate::plugin::trust::{Trust, explain};

const MOST_REDIRECTS: usize = 10;
/// How long a server may be still.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(1800);

pub struct Web(Pool<Empty<Bytes>>);

pub struct Reply {
    /// Where the redirects ended.
    pub url: Url,
    response: Response<Incoming>,
}

impl Web {
    /// A plugin's own `tls` is for its destination, so this goes by the system's roots.
    pub fn new() -> Result<Self> {
        pool(&Trust::new(TlsFiles::default())).map(Self).map_err(Error::setup)
    }

    /// The authorization goes only to the first URL's origin.
    pub async fn get(&self, first: &Url, accept: &str, authorization: Option<&str>) -> Result<Reply> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let reply =
                self.once(url.clone(), accept, authorization.filter(|_| url.origin() == first.origin())).await?;
            match reply.header(LOCATION).filter(|_| reply.status().is_redirection()) {
                Some(location) => url = reply.onward(location)?,
                None => return Ok(reply),
            }
        }
        Err(Error::failure(format!("{} redirects more than {MOST_REDIRECTS} times", first.authority())))
    }

    async fn once(&self, url: Url, accept: &str, authorization: Option<&str>) -> Result<Reply> {
        let server = url.authority();
        let request = Request::get(url.as_str()).header(ACCEPT, accept);
        let request = request.header(USER_AGENT, concat!("tailrace/", env!("CARGO_PKG_VERSION")));
        let request = authorization.into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value));
        let request = request.body(Empty::new()).map_err(|cause| Error::failure(format!("{server}: {cause}")))?;
        let response = tokio::time::timeout(PATIENCE, self.0.request(request)).await.map_err(|_| still(&url))?;
        let response = response.map_err(|cause| {
            let cause = explain(&cause).replace("or in the plugin's `tls.ca`", "which SSL_CERT_FILE can replace");
            Error::failure(format!("no answer from {server}: {cause}"))
        })?;
        Ok(Reply { url, response })
    }
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// A URL that this server has named. It can't lead off HTTPS, but from this machine to this machine.
    pub fn onward(&self, location: &str) -> Result<Url> {
        let is_safe =
            |url: &Url| url.scheme() == "https" || url.scheme() == "http" && is_local(url) && is_local(&self.url);
        let refusal = || Error::setup(format!("{} leads on to a URL that is not https://", self.url.authority()));
        let mut url = self.url.join(location).ok().filter(is_safe).ok_or_else(refusal)?;
        url.set_username("").and(url.set_password(None)).ok();
        url.set_fragment(None);
        Ok(url)
    }

    /// `way_in` says how to give a login.
    pub fn success(self, way_in: &str) -> Result<Self> {
        let answer = format!("{} answered {}", self.url.authority(), self.status());
        match self.status().as_u16() {
            200..300 => Ok(self),
            401 | 403 => Err(Error::setup(format!("{answer}. Check the name, and the login: {way_in}"))),
            408 | 429 | 500.. => Err(Error::failure(format!("{answer}. Try again later"))),
            _ => Err(Error::setup(format!("{answer}. Check the name and the version"))),
        }
    }

    pub async fn body(self, limit: u64) -> Result<Vec<u8>> {
        let (url, mut body, mut content) = (self.url, self.response.into_body(), Vec::new());
        let read = async {
            // The hint is what `Content-Length` says is left.
            while (content.len() as u64).saturating_add(body.size_hint().lower()) <= limit {
                let frame = tokio::time::timeout(PATIENCE, body.frame()).await.map_err(|_| still(&url))?;
                let cut = |cause| Error::failure(format!("{} broke off: {}", url.authority(), explain(&cause)));
                let Some(frame) = frame.transpose().map_err(cut)? else { return Ok(content) };
                content.extend_from_slice(&frame.into_data().unwrap_or_default());
            }
            Err(too_large(limit))
        };
        let slow = |_| Error::failure(format!("{} took more than half an hour to send it", url.authority()));
        tokio::time::timeout(LONGEST_DOWNLOAD, read).await.map_err(slow)?
    }
}

pub fn too_large(limit: u64) -> Error {
    Error::setup(format!("it is larger than the limit of {} MiB", limit >> 20))
}

fn still(url: &Url) -> Error {
    Error::failure(format!("{} was still for {}", url.authority(), humantime::format_duration(PATIENCE)))
}
