//! What the transforms that reshape tables have in common.

mod template;
mod union;

use tailrace_sdk::{Failure, Result, did_you_mean};

pub use crate::template::{Name, Template};
pub use crate::union::Union;

/// Refuses a column that the config names at `key`, unless it is one of `known`. `owner` says whose those are.
pub fn check_column(key: &str, name: &str, owner: &str, known: &[String]) -> Result<()> {
    if known.iter().any(|column| column == name) {
        return Ok(());
    }
    let bare = name.rsplit('.').next().unwrap_or(name);
    let hint = did_you_mean(bare, known);
    Err(Failure::bad_config(key, format!("`{name}` is no column of {owner}{hint}")))
}
