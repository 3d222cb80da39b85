//! What a plugin's author works with: projects, their builds and their tests.

pub mod build;
mod files;
mod language;
pub mod new;

pub use language::Language;
