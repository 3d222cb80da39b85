//! What the host lends to plugins beside its own interface, each in a WIT package of its own.

mod aws;
mod kafka;
mod mysql;

use wasmtime::component::Linker;

use super::instance::State;

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    aws::link(linker)?;
    kafka::link(linker)?;
    mysql::link(linker)
}
