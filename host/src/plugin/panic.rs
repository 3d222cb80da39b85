//! A Rust plugin prints why it panics, and then traps. This puts the two together.

use std::sync::{Arc, Mutex};

/// Lines past this are dropped whole, since a cut could break a secret in two.
const LONGEST_MESSAGE: usize = 4096;
/// The functions that begin a panic. Those inside them are the same each time, and are left out of the stack.
const ENTRIES: [&str; 2] = ["core::panicking::", "std::panicking::begin_panic"];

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
        let frames: Vec<String> = backtrace.lines().filter_map(|line| Some(plain(line.split_once('!')?.1))).collect();
        let is_entry = |frame: &&String| ENTRIES.iter().any(|name| frame.starts_with(name));
        let start = frames.iter().position(|frame| is_entry(&frame)).unwrap_or(0);
        let own = frames[start..].iter().skip_while(is_entry);
        Some(own.fold(words, |report, frame| format!("{report}\n    in {frame}")))
    }
}

/// A function's name less its hashes, as in `core[6d9e98711c484d2e]::fmt` and `mine::row::h3eb7b9809ab6ea20`.
fn plain(name: &str) -> String {
    let is_hash = |text: &str| (12..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name = name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(name, |(name, _)| name);
    let mut parts = name.split('[');
    let first = parts.next().unwrap_or_default().into();
    parts.fold(first, |name, part| match part.split_once(']') {
        Some((hash, rest)) if is_hash(hash) => name + rest,
        _ => name + "[" + part,
    })
}
