//! The control socket: one line of JSON in, one document out.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::watch::{self, Interest};
use super::{Delivery, Status};
use crate::checkpoint::LetterChoice;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::pipeline::{self, Answer, Live, Operator, Order};
use crate::store::{Extent, Store};

const TIMEOUT: Duration = Duration::from_secs(5);
const REMINDER: Duration = Duration::from_secs(4);
const LONGEST_REQUEST: u64 = 4 << 20;

/// The answer to each is `null` while the process is a command that the asker must wait for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    Status,
    State,
    Letters {
        choice: LetterChoice,
        after: String,
    },
    /// The id of the process, if it is a run.
    Process,
    Order(Order),
    Reload,
    /// Has the sink of this name flush, and tells how far it has come without waiting for that.
    Flush(String),
    /// The state of the transform of this name.
    Values(String),
    /// Lines follow its answer.
    Watch(Interest),
}

impl Request {
    /// Such a one takes as long as it takes.
    pub fn changes_pipeline(&self) -> bool {
        matches!(self, Self::Order(_) | Self::Reload)
    }
}

/// Answers until it is dropped.
pub struct Server {
    path: PathBuf,
    task: JoinSet<()>,
    /// Its store keeps the lock until the socket is gone, so that the next run's socket is never removed.
    subject: Arc<Subject>,
}

struct Subject {
    config: Config,
    store: Arc<Store>,
    live: Option<Arc<Live>>,
    /// Orders take turns.
    desk: Mutex<()>,
}

impl Subject {
    /// Logs the outcome. `None` unless this process runs the pipeline.
    async fn reload(&self) -> Option<Result<Answer>> {
        let live = self.live.as_deref()?;
        let _turn = self.desk.lock().await;
        let answer = pipeline::reload(live, &self.store).await;
        match &answer {
            Ok(answer) => tracing::info!("{}", answer.done),
            Err(error) => tracing::warn!("{error}"),
        }
        Some(answer)
    }
}

impl Server {
    /// The caller holds the state's lock, so a socket that is already there is a dead run's.
    pub fn start(config: &Config, store: Arc<Store>, live: Option<Arc<Live>>) -> Result<Self> {
        let path = config.socket();
        let bind = || {
            if std::fs::symlink_metadata(&path).is_ok_and(|found| found.file_type().is_socket()) {
                std::fs::remove_file(&path)?;
            }
            let (short, _folder) = short_path(&path)?;
            let listener = UnixListener::bind(short)?;
            std::fs::set_permissions(&path, Permissions::from_mode(0o600)).map(|()| listener)
        };
        let listener = bind().map_err(|cause: io::Error| {
            Error::failure(format!("can't make the control socket {}: {cause}", path.display()))
        })?;
        let subject = Arc::new(Subject { config: config.clone(), store, live, desk: Mutex::default() });
        let mut task = JoinSet::new();
        task.spawn(accept(listener, subject.clone()));
        Ok(Self { path, task, subject })
    }

    /// As if a command had asked.
    pub async fn reload(&self) -> Option<Result<Answer>> {
        self.subject.reload().await
    }

    pub async fn stop(mut self) {
        self.task.shutdown().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

async fn accept(listener: UnixListener, subject: Arc<Subject>) {
    let mut clients = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(clients.spawn(answer(client, subject.clone()))),
            // Out of file descriptors, perhaps; that passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        while clients.try_join_next().is_some() {}
    }
}

async fn answer(mut client: UnixStream, subject: Arc<Subject>) -> io::Result<()> {
    // The socket's mode is set only after it is made.
    if ![0, rustix::process::geteuid().as_raw()].contains(&client.peer_cred()?.uid()) {
        return Ok(());
    }
    let mut line = String::new();
    tokio::time::timeout(TIMEOUT, BufReader::new((&mut client).take(LONGEST_REQUEST)).read_line(&mut line)).await??;
    let (Subject { config, store, .. }, live) = (&*subject, subject.live.as_deref());
    let load = |extent| store.load(extent).map_err(io::Error::other);
    let reply = match serde_json::from_str(&line)? {
        Request::Status => serde_json::to_vec(&Status::new(config, load(Extent::WithoutTables)?, live))?,
        Request::State => serde_json::to_vec(&load(Extent::Whole)?)?,
        Request::Letters { choice, after } => {
            serde_json::to_vec(&store.letters(&after, usize::MAX, |key| choice.includes(key)))?
        }
        Request::Values(owner) => serde_json::to_vec(&store.values(&owner))?,
        Request::Flush(sink) => {
            let saved = load(Extent::WithoutTables)?;
            serde_json::to_vec(&live.map(|live| Delivery::hurry(&sink, &saved, live)))?
        }
        Request::Watch(interest) => return watch::serve(client, &interest, live).await,
        Request::Process | Request::Order(_) if live.is_none() => b"null".into(),
        Request::Process => serde_json::to_vec(&std::process::id())?,
        Request::Order(order) => {
            let _turn = subject.desk.lock().await;
            let running = live.map(Live::stages);
            let config = running.as_ref().map_or(config, |running| &running.config);
            let answer = async { Operator::new(config)?.obey(&order, store, live).await }.await;
            answer.iter().for_each(|answer| tracing::info!("by command: {}", answer.done));
            serde_json::to_vec(&answer)?
        }
        Request::Reload => serde_json::to_vec(&subject.reload().await)?,
    };
    tokio::time::timeout(TIMEOUT, client.write_all(&reply)).await?
}

/// `None` if no process answers. An order takes as long as it takes.
pub async fn ask<A: DeserializeOwned>(path: &Path, request: &Request) -> Option<A> {
    let exchange = async {
        let (mut server, mut reply) = (send(path, request).await?, Vec::new());
        let reminder = async {
            if request.changes_pipeline() {
                tokio::time::sleep(REMINDER).await;
                tracing::info!(
                    "the running pipeline is at it, and goes on even if this command is interrupted; see its log"
                );
            }
            std::future::pending().await
        };
        tokio::select! { read = server.read_to_end(&mut reply) => read.map(|_| reply), never = reminder => never }
    };
    let patience = if request.changes_pipeline() { Duration::MAX } else { TIMEOUT };
    serde_json::from_slice(&tokio::time::timeout(patience, exchange).await.ok()?.ok()?).ok()
}

pub async fn send(path: &Path, request: &Request) -> io::Result<UnixStream> {
    let (path, _folder) = short_path(path)?;
    let mut server = UnixStream::connect(path).await?;
    server.write_all(format!("{}\n", serde_json::json!(request)).as_bytes()).await.map(|()| server)
}

/// A socket's path can have about 100 bytes. On Linux a longer one is reached through its open folder.
fn short_path(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > 100 && cfg!(target_os = "linux") => {
            let folder = File::open(folder)?;
            Ok((Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name), Some(folder)))
        }
        _ => Ok((path.into(), None)),
    }
}
