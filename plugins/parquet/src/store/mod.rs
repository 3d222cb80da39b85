//! Where the files go. Paths are relative, with `/` between their steps.

mod bucket;
mod folder;
mod signature;

pub use bucket::{Address, Bucket};
pub use folder::Folder;
use tailrace_sdk::Result;

/// A call that asks for a retry can be repeated, whether or not it took effect.
pub trait Store {
    /// `None` if there is no such file.
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>>;

    /// The names in a folder, which need not exist.
    fn list(&mut self, folder: &str) -> Result<Vec<String>>;

    /// A crash may leave a part of the file.
    fn create(&mut self, path: &str, pieces: &[Vec<u8>]) -> Result<()>;

    /// A crash leaves the old file or the new one.
    fn replace(&mut self, path: &str, content: Vec<u8>) -> Result<()>;

    /// The file appears whole. A crash may leave it at both paths.
    fn rename(&mut self, from: &str, to: &str) -> Result<()>;

    fn remove(&mut self, path: &str) -> Result<()>;

    /// Makes all of the above survive a power cut.
    fn settle(&mut self) -> Result<()>;
}
