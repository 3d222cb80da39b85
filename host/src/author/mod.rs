//! What a plugin's author works with: projects, their builds and their tests.

pub mod build;
mod files;
pub mod keys;
mod language;
pub mod new;
pub mod test;

pub use language::Language;
