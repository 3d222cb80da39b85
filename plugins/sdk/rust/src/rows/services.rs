//! The clock and randomness, which need no grant.

use std::time::{Duration, SystemTime};

use wasip2::random::random::{get_random_bytes, get_random_u64};

/// It can be set in a `timestamp` column.
pub fn now() -> SystemTime {
    SystemTime::now()
}

/// It counts toward the plugin's `timeout`. To wait long, return [`Retry`](crate::Failure::Retry) with a delay.
pub fn sleep(duration: Duration) {
    std::thread::sleep(duration);
}

/// From 0 up to, but never, 1.
pub fn random() -> f64 {
    (get_random_u64() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// Fit for keys and tokens.
pub fn random_bytes(count: usize) -> Vec<u8> {
    get_random_bytes(count as u64)
}
