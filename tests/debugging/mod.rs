//! Looking into a running pipeline's plugins.

mod log_levels;
mod watching;
