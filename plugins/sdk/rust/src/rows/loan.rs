//! A sink's batch, for as long as its changes can refer to it.

use std::cell::RefCell;

use crate::{Batch, Encoded, Format};

pub(super) struct Loan {
    pub batch: Batch,
    /// The host encodes a whole batch, so that is done once and not for each change.
    encoded: RefCell<Option<Lines>>,
}

struct Lines {
    format: Format,
    bytes: Encoded,
    ends: Vec<u64>,
    origins: Vec<u32>,
}

impl Loan {
    pub fn new(batch: Batch) -> Self {
        Self { batch, encoded: RefCell::default() }
    }

    pub fn lines(&self, format: Format, change: u32) -> String {
        let mut kept = self.encoded.borrow_mut();
        kept.take_if(|lines| lines.format != format);
        let Lines { bytes, ends, origins, .. } = kept.get_or_insert_with(|| {
            let bytes = self.batch.encode(format.name());
            Lines { format, ends: bytes.ends(), origins: bytes.origins(), bytes }
        });
        let offset = |change: u32| ends[..origins.partition_point(|&origin| origin < change)].last().copied();
        let [start, end] = [change, change + 1].map(|change| offset(change).unwrap_or(0));
        String::from_utf8_lossy(&bytes.read(start, (end - start) as u32)).into_owned()
    }

    /// Frees the encoded lines, which count against the plugin's `memory`.
    pub fn lighten(&self) {
        self.encoded.take();
    }
}
