//! What each path answers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::history::History;
use super::metrics;
use crate::control::Status;
use crate::error::{Error, Result};
use crate::pipeline::Live;
use crate::store::{Extent, Store};

type Response = hyper::Response<Full<Bytes>>;

const TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const JSON: &str = "application/json";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const FILES: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("page.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page.css")),
    ("/page.js", SCRIPT, include_str!("page.js")),
    ("/dom.js", SCRIPT, include_str!("dom.js")),
    ("/units.js", SCRIPT, include_str!("units.js")),
    ("/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];
const LONGEST_REST: Duration = Duration::from_millis(100);

pub struct Site {
    store: Arc<Store>,
    live: Arc<Live>,
    started: SystemTime,
    pub history: History,
    /// When the next report may begin.
    turn: Arc<Mutex<Instant>>,
}

impl Site {
    pub fn new(store: Arc<Store>, live: Arc<Live>) -> Self {
        let turn = Arc::new(Mutex::new(Instant::now()));
        Self { store, live, started: SystemTime::now(), history: History::default(), turn }
    }

    pub async fn answer(self: Arc<Self>, method: &Method, path: &str) -> Response {
        if method != Method::GET && method != Method::HEAD {
            return respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "this server only reads\n");
        }
        let (kind, report) = match path {
            "/healthz" => return respond(StatusCode::OK, TEXT, "ok\n"),
            "/readyz" if self.live.source.connected.load(Ordering::Relaxed) => {
                return respond(StatusCode::OK, TEXT, "ready\n");
            }
            "/readyz" => return respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, "not reading from the source\n"),
            "/status" => (JSON, self.report(|status, _| format!("{}\n", serde_json::json!(status))).await),
            "/metrics" => {
                (METRICS, self.report(|status, site| metrics::render(status, &site.live, site.started)).await)
            }
            "/page.json" => (JSON, Ok(serde_json::json!(self.history.samples().await).to_string())),
            _ => {
                return match FILES.iter().find(|(own, ..)| *own == path) {
                    Some(&(_, kind, text)) => respond(StatusCode::OK, kind, text),
                    None => respond(StatusCode::NOT_FOUND, TEXT, "try /, /metrics, /status, /healthz or /readyz\n"),
                };
            }
        };
        match report {
            Ok(text) => respond(StatusCode::OK, kind, text),
            Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("{error}\n")),
        }
    }

    /// Reports are made one at a time, off the pipeline's threads and with a rest after each, so that any number of
    /// clients take a part of one core. The store's readers never block its writer.
    async fn report(self: Arc<Self>, render: fn(&Status, &Self) -> String) -> Result<String> {
        let mut turn = self.turn.clone().lock_owned().await;
        tokio::time::sleep_until(*turn).await;
        let work = tokio::task::spawn_blocking(move || {
            let (began, saved) = (Instant::now(), self.store.load(Extent::WithoutTables)?);
            let text = render(&Status::new(&self.live.stages().config, saved, Some(&self.live)), &self);
            *turn = Instant::now() + LONGEST_REST.min(4 * began.elapsed());
            Ok(text)
        });
        work.await.map_err(|cause| Error::failure(cause.to_string()))?
    }
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::ALLOW, "GET, HEAD"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
