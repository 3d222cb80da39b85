//! The `files` interface: lines go to a file without entering the sandbox, and a flush need not wait for the disk.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, HostDescriptor, OpenFlags, PathFlags};

use super::bindings::files::{Host, HostFile};
use super::encoded::EncodedHandle;
use super::instance::{State, overdue};
use super::{Fault, Syncing};
use crate::config::PluginConfig;
use crate::error::Error;

const MOST_UNSYNCED: usize = 64;

pub struct FileHandle {
    file: OpenFile,
    /// It counts among the plugin's WASI handles.
    descriptor: Resource<Descriptor>,
}

#[derive(Clone)]
struct OpenFile {
    path: Arc<str>,
    file: Arc<std::fs::File>,
}

/// The files that the next flush's acknowledgement waits for.
#[derive(Default)]
pub struct Unsynced(Vec<OpenFile>);

impl Unsynced {
    pub fn take(&mut self, config: &Arc<PluginConfig>) -> Option<Syncing> {
        let (files, config) = (std::mem::take(&mut self.0), config.clone());
        (!files.is_empty()).then(|| Box::pin(async move { sync(files, &config).await }) as Syncing)
    }
}

async fn sync(files: Vec<OpenFile>, config: &PluginConfig) -> Result<(), Fault> {
    for OpenFile { path, file } in files {
        let synced = tokio::time::timeout(config.timeout, on_disk(move || file.sync_data())).await;
        let synced = synced.map_err(|_| overdue(config, &format!("syncing {path}")))?;
        synced.map_err(|cause| Error::failure(format!("can't sync {path}: {cause}")).within(config))?;
    }
    Ok(())
}

/// A disk can hang, so its calls get a thread of their own. A failure is given as its cause, in the user's terms.
async fn on_disk(call: impl FnOnce() -> io::Result<()> + Send + 'static) -> Result<(), String> {
    let outcome = tokio::task::spawn_blocking(call).await.map_err(io::Error::other).flatten();
    outcome.map_err(|cause| match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "no space left on the disk; free some and run again".into()
        }
        io::ErrorKind::FileTooLarge => "the file is too large for its disk or for `ulimit -f`".into(),
        _ => cause.to_string(),
    })
}

impl State {
    /// Goes through WASI, so that no path or link leads out of the folder.
    async fn open_granted(&mut self, folder: &str, name: &str) -> Result<Result<Resource<Descriptor>, String>> {
        let (mut wasi, mut opened) = (self.filesystem(), None);
        for (granted, known_as) in wasi.get_directories()? {
            if known_as == folder && opened.is_none() {
                let (within, follow) = (Resource::new_borrow(granted.rep()), PathFlags::SYMLINK_FOLLOW);
                opened =
                    Some(wasi.open_at(within, follow, name.into(), OpenFlags::empty(), DescriptorFlags::WRITE).await);
            }
            wasi.table.delete(granted)?;
        }
        Ok(match opened {
            Some(Ok(descriptor)) => Ok(descriptor),
            Some(Err(cause)) => Err(cause.downcast()?.name().into()),
            None => Err("its folder is not granted".into()),
        })
    }
}

impl Host for State {
    async fn open(&mut self, folder: String, name: String) -> Result<Result<Resource<FileHandle>, String>> {
        let descriptor = match self.open_granted(&folder, &name).await? {
            Ok(descriptor) => descriptor,
            Err(cause) => return Ok(Err(cause)),
        };
        let wasi = self.filesystem();
        let Descriptor::File(opened) = wasi.table.get(&descriptor)? else {
            wasi.table.delete(descriptor)?;
            return Ok(Err("it is a folder".into()));
        };
        let file = OpenFile { path: format!("{folder}/{name}").into(), file: opened.file.clone() };
        Ok(Ok(self.table.push(FileHandle { file, descriptor })?))
    }
}

impl HostFile for State {
    async fn write(
        &mut self,
        this: Resource<FileHandle>,
        lines: Resource<EncodedHandle>,
        offset: u64,
    ) -> Result<Result<(), String>> {
        let (file, bytes) = (self.table.get(&this)?.file.file.clone(), self.table.get(&lines)?.bytes.clone());
        Ok(on_disk(move || file.write_all_at(&bytes, offset)).await)
    }

    async fn sync_behind(&mut self, this: Resource<FileHandle>) -> Result<()> {
        let (file, Unsynced(unsynced)) = (&self.table.get(&this)?.file, &mut self.unsynced);
        if !unsynced.iter().any(|earlier| Arc::ptr_eq(&earlier.file, &file.file)) {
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
