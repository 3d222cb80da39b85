//! Locking that a panic elsewhere does not spread through.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: the task that panicked has an owner, who reports that.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
