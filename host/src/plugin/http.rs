//! `wasi:http` for plugins: the host makes the connections, keeps them open, and only to the hosts that are granted.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::body::Body;
use hyper::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::bindings::host::Level;
use super::net::CONNECT_TIMEOUT;
use super::output::Voice;
use super::trust::{Trust, explain};

/// Shorter than most servers wait, so that a request seldom meets a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub type Pool<B = WasiBody> = Client<HttpsConnector<HttpConnector>, B>;
type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct Sender {
    /// Each is `host` or `host:port`.
    granted: Vec<String>,
    trust: Trust,
    voice: Voice,
    /// Made at the first request, since reading the system's roots takes time.
    pool: Arc<OnceLock<Result<Pool, String>>>,
}

impl Sender {
    pub fn new(granted: &[String], trust: Trust, voice: Voice) -> Self {
        Self { granted: granted.into(), trust, voice, pool: Arc::default() }
    }

    fn allows(&self, uri: &Uri) -> bool {
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        let place = format!("{}:{port}", uri.host().unwrap_or_default());
        let is_granted = self.granted.iter().any(|grant| covers(grant, &place));
        if !is_granted {
            self.voice.deny(&place, "http");
        }
        is_granted
    }
}

/// A grant without a port is for HTTP's and HTTPS's own.
pub fn covers(grant: &str, place: &str) -> bool {
    ["", ":80", ":443"].iter().any(|port| place.eq_ignore_ascii_case(&format!("{grant}{port}")))
}

pub fn pool<B: Body<Data: Send> + Send>(trust: &Trust) -> Result<Pool<B>, String> {
    let secure = trust.config().map(Arc::unwrap_or_clone);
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

/// A request's line in the log. It leaves out the path and the headers, which hold rows' values and tokens.
struct Report {
    request: String,
    began: Instant,
    voice: Voice,
}

impl Report {
    fn new(request: &Request<WasiBody>, voice: &Voice) -> Self {
        let (method, uri) = (request.method(), request.uri());
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let request = format!("{method} {}://{}{port}", uri.scheme_str().unwrap_or("https"), uri.host().unwrap_or(""));
        Self { request, began: Instant::now(), voice: voice.clone() }
    }

    fn log(self, outcome: String) {
        self.voice
            .log(Level::Debug, &format!("{} {outcome} after {} ms", self.request, self.began.elapsed().as_millis()));
    }
}

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        if let Some(surroundings) = self.voice.surroundings.clone() {
            let done: Pending<()> = Box::new(async { Ok(()) });
            return Box::new(async { Ok((super::specimen::answer(surroundings, request).await?, done)) });
        }
        let (is_allowed, shared, trust) = (self.allows(request.uri()), self.pool.clone(), self.trust.clone());
        let patience = options.and_then(|options| options.first_byte_timeout).unwrap_or(Duration::MAX);
        let report = Report::new(&request, &self.voice);
        Box::new(async move {
            if !is_allowed {
                return Err(Error::HttpRequestDenied);
            }
            let pool = shared
                .get_or_init(|| pool(&trust))
                .as_ref()
                .map_err(|fault| Error::InternalError(Some(fault.clone())))?;
            let response = tokio::time::timeout(patience, pool.request(request)).await;
            report.log(match &response {
                Ok(Ok(response)) => format!("answered {}", response.status()),
                Ok(Err(error)) => format!("failed ({})", explain(error)),
                Err(_) => "timed out".into(),
            });
            // No code of WASI's says why a certificate or a name failed, and the user needs to know.
            let response = response.map_err(|_| Error::HttpResponseTimeout)?;
            let response = response.map_err(|error| Error::InternalError(Some(explain(&error))))?;
            let done: Pending<()> = Box::new(async { Ok(()) });
            Ok((response.map(|body| body.map_err(Error::from).boxed_unsync()), done))
        })
    }
}
