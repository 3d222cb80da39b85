use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{
    ErrorCode, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};
use wasip2::io::poll::poll;
use wasip2::io::streams::OutputStream;

use super::{Headers, Response, Url};
use crate::{Failure, Result};

/// Sending it waits for the answer's head, within the plugin's `timeout`. Every status is a [`Response`]; no answer
/// is [`Failure::Retry`], and a server that is not granted [`Failure::Fatal`].
#[must_use]
pub struct Request<'a> {
    method: Method,
    url: &'a Url,
    pub(super) headers: Headers,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: &'a Url, headers: Headers) -> Self {
        Self { method, url, headers }
    }

    pub fn get(url: &'a Url, headers: Headers) -> Self {
        Self::new(Method::Get, url, headers)
    }

    pub fn post(url: &'a Url, headers: Headers) -> Self {
        Self::new(Method::Post, url, headers)
    }

    /// Without a body.
    pub fn send(self) -> Result<Response> {
        let place = self.url.place();
        let answer = handle(self.outgoing()?, None).and_then(|pending| wait(&pending));
        Ok(Response::new(answer.map_err(|code| failure(&place, code))?, place))
    }

    pub fn send_bytes(self, body: &[u8]) -> Result<Response> {
        self.send_pieces(body.len() as u64, [body])
    }

    /// For a body that need not fit in memory, such as [`Encoded::pieces`](crate::Encoded::pieces). The pieces must add
    /// up to `length`.
    pub fn send_pieces(self, length: u64, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Response> {
        let place = self.url.place();
        self.headers.0.append("content-length", length.to_string().as_bytes())?;
        let request = self.outgoing()?;
        let body = request.body().map_err(|()| unfit(&place))?;
        let pending = handle(request, None).map_err(|code| failure(&place, code))?;
        // A server may answer before it has the whole body, so a failed write is not the last word.
        let is_sent = body.write().is_ok_and(|stream| write_all(&stream, pieces, &pending));
        let is_sent = is_sent && OutgoingBody::finish(body, None).is_ok();
        let code = match wait(&pending) {
            Ok(answer) if is_sent || !(200..300).contains(&answer.status()) => return Ok(Response::new(answer, place)),
            Ok(_) => ErrorCode::ConnectionTerminated,
            Err(ErrorCode::InternalError(Some(cause))) if cause.starts_with("Broken pipe") => {
                let cause = format!("it hung up on a body of {length} bytes; a lower `flush.bytes` may help");
                ErrorCode::InternalError(Some(cause))
            }
            Err(code) => code,
        };
        Err(failure(&place, code))
    }

    fn outgoing(self) -> Result<OutgoingRequest> {
        let Self { method, url, headers } = self;
        let request = OutgoingRequest::new(headers.0);
        let scheme = if url.is_secure() { Scheme::Https } else { Scheme::Http };
        let is_set = request.set_method(&method).is_ok()
            && request.set_scheme(Some(&scheme)).is_ok()
            && request.set_authority(url.authority()).is_ok()
            && request.set_path_with_query(Some(&url.path_with_query())).is_ok();
        if is_set { Ok(request) } else { Err(unfit(&url.place())) }
    }
}

/// Returns whether all was sent. It gives up once the answer has come, since the server may have stopped reading.
fn write_all(
    stream: &OutputStream,
    pieces: impl IntoIterator<Item: AsRef<[u8]>>,
    pending: &FutureIncomingResponse,
) -> bool {
    let (writable, answered) = (stream.subscribe(), pending.subscribe());
    for piece in pieces {
        let mut rest: &[u8] = piece.as_ref();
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

fn wait(pending: &FutureIncomingResponse) -> std::result::Result<IncomingResponse, ErrorCode> {
    pending.subscribe().block();
    pending.get().and_then(|once| once.ok()).unwrap_or(Err(ErrorCode::HttpResponseIncomplete))
}

fn unfit(place: &str) -> Failure {
    Failure::Fatal(format!("the host does not take the method or the URL of a request to {place}"))
}

fn failure(place: &str, code: ErrorCode) -> Failure {
    let cause = match code {
        ErrorCode::HttpRequestDenied => return Failure::Fatal(format!("it is not allowed to reach {place}")),
        ErrorCode::InternalError(Some(cause)) => cause,
        other => other.to_string(),
    };
    Failure::Retry { message: format!("no answer from {place}: {cause}"), delay: None }
}
