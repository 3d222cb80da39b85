//! When a file is rotated, and to what name.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Failure, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotate {
    /// The size at which a file is full, such as "100MiB".
    size: Option<String>,
    /// How long after its first line a file is full, such as "1h".
    interval: Option<String>,
}

/// The default never rotates.
#[derive(Default)]
pub struct Limits {
    size: Option<u64>,
    interval: Option<Duration>,
}

impl Limits {
    pub fn parse(rotate: Option<&Rotate>) -> Result<Self> {
        let Some(Rotate { size, interval }) = rotate else { return Ok(Self::default()) };
        if size.is_none() && interval.is_none() {
            return Err(Failure::bad_config("rotate", "needs a `size`, an `interval` or both"));
        }
        let parse_size = |text: &str| {
            let size = text.trim().parse::<ByteSize>().ok().map(|size| size.as_u64()).filter(|&size| size > 0);
            size.ok_or_else(|| Failure::bad_config("rotate.size", "must be a size, such as \"100MiB\""))
        };
        let parse_interval = |text: &str| {
            // Lower case also keeps "5M" from meaning five months.
            let interval = humantime::parse_duration(&text.trim().to_lowercase()).ok().filter(|time| !time.is_zero());
            interval.ok_or_else(|| Failure::bad_config("rotate.interval", "must be a duration, such as \"1h\""))
        };
        Ok(Self {
            size: size.as_deref().map(parse_size).transpose()?,
            interval: interval.as_deref().map(parse_interval).transpose()?,
        })
    }

    /// `began` is the time of the file's first line.
    pub fn are_reached(&self, length: u64, began: u64) -> bool {
        let is_old = |interval| Duration::from_millis(now().saturating_sub(began)) >= interval;
        length > 0 && (self.size.is_some_and(|size| length >= size) || self.interval.is_some_and(is_old))
    }
}

/// In milliseconds since 1970, as all times here.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

/// `changes.jsonl` becomes `changes-20260304T050607123Z.jsonl`.
pub fn rotated_name(name: &str, time: u64) -> String {
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time)).to_string();
    let (stem, extension) = name.split_at(name.rfind('.').filter(|&dot| dot > 0).unwrap_or(name.len()));
    format!("{stem}-{}{extension}", time.replace(['-', ':', '.'], ""))
}
