//! What the host lends to plugins beside its own interface, each in a WIT package of its own.

mod aws;
mod kafka;
mod mysql;

use wasmtime::component::{Linker, Resource};

use super::instance::State;

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    aws::link(linker)?;
    kafka::link(linker)?;
    mysql::link(linker)
}

/// A plugin is given a fault as a handle, which it can ask about.
pub fn answer<T, F: Send + 'static>(
    state: &mut State,
    outcome: Result<T, F>,
) -> wasmtime::Result<Result<T, Resource<F>>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(fault) => Ok(Err(state.table.push(fault)?)),
    }
}
