//! The read-only HTTP server: metrics, probes, `status` and the page.
//!
//! Clients are strangers. Each gets one request, a small buffer and a deadline, and only so many are connected at once.

mod exposition;
mod history;
mod metrics;
mod routes;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use self::routes::Site;
use crate::config::Located;
use crate::error::Result;
use crate::pipeline::Live;
use crate::store::Store;

const MOST_CLIENTS: usize = 64;
const LONGEST_REQUEST: usize = 32 << 10;
/// For the request and its answer together.
const PATIENCE: Duration = Duration::from_secs(10);

/// Answers until it is dropped.
pub struct Web {
    _tasks: JoinSet<Infallible>,
}

impl Web {
    pub fn start(listen: &Located<SocketAddr>, store: Arc<Store>, live: Arc<Live>) -> Result<Self> {
        let listener = bind(listen.value).map_err(|cause| {
            let advice = match cause.kind() {
                ErrorKind::AddrInUse => "stop what listens there, or give `listen` another port",
                ErrorKind::PermissionDenied => "give `listen` a port above 1023",
                _ => "give `listen` an address of this machine",
            };
            listen.at.fault(format!("can't listen on {}: {cause}; {advice}", listen.value))
        })?;
        tracing::info!("the page and the metrics are at http://{}/", listener.local_addr().unwrap_or(listen.value));
        let (site, mut tasks) = (Arc::new(Site::new(store, live.clone())), JoinSet::new());
        tasks.spawn(accept(listener, site.clone()));
        tasks.spawn(async move { site.history.record(&live).await });
        Ok(Self { _tasks: tasks })
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

async fn accept(listener: TcpListener, site: Arc<Site>) -> Infallible {
    let (mut clients, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let Ok((client, _)) = listener.accept().await else {
            // Out of file descriptors, perhaps; that passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while clients.try_join_next().is_some() {}
        by_age.retain(|client| !client.is_finished());
        // The oldest makes room, so that silent clients can't keep a probe out.
        if clients.len() >= MOST_CLIENTS {
            by_age.pop_front().inspect(|oldest| oldest.abort());
            clients.join_next().await;
        }
        by_age.push_back(clients.spawn(converse(client, site.clone())));
    }
}

async fn converse(client: TcpStream, site: Arc<Site>) {
    let service = service_fn(|request: hyper::Request<_>| {
        let (site, (head, _body)) = (site.clone(), request.into_parts());
        async move { Ok::<_, Infallible>(site.answer(&head.method, head.uri.path()).await) }
    });
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(LONGEST_REQUEST);
    tokio::time::timeout(PATIENCE, server.serve_connection(TokioIo::new(client), service)).await.ok();
}
