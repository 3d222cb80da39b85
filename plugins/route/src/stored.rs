//! Typed values in the plugin's state.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tailrace_sdk::{Result, state};

pub fn load<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    Ok(state::get(key).map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}

pub fn save(key: &str, value: &impl Serialize) -> Result<()> {
    state::set(key, &serde_json::to_vec(value)?);
    Ok(())
}
