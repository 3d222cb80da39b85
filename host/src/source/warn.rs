//! Warnings that every source gives in the same words.

use crate::change::Shape;

pub fn invalid_text(table: &Shape) {
    tracing::warn!("{table} has text with bytes that are invalid in its character set; they become U+FFFD");
}

/// `what` has happened to the table.
pub fn unlogged_changes(table: &Shape, what: &str) {
    tracing::warn!("{table}: {what}, which can change rows without logging them. {}", repair(table));
}

pub fn repeated_changes(table: &Shape) -> String {
    format!("{table} has no key, so a copy counts its changes twice when they come again. {}", repair(table))
}

pub fn repair(table: &Shape) -> String {
    format!("To bring the sinks up to date, run `tailrace snapshot start {table} --replace`")
}
