//! `wasi:http` for plugins: the host makes the connections, keeps them open, and only to the hosts that are granted.

use std::error::Error as _;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::tls::{self, Demands};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than most servers wait, so that a request seldom meets a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

type Pool = Client<HttpsConnector<HttpConnector>, WasiBody>;
type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct Sender {
    /// Each is `host` or `host:port`.
    granted: Vec<String>,
    /// Made at the first request, since reading the system's roots takes time.
    pool: Arc<OnceLock<Result<Pool, String>>>,
}

impl Sender {
    pub fn new(granted: &[String]) -> Self {
        Self { granted: granted.into(), pool: Arc::default() }
    }

    fn allows(&self, uri: &Uri) -> bool {
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        uri.host().is_some_and(|host| self.granted.iter().any(|grant| covers(grant, &format!("{host}:{port}"))))
    }
}

/// A grant without a port is for HTTP's and HTTPS's own.
pub fn covers(grant: &str, place: &str) -> bool {
    ["", ":80", ":443"].iter().any(|port| place.eq_ignore_ascii_case(&format!("{grant}{port}")))
}

fn pool() -> Result<Pool, String> {
    let roots = rustls_native_certs::load_native_certs();
    if let Some(fault) = roots.errors.first().filter(|_| roots.certs.is_empty()) {
        tracing::warn!("no https server can be verified, since the system's roots can't be read: {fault}");
    }
    let trusted = Some(roots.certs);
    let secure = tls::client_config(Demands { trusted, check_name: true, identity: None });
    let mut plain = HttpConnector::new();
    plain.enforce_http(false);
    plain.set_nodelay(true);
    plain.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnectorBuilder::new().with_tls_config(secure.map_err(|error| error.message)?);
    let connector = connector.https_or_http().enable_http1().wrap_connector(plain);
    Ok(Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(connector))
}

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (is_allowed, shared) = (self.allows(request.uri()), self.pool.clone());
        let patience = options.and_then(|options| options.first_byte_timeout).unwrap_or(Duration::MAX);
        Box::new(async move {
            if !is_allowed {
                return Err(Error::HttpRequestDenied);
            }
            let pool = shared.get_or_init(pool).as_ref().map_err(|fault| Error::InternalError(Some(fault.clone())))?;
            let response = tokio::time::timeout(patience, pool.request(request)).await;
            let response = response.map_err(|_| Error::HttpResponseTimeout)?.map_err(|error| {
                // No code of WASI's says why a certificate or a name failed, and the user needs to know.
                let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
                let cause = cause.map_or_else(|| error.to_string(), ToString::to_string);
                Error::InternalError(Some(
                    cause.replace("UnknownIssuer", "its issuer is not among the system's roots, or in SSL_CERT_FILE"),
                ))
            })?;
            let done: Pending<()> = Box::new(async { Ok(()) });
            Ok((response.map(|body| body.map_err(Error::from).boxed_unsync()), done))
        })
    }
}
