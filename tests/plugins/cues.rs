//! How a test makes either probe fail on chosen rows, also while it runs.
//!
//! Each line of the file `cues` in the probe's folder is `CALL MISHAP TEXT`, such as `flush reject "item 2"`. It holds
//! for every event whose native form has that text, for as long as the line is there. The file `excuse`, if there is
//! one, has the message of a `retry`.

use std::time::Duration;
use std::{fs, thread};

use tailrace_sdk::{Batch, Failure, Result};

pub fn native_lines(batch: &Batch) -> Result<Vec<String>> {
    let text = String::from_utf8(batch.encode("native").pieces().flatten().collect())?;
    Ok(text.lines().map(str::to_owned).collect())
}

/// Returns the rows that it has rejected.
pub fn obey(folder: &str, call: &str, batch: &Batch) -> Result<Vec<u32>> {
    let lines = native_lines(batch)?;
    let cued = |mishap: &str| -> Vec<u32> {
        let cues = fs::read_to_string(format!("{folder}/cues")).unwrap_or_default();
        let prefix = format!("{call} {mishap} ");
        let texts: Vec<&str> = cues.lines().filter_map(|cue| cue.strip_prefix(&prefix)).collect();
        (0..).zip(&lines).filter(|(_, line)| texts.iter().any(|text| line.contains(text))).map(|(row, _)| row).collect()
    };
    while !cued("hold").is_empty() {
        thread::sleep(Duration::from_millis(20));
    }
    assert!(cued("trap").is_empty(), "cued to panic");
    if !cued("retry").is_empty() {
        let message = fs::read_to_string(format!("{folder}/excuse")).unwrap_or_else(|_| "cued to be busy".into());
        return Err(Failure::Retry { message, delay: None });
    }
    if !cued("lose").is_empty() {
        return Err(Failure::BufferLost("cued to forget".into()));
    }
    let rejected = cued("reject");
    for &row in &rejected {
        batch.reject(row, "cued to refuse");
    }
    Ok(rejected)
}
