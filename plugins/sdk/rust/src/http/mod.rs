//! An HTTP client on `wasi:http`, behind the feature `http`. It makes one request at a time.
//!
//! The host makes the connections, keeps them open, does the TLS and follows no redirect. Messages name only a server's
//! host and port, since a path, a query or a body may hold a secret or a row's value.
//!
//! ```no_run
//! use tailrace_sdk::http::{Headers, Request, Url};
//! use tailrace_sdk::{Description, Result};
//!
//! fn review(url: &str, needs: &Description) -> Result<()> {
//!     needs.needs_http(&Url::parse("url", url)?.place());
//!     Ok(())
//! }
//!
//! fn notify(url: &Url, text: &str) -> Result<()> {
//!     let headers = Headers::default().with("Content-Type", "text/plain")?;
//!     let response = Request::post(url, headers).send_bytes(text.as_bytes())?;
//!     if response.is_success() { Ok(()) } else { Err(response.failure()) }
//! }
//! ```

mod headers;
mod request;
mod response;
#[cfg(feature = "rows")]
mod short;
mod url;

pub use headers::Headers;
pub use request::Request;
pub use response::Response;
pub use url::{Url, escape};
pub use wasip2::http::types::Method;
