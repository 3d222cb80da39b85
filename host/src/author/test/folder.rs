//! The temporary folder that holds all of a plugin's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::error::{Error, Result};

const LARGEST_TREE: u64 = 1 << 30;

/// The contents of files, by their paths within a folder.
pub type Tree = BTreeMap<PathBuf, Vec<u8>>;

pub struct Folder {
    root: TempDir,
    seed: Arc<Tree>,
}

impl Folder {
    pub fn new(seed: &Arc<Tree>) -> io::Result<Self> {
        let root = TempDir::with_prefix("tailrace-plugin-test-")?;
        for (name, content) in seed.iter() {
            let path = root.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, content)?;
        }
        Ok(Self { root, seed: seed.clone() })
    }

    /// Makes the folder that stands for this one. It lies inside the root, wherever `dir` leads.
    pub fn provide(&self, dir: &str) -> io::Result<PathBuf> {
        let mut path = self.root.path().to_owned();
        for part in Path::new(dir).components().filter(|part| matches!(part, Component::Normal(_))) {
            path.push(part);
            if path.is_symlink() {
                return Err(io::Error::other("the plugin has made it a link"));
            }
        }
        fs::create_dir_all(&path).map(|()| path)
    }

    /// The files that are new, or differ from the seed.
    pub fn changes(&self) -> Result<Tree> {
        let unreadable = |cause| Error::failure(format!("can't read the plugin's files: {cause}"));
        let mut tree = read_tree(self.root.path()).map_err(unreadable)?;
        tree.retain(|name, content| self.seed.get(name) != Some(content));
        Ok(tree)
    }
}

/// Links are left out, since a plugin's could lead anywhere.
pub fn read_tree(root: &Path) -> io::Result<Tree> {
    let (mut tree, mut folders, mut room) = (Tree::new(), vec![PathBuf::new()], LARGEST_TREE);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (name, found) = (folder.join(entry.file_name()), entry.metadata()?);
            if found.is_dir() {
                folders.push(name);
            } else if found.is_file() {
                let too_large = || io::Error::other("they are larger than the limit of 1 GiB");
                room = room.checked_sub(found.len()).ok_or_else(too_large)?;
                fs::File::open(entry.path())?.take(found.len()).read_to_end(tree.entry(name).or_default())?;
            }
        }
    }
    Ok(tree)
}
