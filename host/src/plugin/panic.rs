//! A Rust plugin prints why it panics, and then traps. This puts the two together.

use std::sync::{Arc, Mutex};

/// Lines past this are dropped whole, since a cut could break a secret in two.
const LONGEST_MESSAGE: usize = 4096;
/// The functions between a panic and its trap.
const MACHINERY: [&str; 4] = ["core::panicking::", "std::panicking::", "std::rt::panic", "rust_begin_unwind"];

/// What an instance has printed since it began to panic.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Option<String>>>);

impl LastWords {
    /// Returns whether the line is a part of a panic's message, which is reported with the trap and so needs no log.
    pub fn hear(&self, line: &str) -> bool {
        let Ok(mut words) = self.0.lock() else { return false };
        match (&mut *words, line.strip_prefix("thread '").and_then(|rest| rest.split_once(" panicked at "))) {
            (None, None) => return false,
            (None, Some((_, place))) => *words = Some(format!("panicked at {place}")),
            // The variable has no effect in the sandbox.
            (Some(_), _) if line.starts_with("note: run with `RUST_BACKTRACE") => {}
            (Some(words), _) if words.len() < LONGEST_MESSAGE => words.extend(["\n", line]),
            (Some(_), _) => {}
        }
        true
    }

    /// The message on one line with its place, and the stack from the function that panicked.
    pub fn report(&self, backtrace: &str) -> Option<String> {
        let words = self.0.lock().ok()?.take()?.replacen('\n', " ", 1);
        let mut frames: Vec<&str> = backtrace.lines().filter_map(|line| Some(line.split_once('!')?.1)).collect();
        let last = frames.iter().rposition(|frame| MACHINERY.iter().any(|name| frame.contains(name)));
        frames.drain(..last.map_or(0, |last| last + 1));
        Some(frames.iter().fold(words, |report, frame| format!("{report}\n    in {frame}")))
    }
}
