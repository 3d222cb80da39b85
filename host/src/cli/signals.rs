use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|cause| Error::failure(format!("can't listen for signals: {cause}")))
}

/// With a handler in place, passing `ulimit -f` is an error from the write, and not the end of the process.
pub fn survive_file_size_limit() -> Result<()> {
    listen(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

pub fn hangups() -> Result<Signal> {
    listen(SignalKind::hangup())
}

/// Returns at SIGTERM or Ctrl-C, for a command that has nothing to finish.
pub fn interruption() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

/// A token that SIGTERM or Ctrl-C cancels, and if asked, a closed terminal. A second signal exits at once, which is as
/// safe as a crash.
pub fn stop_token(at_hangup: bool) -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    if at_hangup {
        let (mut hangup, stop) = (hangups()?, stop.clone());
        tokio::spawn(async move { hangup.recv().await.map(|()| stop.cancel()) });
    }
    let token = stop.clone();
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next().await;
        tracing::info!("stopping; a second signal stops without the last flush");
        stop.cancel();
        next().await;
        tracing::error!("stopped before the last flush. Nothing is lost: the next run sends those changes again");
        std::process::exit(1);
    });
    Ok(token)
}
