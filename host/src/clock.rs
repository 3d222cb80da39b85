//! The time of day, in the forms in which it is compared and stored.

use std::time::UNIX_EPOCH;

/// Since 1970, as commit times are.
pub fn micros_now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// RFC 3339 in UTC, to the microsecond, as dead letters, moves and backups record it.
pub fn text_now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
