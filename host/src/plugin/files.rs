//! The `files` interface: lines go to a file without entering the sandbox, and a flush need not wait for the disk.

use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::Instant;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

use super::bindings::files::{Host, HostFile, HostFileError};
use super::encoded::EncodedHandle;
use super::instance::{State, overdue};
use super::{Fault, Syncing};
use crate::config::PluginConfig;
use crate::error::Error;

const MOST_UNSYNCED: usize = 64;

type Reply<T> = Result<Result<T, Resource<FileError>>>;

pub struct FileHandle {
    file: OpenFile,
    /// It counts among the plugin's WASI handles.
    descriptor: Resource<Descriptor>,
}

#[derive(Clone)]
struct OpenFile {
    path: Arc<str>,
    file: Arc<std::fs::File>,
    /// Its device and inode, since a flush that is retried may open it again each time.
    identity: (u64, u64),
}

impl OpenFile {
    async fn new(path: Arc<str>, file: Arc<std::fs::File>) -> Result<Self, FileError> {
        on_disk(move || file.metadata().map(|about| Self { path, file, identity: (about.dev(), about.ino()) })).await
    }
}

pub struct FileError {
    message: String,
    kind: &'static str,
}

impl FileError {
    fn new(kind: &'static str, message: impl ToString) -> Self {
        Self { message: message.to_string(), kind }
    }
}

impl From<io::Error> for FileError {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::new("full", "no space left on the disk; free some and run again")
            }
            io::ErrorKind::FileTooLarge => Self::new("full", "the file is too large for its disk or for `ulimit -f`"),
            _ => Self::new("other", cause),
        }
    }
}

impl From<ErrorCode> for FileError {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NoEntry => Self::new("missing", "there is no such file"),
            ErrorCode::Access | ErrorCode::NotPermitted | ErrorCode::ReadOnly => {
                Self::new("denied", "permission denied")
            }
            ErrorCode::IsDirectory => Self::new("other", "it is a folder"),
            other => Self::new("other", format!("WASI's error `{}`", other.name())),
        }
    }
}

/// The files that a flush's acknowledgement will wait for.
#[derive(Default)]
pub struct Unsynced(Vec<OpenFile>);

impl Unsynced {
    pub fn into_syncing(self, config: Arc<PluginConfig>) -> Option<Syncing> {
        (!self.0.is_empty()).then(|| Box::pin(self.sync(config)) as Syncing)
    }

    async fn sync(self, config: Arc<PluginConfig>) -> Result<(), Fault> {
        let began = Instant::now();
        for OpenFile { path, file, .. } in self.0 {
            let left = config.timeout.saturating_sub(began.elapsed());
            let synced = tokio::time::timeout(left, on_disk(move || file.sync_data())).await;
            let synced = synced.map_err(|_| overdue(&config, &format!("syncing {path}")))?;
            synced.map_err(|cause| Error::failure(format!("can't sync {path}: {}", cause.message)).within(&config))?;
        }
        Ok(())
    }
}

/// A disk can hang, so its calls get a thread of their own.
async fn on_disk<T: Send + 'static>(call: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, FileError> {
    Ok(tokio::task::spawn_blocking(call).await.map_err(io::Error::other).flatten()?)
}

impl State {
    /// Goes through WASI, so that no path or link leads out of the folder.
    async fn open_granted(&mut self, folder: &str, name: &str) -> Result<Result<FileHandle, FileError>> {
        let (mut wasi, mut opened) = (self.filesystem(), None);
        for (granted, known_as) in wasi.get_directories()? {
            if known_as == folder && opened.is_none() {
                let (within, follow) = (Resource::new_borrow(granted.rep()), PathFlags::SYMLINK_FOLLOW);
                opened =
                    Some(wasi.open_at(within, follow, name.into(), OpenFlags::empty(), DescriptorFlags::WRITE).await);
            }
            wasi.table.delete(granted)?;
        }
        let descriptor = match opened {
            Some(Ok(descriptor)) => descriptor,
            Some(Err(cause)) => return Ok(Err(cause.downcast()?.into())),
            None => return Ok(Err(FileError::new("denied", "its folder is not granted"))),
        };
        let path = format!("{folder}/{name}").into();
        let file = match wasi.table.get(&descriptor)? {
            Descriptor::File(opened) => OpenFile::new(path, opened.file.clone()).await,
            Descriptor::Dir(_) => Err(ErrorCode::IsDirectory.into()),
        };
        match file {
            Ok(file) => Ok(Ok(FileHandle { file, descriptor })),
            Err(cause) => Ok(wasi.table.delete(descriptor).map(|_| Err(cause))?),
        }
    }
}

impl Host for State {
    async fn open(&mut self, folder: String, name: String) -> Reply<Resource<FileHandle>> {
        let opened = match self.open_granted(&folder, &name).await? {
            Ok(file) => Ok(self.table.push(file)?),
            Err(cause) => Err(cause),
        };
        self.reply(opened)
    }
}

impl HostFile for State {
    async fn write(&mut self, this: Resource<FileHandle>, lines: Resource<EncodedHandle>, offset: u64) -> Reply<()> {
        let (file, bytes) = (self.table.get(&this)?.file.file.clone(), self.table.get(&lines)?.bytes.clone());
        let written = on_disk(move || file.write_all_at(&bytes, offset)).await;
        self.reply(written)
    }

    async fn sync_behind(&mut self, this: Resource<FileHandle>) -> Result<()> {
        ensure!(self.is_flushing, "only a sink's `flush` can call `sync-behind`");
        let (file, Unsynced(unsynced)) = (&self.table.get(&this)?.file, &mut self.unsynced);
        if !unsynced.iter().any(|earlier| earlier.identity == file.identity) {
            ensure!(unsynced.len() < MOST_UNSYNCED, "it leaves more than {MOST_UNSYNCED} files to sync behind a flush");
            unsynced.push(file.clone());
        }
        Ok(())
    }

    async fn drop(&mut self, this: Resource<FileHandle>) -> Result<()> {
        let FileHandle { descriptor, .. } = self.table.delete(this)?;
        self.filesystem().table.delete(descriptor)?;
        Ok(())
    }
}

impl HostFileError for State {
    async fn message(&mut self, this: Resource<FileError>) -> Result<String> {
        Ok(self.table.get(&this)?.message.clone())
    }

    async fn kind(&mut self, this: Resource<FileError>) -> Result<String> {
        Ok(self.table.get(&this)?.kind.into())
    }

    async fn drop(&mut self, this: Resource<FileError>) -> Result<()> {
        self.release(this)
    }
}
