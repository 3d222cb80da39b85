//! The values of a transform that says [`keeps_state`](crate::Description::keeps_state). They are stored as JSON, and
//! committed with the position.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::state::delete;
use crate::{Failure, Result, state};

/// A value of another type is fatal, since no row is to blame.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    let unfit = |_| Failure::Fatal(format!("a value in its state can't be read as `{}`", std::any::type_name::<T>()));
    state::get(key).map(|json| serde_json::from_slice(&json).map_err(unfit)).transpose()
}

pub fn set(key: &str, value: &impl Serialize) -> Result<()> {
    state::set(key, &serde_json::to_vec(value)?);
    Ok(())
}
