use std::io::{self, IsTerminal};

use super::say;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::store::Extent;
use crate::{control, source};

pub async fn execute(config: &Config, yes: bool) -> Result<()> {
    let mut source = source::for_config(config)?;
    if !yes {
        confirm(config)?;
    }
    let existed = config.state.exists();
    let store = control::lock(config).await?;
    let saved = store.load(Extent::WithoutTables)?;
    // A finished `start = "snapshot"` has left the server already, and its slot's name may be another's by now.
    let has_left = saved.pipeline.is_some() && saved.source.is_none();
    let dropped = if has_left { Ok(Vec::new()) } else { source.teardown(&saved).await };
    // The state goes last, so that a teardown that fails can be run again.
    if dropped.is_ok() || !existed {
        store.delete()?;
        std::fs::remove_file(config.socket()).ok();
    }
    let mut dropped = dropped?;
    dropped.extend(existed.then(|| format!("the state {}", config.state.display())));
    say(if dropped.is_empty() {
        "there was nothing to drop".into()
    } else {
        format!("dropped {}", dropped.join(", "))
    });
    Ok(())
}

fn confirm(config: &Config) -> Result<()> {
    let what = format!(
        "this drops the state of `{}`, with any slot and publication, and so all undelivered changes",
        config.name
    );
    if !io::stdin().is_terminal() {
        return Err(Error::setup(format!("{what}; confirm with --yes")));
    }
    eprint!("{what}. Go on? [y/N] ");
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer).map(|_| answer.trim().to_lowercase()).as_deref() {
        Ok("y" | "yes") => Ok(()),
        _ => Err(Error::setup("nothing was dropped")),
    }
}
