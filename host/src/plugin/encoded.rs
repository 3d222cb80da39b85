//! The `encoded` resource.

use bytes::Bytes;
use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, StoreContextMut};

use super::bindings::data::HostEncoded;
use super::budget::Charge;
use super::instance::State;
use crate::format::Lines;

pub struct EncodedHandle {
    pub bytes: Bytes,
    ends: Vec<u64>,
    origins: Vec<u32>,
    _charge: Charge,
}

type Handle = Resource<EncodedHandle>;

impl EncodedHandle {
    pub fn new(Lines { bytes, ends, origins }: Lines, charge: Charge) -> Self {
        Self { bytes: bytes.into(), ends, origins, _charge: charge }
    }

    fn part(&self, offset: u64, limit: u32) -> Bytes {
        let start = offset.min(self.bytes.len() as u64) as usize;
        self.bytes.slice(start..self.bytes.len().min(start.saturating_add(limit as usize)))
    }
}

/// Replaces the generated `read`, which would copy all of a sink's output once more on its way into the sandbox.
pub fn link(linker: &mut Linker<State>) -> Result<()> {
    let read = |store: StoreContextMut<State>, (this, offset, limit): (Handle, u64, u32)| {
        Ok((store.data().table.get(&this)?.part(offset, limit),))
    };
    let version = include_str!("../../../wit/data.wit").split(['@', ';']).nth(1).unwrap_or_default();
    let interface = format!("tailrace:plugin/data@{version}");
    linker.allow_shadowing(true).instance(&interface)?.func_wrap("[method]encoded.read", read)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl HostEncoded for State {
    fn size(&mut self, this: Handle) -> Result<u64> {
        Ok(self.table.get(&this)?.bytes.len() as u64)
    }

    fn read(&mut self, this: Handle, offset: u64, limit: u32) -> Result<Vec<u8>> {
        Ok(self.table.get(&this)?.part(offset, limit).into())
    }

    fn ends(&mut self, this: Handle) -> Result<Vec<u64>> {
        Ok(self.table.get(&this)?.ends.clone())
    }

    fn origins(&mut self, this: Handle) -> Result<Vec<u32>> {
        Ok(self.table.get(&this)?.origins.clone())
    }

    fn drop(&mut self, this: Handle) -> Result<()> {
        self.release(this)
    }
}
