use std::fmt;
use std::time::{Duration, SystemTime};

use wasip2::http::types::IncomingResponse;
use wasip2::io::streams::StreamError;

use crate::{Failure, Result};

const LONGEST_DELAY: Duration = Duration::from_secs(3600);
const PIECE: u64 = 64 << 10;

/// An answer whose head has come. It displays as `HOST:PORT answered STATUS`, which is safe in any message.
pub struct Response {
    answer: IncomingResponse,
    place: String,
}

impl Response {
    pub(super) fn new(answer: IncomingResponse, place: String) -> Self {
        Self { answer, place }
    }

    pub fn status(&self) -> u16 {
        self.answer.status()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status())
    }

    /// The last header of this name, if it is UTF-8.
    pub fn header(&self, name: &str) -> Option<String> {
        String::from_utf8(self.answer.headers().get(name).pop()?).ok()
    }

    /// The whole body, or `None` if it has more than `limit` bytes. One that breaks off is [`Failure::Retry`].
    pub fn body(self, limit: usize) -> Result<Option<Vec<u8>>> {
        let broken = || Failure::Retry { message: format!("the answer from {} broke off", self.place), delay: None };
        let body = self.answer.consume().map_err(|()| broken())?;
        let stream = body.stream().map_err(|()| broken())?;
        let mut bytes = Vec::new();
        while bytes.len() <= limit {
            match stream.blocking_read(PIECE) {
                Ok(piece) => bytes.extend(piece),
                Err(StreamError::Closed) => return Ok(Some(bytes)),
                Err(StreamError::LastOperationFailed(_)) => return Err(broken()),
            }
        }
        Ok(None)
    }

    /// What a status that the plugin has no use for comes to. 408, 429 and 5xx ask for a retry, after `Retry-After` up
    /// to an hour. The rest are fatal.
    pub fn failure(&self) -> Failure {
        match self.status() {
            408 | 429 | 500.. => Failure::Retry { message: self.to_string(), delay: self.retry_after() },
            300..400 => Failure::Fatal(format!("{self}, and redirects are not followed; correct the URL")),
            _ => Failure::Fatal(self.to_string()),
        }
    }

    /// In seconds, or as a date. No delay is left to the host's back-off, or the retries would never slow down.
    fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?;
        let until = || httpdate::parse_http_date(text.trim()).ok()?.duration_since(SystemTime::now()).ok();
        let delay = text.trim().parse().ok().map(Duration::from_secs).or_else(until)?;
        (!delay.is_zero()).then_some(delay.min(LONGEST_DELAY))
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered {}", self.place, self.status())
    }
}

/// A connection is used again only once its body is read. This takes no more than has arrived, so that a body that
/// never ends holds nothing up.
impl Drop for Response {
    fn drop(&mut self) {
        if let Ok(body) = self.answer.consume()
            && let Ok(stream) = body.stream()
        {
            let mut left = PIECE;
            while let Ok(skipped @ 1..) = stream.skip(left) {
                left -= skipped;
            }
        }
    }
}
