//! The folder of a user's compiled components, which any number of processes share without a lock.
//!
//! An entry appears whole, by a rename, and is read whole, so one can be removed at any moment. Its modification time
//! is that of its last use.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Each build of a Python or JavaScript plugin adds about 40 MB.
const MOST_BYTES: u64 = 1 << 30;

/// `None` where there is no folder that only this user can write to; plugins are then compiled at each start.
pub fn folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder =
        variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("tailrace/plugins");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let found = fs::metadata(&folder).ok()?;
    (found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0).then_some(folder)
}

/// What [`save`] was given, if it is there and whole.
pub fn load(folder: &Path, name: &str) -> Option<Vec<u8>> {
    let (mut file, mut code) = (File::open(folder.join(name)).ok()?, Vec::new());
    // A cache on a read-only disk is still of use.
    file.set_modified(SystemTime::now()).ok();
    file.read_to_end(&mut code).ok()?;
    let digest = code.split_off(code.len().checked_sub(Sha256::output_size())?);
    (Sha256::digest(&code)[..] == digest[..]).then_some(code)
}

pub fn save(folder: &Path, name: &str, code: &[u8]) -> io::Result<()> {
    evict(folder, MOST_BYTES.saturating_sub((code.len() + Sha256::output_size()) as u64))?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&Sha256::digest(code))?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// Keeps the entries used last that fit in `room`. What a killed process left half written goes the same way.
fn evict(folder: &Path, room: u64) -> io::Result<()> {
    // A fetched component stays, since a start must not depend on its server.
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let compiled = paths.filter(|path| path.extension().is_none_or(|ending| ending != "wasm"));
    let measure = |path: PathBuf| {
        let found = fs::symlink_metadata(&path).ok()?;
        Some((found.modified().ok()?, found.len(), path))
    };
    let mut entries: Vec<_> = compiled.filter_map(measure).collect();
    entries.sort();
    let mut total = 0u64;
    for (_, bytes, path) in entries.into_iter().rev() {
        total = total.saturating_add(bytes);
        if total > room {
            // Another process may have been quicker.
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}
