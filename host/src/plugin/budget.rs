//! Bounds the memory that a plugin has, and that the host holds behind its handles.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wasmtime::{ResourceLimiter, Result, ensure};

/// One more charge is always allowed below the bound, however large, so that a row need not fit the plugin's own limit.
pub struct Budget {
    used: Arc<AtomicUsize>,
    most: usize,
}

/// Counts against its budget until it is dropped.
pub struct Charge {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

impl Budget {
    pub fn new(most: usize) -> Self {
        Self { used: Arc::default(), most }
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = Charge { used: self.used.clone(), bytes: 0 };
        self.raise(&mut charge, bytes).map(|()| charge)
    }

    pub fn raise(&self, charge: &mut Charge, bytes: usize) -> Result<()> {
        ensure!(self.used.load(Ordering::Relaxed) <= self.most, "it keeps handles on more than its `memory` limit");
        self.used.fetch_add(bytes, Ordering::Relaxed);
        charge.bytes += bytes;
        Ok(())
    }

    pub fn open_charges(&self) -> usize {
        Arc::strong_count(&self.used) - 1
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// One limit for all of a component's memories and tables.
pub struct MemoryLimit {
    most: usize,
    /// What it has been granted, which counts towards the sum for all of the plugin's instances.
    granted: Charge,
}

impl MemoryLimit {
    pub fn new(most: usize, sum: Arc<AtomicUsize>) -> Self {
        Self { most, granted: Charge { used: sum, bytes: 0 } }
    }

    fn grow(&mut self, bytes: usize) -> Result<bool> {
        let (wanted, most) = (self.granted.bytes.saturating_add(bytes), bytesize::ByteSize(self.most as u64));
        ensure!(wanted <= self.most, "it needs more than its `memory` limit of {most}");
        self.granted.bytes = wanted;
        self.granted.used.fetch_add(bytes, Ordering::Relaxed);
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}
