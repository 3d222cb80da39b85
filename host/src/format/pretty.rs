//! Coloured lines for a person at a terminal. They are not meant to be parsed.

use std::fmt::Write;

use super::{Lines, timestamp};
use crate::change::json::write_value;
use crate::change::{Batch, Cell, Event, Kind, Op};

const LONGEST_VALUE: usize = 120;
const DIM: &str = "\x1b[2m";
const BOLD: &str = "\x1b[1m";
const RESET: &str = "\x1b[0m";

pub fn encode(batch: &Batch, lines: &mut Lines) {
    for (index, event) in batch.events.iter().enumerate() {
        let colour = match event.op {
            Op::Insert => 32,
            Op::Update => 33,
            Op::Delete | Op::Truncate | Op::Drop => 31,
            Op::Read => 36,
            Op::Schema => 35,
        };
        let time = batch.transaction(event).time.map(timestamp);
        let line = format!(
            "{DIM}{:8}{RESET} \x1b[{colour}m{:8}{RESET} {BOLD}{}{RESET}{}",
            time.as_deref().map_or("", |time| &time[11..19]),
            event.op.name(),
            printable(&batch.shape(event).to_string()),
            if event.op == Op::Schema { columns(batch, event) } else { values(batch, event) },
        );
        lines.bytes.extend_from_slice(line.as_bytes());
        lines.end_line(index);
    }
}

fn columns(batch: &Batch, event: &Event) -> String {
    let shape = batch.shape(event);
    let columns: Vec<String> = shape.columns.iter().map(|each| format!("{} {}", each.name, each.source_type)).collect();
    let previous = batch.reshape.as_ref().map(|reshape| &reshape.previous);
    let renamed = previous.filter(|previous| !previous.is_named(&shape.schema, &shape.name));
    printable(&format!(" ({}){}", columns.join(", "), renamed.map(|old| format!(", was {old}")).unwrap_or_default()))
}

fn values(batch: &Batch, event: &Event) -> String {
    let (before, after) = (batch.image(event, event.before), batch.image(event, event.after));
    let mut text = String::new();
    for (index, column) in batch.shape(event).columns.iter().enumerate() {
        let value = |cells: Option<&[Cell]>| show(batch, column.kind, cells?[index]);
        let shown = match (value(before), value(after)) {
            (Some(old), Some(new)) if old != new => format!("{DIM}{old} →{RESET} {new}"),
            (_, Some(value)) | (Some(value), None) => value,
            (None, None) => continue,
        };
        write!(text, " {DIM}{}={RESET}{shown}", printable(&column.name)).unwrap_or_default();
    }
    text
}

fn show(batch: &Batch, kind: Kind, cell: Cell) -> Option<String> {
    let Some(value) = cell.bytes(&batch.data) else {
        return (cell == Cell::NULL).then(|| "null".into());
    };
    let mut json = Vec::new();
    write_value(&mut json, kind, &value[..value.len().min(LONGEST_VALUE)]);
    Some(printable(&String::from_utf8_lossy(&json)) + if value.len() > LONGEST_VALUE { "…" } else { "" })
}

/// A database's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
