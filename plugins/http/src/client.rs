//! One POST at a time, through `wasi:http`. Messages name only the host, since a path or a query may hold a secret.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use http::Uri;
use tailrace_sdk::{Failure, Result};
use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};
use wasip2::io::poll::poll;
use wasip2::io::streams::OutputStream;

/// An answer's body is read so that its connection can be used again, which is not worth more than this.
const LONGEST_ANSWER: u64 = 64 << 10;

pub struct Client {
    uri: Uri,
    headers: Fields,
}

pub struct Answer {
    pub status: u16,
    pub retry_after: Option<Duration>,
}

impl Client {
    pub fn new(url: &str, given: &BTreeMap<String, String>) -> Result<Self> {
        let is_web = |uri: &Uri| {
            let has_host = uri.host().is_some_and(|host| !host.is_empty());
            let has_port = uri.port().is_some() || uri.authority().map(|all| all.as_str()) == uri.host();
            matches!(uri.scheme_str(), Some("http" | "https")) && has_host && has_port
        };
        let uri = url.trim().parse::<Uri>().ok();
        if uri.as_ref().and_then(Uri::authority).is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(Failure::bad_config("url", "must not hold a user; give an Authorization header in `headers`"));
        }
        let uri = uri.filter(is_web).ok_or_else(|| Failure::bad_config("url", "must be like https://host/path"))?;
        let headers = Fields::new();
        for (name, value) in given {
            let is_own = name.eq_ignore_ascii_case("content-length");
            if is_own || headers.append(name, value.trim().as_bytes()).is_err() {
                return Err(Failure::bad_config(format!("headers.{name}"), "can't be sent as a header"));
            }
        }
        if !headers.has("content-type") {
            headers.append("content-type", b"application/x-ndjson")?;
        }
        Ok(Self { uri, headers })
    }

    pub fn place(&self) -> String {
        let usual = if self.uri.scheme_str() == Some("http") { 80 } else { 443 };
        format!("{}:{}", self.uri.host().unwrap_or_default(), self.uri.port_u16().unwrap_or(usual))
    }

    pub fn post(&self, length: u64, pieces: impl Iterator<Item = Vec<u8>>) -> Result<Answer> {
        let (request, body) = self.request(length).ok_or_else(|| Failure::bad_config("url", "can't be requested"))?;
        let pending = handle(request, None).map_err(|code| self.failure(code))?;
        // A server may answer before it has the whole body, so a failed write is not the last word.
        let is_sent = body.write().is_ok_and(|stream| send(&stream, pieces, &pending));
        let is_sent = is_sent && OutgoingBody::finish(body, None).is_ok();
        pending.subscribe().block();
        let response = pending.get().and_then(|once| once.ok()).unwrap_or(Err(ErrorCode::HttpResponseIncomplete));
        let response = response.map_err(|code| match code {
            ErrorCode::InternalError(Some(cause)) if cause.starts_with("Broken pipe") => {
                self.failure(ErrorCode::InternalError(Some(format!(
                    "it hung up on a body of {length} bytes; a lower `flush.bytes` may help"
                ))))
            }
            code => self.failure(code),
        })?;
        if !is_sent && (200..300).contains(&response.status()) {
            return Err(self.failure(ErrorCode::ConnectionTerminated));
        }

        let retry_after = response.headers().get("retry-after").pop().and_then(delay);
        drain(&response);
        Ok(Answer { status: response.status(), retry_after })
    }

    fn request(&self, length: u64) -> Option<(OutgoingRequest, OutgoingBody)> {
        let headers = self.headers.clone();
        headers.append("content-length", length.to_string().as_bytes()).ok()?;
        let (request, query) = (OutgoingRequest::new(headers), self.uri.query().map(|query| format!("?{query}")));
        let scheme = if self.uri.scheme_str() == Some("http") { Scheme::Http } else { Scheme::Https };
        request.set_method(&Method::Post).ok()?;
        request.set_scheme(Some(&scheme)).ok()?;
        request.set_authority(self.uri.authority().map(|authority| authority.as_str())).ok()?;
        request.set_path_with_query(Some(&format!("{}{}", self.uri.path(), query.unwrap_or_default()))).ok()?;
        request.body().ok().map(|body| (request, body))
    }

    fn failure(&self, code: ErrorCode) -> Failure {
        let cause = match code {
            ErrorCode::HttpRequestDenied => {
                return Failure::Fatal(format!("it is not allowed to reach {}", self.place()));
            }
            ErrorCode::InternalError(Some(cause)) => cause,
            other => other.to_string(),
        };
        Failure::Retry { message: format!("no answer from {}: {cause}", self.place()), delay: None }
    }
}

/// Returns whether all was sent. It gives up once the answer has come, since the server may have stopped reading.
fn send(stream: &OutputStream, pieces: impl Iterator<Item = Vec<u8>>, pending: &FutureIncomingResponse) -> bool {
    let (writable, answered) = (stream.subscribe(), pending.subscribe());
    for piece in pieces {
        let mut rest = piece.as_slice();
        while !rest.is_empty() {
            if !poll(&[&writable, &answered]).contains(&0) {
                return false;
            }
            let Ok(room) = stream.check_write() else { return false };
            let (now, later) = rest.split_at(rest.len().min(room as usize));
            if stream.write(now).is_err() {
                return false;
            }
            rest = later;
        }
    }
    true
}

/// In seconds, or as a date.
fn delay(header: Vec<u8>) -> Option<Duration> {
    let text = String::from_utf8(header).ok()?;
    let until = || httpdate::parse_http_date(text.trim()).ok()?.duration_since(SystemTime::now()).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

/// Takes only what has arrived, so that a body that never ends holds nothing up.
fn drain(response: &IncomingResponse) {
    if let Ok(body) = response.consume()
        && let Ok(stream) = body.stream()
    {
        let mut left = LONGEST_ANSWER;
        while let Ok(skipped @ 1..) = stream.skip(left) {
            left -= skipped;
        }
    }
}
