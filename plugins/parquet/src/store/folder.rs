//! The granted folder, on WASI's descriptors.

use std::collections::BTreeSet;

use tailrace_sdk::{Failure, Result};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};

use super::Store;

type Outcome<T> = std::result::Result<T, ErrorCode>;

pub struct Folder {
    /// As the user wrote it, for messages.
    path: String,
    root: Descriptor,
    /// The folders whose entries have changed since they were synced.
    unsynced: BTreeSet<String>,
}

impl Folder {
    pub fn open(path: String) -> Result<Self> {
        let granted = get_directories().into_iter().next();
        let (root, _) = granted.ok_or_else(|| Failure::Fatal(format!("it is not allowed to open {path}")))?;
        Ok(Self { path, root, unsynced: BTreeSet::new() })
    }

    fn open_at(&self, path: &str, how: OpenFlags, access: DescriptorFlags) -> Outcome<Descriptor> {
        self.root.open_at(PathFlags::SYMLINK_FOLLOW, path, how, access)
    }

    /// Makes the folders on the way to a file.
    fn prepare(&mut self, path: &str) -> Outcome<()> {
        self.unsynced.insert(".".into());
        for (end, _) in path.match_indices('/') {
            match self.root.create_directory_at(&path[..end]) {
                Ok(()) | Err(ErrorCode::Exist) => self.unsynced.insert(path[..end].into()),
                Err(code) => return Err(code),
            };
        }
        Ok(())
    }

    fn write(&mut self, path: &str, pieces: &[Vec<u8>]) -> Outcome<()> {
        self.prepare(path)?;
        let file = self.open_at(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
        let mut length = 0;
        for piece in pieces {
            let mut rest = piece.as_slice();
            while !rest.is_empty() {
                let written = file.write(rest, length)?;
                (length, rest) = (length + written, &rest[written as usize..]);
            }
        }
        file.sync()
    }

    fn content(&self, path: &str) -> Outcome<Vec<u8>> {
        let (file, mut content) = (self.open_at(path, OpenFlags::empty(), DescriptorFlags::READ)?, Vec::new());
        loop {
            let (piece, _) = file.read(64 << 10, content.len() as u64)?;
            if piece.is_empty() {
                return Ok(content);
            }
            content.extend(piece);
        }
    }

    fn names(&self, folder: &str) -> Outcome<Vec<String>> {
        let folder = self.open_at(folder, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
        let entries = folder.read_directory()?;
        std::iter::from_fn(|| entries.read_directory_entry().transpose()).map(|entry| Ok(entry?.name)).collect()
    }

    fn failure(&self, action: &str, path: &str, code: ErrorCode) -> Failure {
        let cause = match code {
            ErrorCode::NoEntry => {
                return Failure::BufferLost(format!(
                    "{}/{path} or its folder was removed by another program",
                    self.path
                ));
            }
            ErrorCode::InsufficientSpace | ErrorCode::Quota => "no space left on the disk; free some and run again",
            ErrorCode::FileTooLarge => "the file is too large for its disk or for `ulimit -f`",
            ErrorCode::Access => "permission denied",
            ErrorCode::NotPermitted => "not permitted; a link must not lead out of its folder",
            ErrorCode::NotDirectory => "a file stands where it needs a folder",
            ErrorCode::CrossDevice => "all of the folder must be on one file system",
            ErrorCode::ReadOnly => "the disk is read-only",
            other => other.name(),
        };
        Failure::Fatal(format!("can't {action} {}/{path}: {cause}", self.path))
    }
}

fn if_present<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(ErrorCode::NoEntry) => Ok(None),
        other => other.map(Some),
    }
}

impl Store for Folder {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let content = if_present(self.content(path)).map_err(|code| self.failure("read", path, code))?;
        // The last run may have ended before it synced the manifest's name.
        if let Some((folder, _)) = path.rsplit_once('/').filter(|_| content.is_some()) {
            self.unsynced.insert(folder.into());
            self.settle()?;
        }
        Ok(content)
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        Ok(if_present(self.names(folder)).map_err(|code| self.failure("list", folder, code))?.unwrap_or_default())
    }

    fn create(&mut self, path: &str, pieces: &[Vec<u8>]) -> Result<()> {
        self.write(path, pieces).map_err(|code| self.failure("write", path, code))
    }

    fn replace(&mut self, path: &str, content: Vec<u8>) -> Result<()> {
        let draft = format!("{path}.new");
        self.create(&draft, &[content])?;
        self.rename(&draft, path)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let moved = self.prepare(to).and_then(|()| self.root.rename_at(from, &self.root, to));
        moved.map_err(|code| self.failure("write", to, code))
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        if_present(self.root.unlink_file_at(path)).map(drop).map_err(|code| self.failure("remove", path, code))
    }

    fn settle(&mut self) -> Result<()> {
        while let Some(folder) = self.unsynced.pop_last() {
            let synced = self.open_at(&folder, OpenFlags::DIRECTORY, DescriptorFlags::READ).and_then(|it| it.sync());
            // The user may take a published folder away at any moment.
            if_present(synced).map_err(|code| self.failure("sync", &folder, code))?;
        }
        Ok(())
    }
}
