//! `state backup` and `state restore`. The bytes pass through a file beside the state, which a running pipeline can
//! reach whatever its user and its sandbox.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use tempfile::NamedTempFile;

use super::{say, signals, tell};
use crate::checkpoint::Saved;
use crate::config::Config;
use crate::control;
use crate::error::{Error, Result};
use crate::pipeline::{Operator, Order};
use crate::source::ReadersJob;
use crate::store::{Backup, Store};

const STANDARD: &str = "-";

#[derive(Subcommand)]
pub enum Command {
    /// Copy the state to a file, running or not
    Backup {
        /// Or - for stdout. An earlier backup there is replaced
        file: PathBuf,
    },
    /// Go on from a backup; changes may come again, and no sink is cut back
    Restore {
        /// Or - for stdin
        file: PathBuf,
    },
}

pub async fn execute(config: &Config, command: &Command) -> Result<()> {
    let interruption = signals::interruption()?;
    let work = async {
        match command {
            Command::Backup { file } => back_up(config, file).await,
            Command::Restore { file } => {
                restore(config, file).await.map_err(|error| error.within(format!("can't restore {}", file.display())))
            }
        }
    };
    // Being dropped, the work removes its temporary files.
    tokio::select! {
        outcome = work => outcome,
        _ = interruption => Err(Error::failure("interrupted")),
    }
}

async fn back_up(config: &Config, file: &Path) -> Result<()> {
    let failed = |cause: io::Error| Error::failure(format!("can't write the backup {}: {cause}", file.display()));
    let is_stdout = file == Path::new(STANDARD);
    if is_stdout && io::stdout().is_terminal() {
        return Err(Error::setup("a backup is not text; name a file, or redirect stdout"));
    }
    if !config.state.exists() {
        return Err(Error::setup(format!("there is no state {} to back up", config.state.display())));
    }
    // Renaming onto a link, such as /dev/stdout, would replace the link itself.
    let target = &fs::canonicalize(file).unwrap_or_else(|_| file.into());
    if !is_stdout {
        check_target(config, file)?;
    }
    let (staged, name) = stage(config)?;
    let answer = control::give(config, Order::Backup(name)).await?;
    let source = staged.reopen().map_err(failed)?;
    if is_stdout {
        copy(source, io::stdout()).await.map_err(failed)?;
        tracing::info!("{}", answer.done);
        return Ok(());
    }
    // An earlier backup stays until this one is whole.
    let draft = draft_beside(target).map_err(failed)?;
    copy(source, draft.reopen().map_err(failed)?).await.map_err(failed)?;
    let finish = || -> io::Result<()> {
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        File::open(folder(target))?.sync_all()
    };
    finish().map_err(failed)?;
    say(format!("{} to {}", answer.done, file.display()));
    Ok(())
}

/// A slip of the hand must not replace the config, a sink's output or the state itself.
fn check_target(config: &Config, file: &Path) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let fault = match fs::metadata(file) {
        Err(_) if file.is_symlink() => "is a link that leads to no file",
        Err(_) if folder(file).is_dir() => return Ok(()),
        Err(_) => "is in a folder that does not exist",
        Ok(_) if identity(file) == identity(&config.state) => "is the state itself; name another file",
        Ok(found) if !found.is_file() => "is not a plain file; name one, or - for stdout",
        Ok(found) if found.len() == 0 => return Ok(()),
        Ok(_) => match Backup::label_at(file) {
            Some(label) if label.pipeline == config.name => return Ok(()),
            Some(_) => "is another pipeline's backup; name another file",
            None => "exists, and is not an earlier backup; remove it, or name another file",
        },
    };
    Err(Error::setup(format!("{} {fault}", file.display())))
}

async fn restore(config: &Config, file: &Path) -> Result<()> {
    ReadersJob::Move.refuse(config)?;
    let source: Box<dyn io::Read + Send> = match file == Path::new(STANDARD) {
        true if io::stdin().is_terminal() => return Err(Error::setup("name a file, or redirect stdin")),
        true => Box::new(io::stdin()),
        false if file.is_dir() => return Err(Error::setup("it is a folder")),
        false => Box::new(File::open(file).map_err(|cause| Error::setup(cause.to_string()))?),
    };
    let failed = |cause: io::Error| Error::failure(cause.to_string());
    let (staged, name) = stage(config)?;
    if !copy(source, staged.reopen().map_err(failed)?).await.map_err(failed)? {
        return Err(Error::setup("it is no backup of tailrace's"));
    }

    let order = Order::Restore(name);
    if Store::is_damaged(&config.state) {
        Operator::new(config)?.check(&order, &Saved::default()).await?;
        let mut aside = config.state.with_added_extension("damaged");
        while aside.exists() {
            aside.add_extension("damaged");
        }
        fs::rename(&config.state, &aside).map_err(failed)?;
        tracing::warn!("the damaged state file is now {}", aside.display());
    }
    control::give(config, order).await.map(tell)
}

/// An empty file beside the state, which belongs to the state's owner, and its name.
fn stage(config: &Config) -> Result<(NamedTempFile, String)> {
    let folder = folder(&config.state);
    let staged = fs::create_dir_all(folder).and_then(|()| draft_beside(&config.state));
    let staged = staged.map_err(|cause| Error::failure(format!("can't write in {}: {cause}", folder.display())))?;
    if let Ok(state) = fs::metadata(&config.state) {
        fchown(staged.as_file(), Some(state.uid()), None).ok();
    }
    let name = staged.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok((staged, name))
}

/// Its mode is 0600, as the state's is.
fn draft_beside(file: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::with_prefix_in(".tailrace-backup-", folder(file))
}

fn folder(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

async fn copy(from: impl io::Read + Send + 'static, to: impl io::Write + Send + 'static) -> io::Result<bool> {
    tokio::task::spawn_blocking(move || Backup::transfer(from, to)).await?
}
