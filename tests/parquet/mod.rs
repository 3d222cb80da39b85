//! The `parquet` sink: written to a folder and to SeaweedFS, and read back with DuckDB.

mod crashes;
mod credentials;
mod current;
mod files;
pub mod kit;
mod relay;
mod s3;
mod types;
