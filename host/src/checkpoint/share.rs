//! A worker's part of its topic, for one session.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

pub struct Share {
    /// That of the reader's ids. Another one takes a new session.
    pub epoch: u64,
    pub partitions: Vec<Arc<str>>,
    /// Before this, the group can't have given them to another worker.
    lease: Mutex<Option<Instant>>,
}

impl Share {
    pub fn new(epoch: u64, partitions: Vec<Arc<str>>) -> Self {
        Self { epoch, partitions, lease: Mutex::default() }
    }

    pub fn set_lease(&self, end: Option<Instant>) {
        *self.lease.lock().unwrap_or_else(PoisonError::into_inner) = end;
    }

    pub fn is_held(&self) -> bool {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|end| Instant::now() < end)
    }
}
