//! The rows that a change gives, as they wait to be put into columns.
//!
//! A row has a cell for each of the file's columns: a length and so many converted bytes, or [`NULL`]. The last cell has
//! one within it for each omitted column's name.

use tailrace_sdk::{Cell, Cells, Change, Op, TableId};

use crate::layout::Layout;
use crate::value;

const NULL: u32 = u32::MAX;

pub type Row = Box<[u8]>;

/// What all rows of one change share.
pub struct Stamp<'a> {
    pub id: &'a str,
    pub time: Option<i64>,
    pub table: TableId,
}

/// The error is the reason to reject the change.
pub fn of(layout: &Layout, change: &Change, stamp: &Stamp) -> Result<[Option<Row>; 2], String> {
    let old = || image(change.before).zip(&layout.fields);
    let delete = || {
        let cells = old().map(|(cell, field)| if field.is_key || !layout.has_key { cell } else { Cell::Null });
        encode(layout, "delete", stamp, cells)
    };
    // A row must have its key, which a minimal image leaves out where it stays the same.
    let new = || {
        let cells = image(change.after).zip(old());
        cells.map(|(new, (old, field))| if field.is_key && new == Cell::Absent { old } else { new })
    };
    let moves = || new().zip(old()).any(|(new, (old, field))| field.is_key && old != Cell::Absent && new != old);
    let only = match change.op {
        Op::Read => encode(layout, "read", stamp, new())?,
        Op::Insert => encode(layout, "insert", stamp, new())?,
        // An old row that does not fit is in no file, so it needs no delete, and the update that mends it gets through.
        Op::Update if change.before.is_some() && (!layout.has_key || moves()) => {
            return Ok([delete().ok(), Some(encode(layout, "insert", stamp, new())?)]);
        }
        Op::Update => encode(layout, "update", stamp, new())?,
        Op::Delete => delete()?,
        Op::Truncate if !layout.is_interim => marker(layout, "truncate", stamp),
        Op::Drop if !layout.is_interim => marker(layout, "drop", stamp),
        Op::Truncate | Op::Drop | Op::Schema => return Ok([None, None]),
    };
    Ok([Some(only), None])
}

/// A row without any of the table's values.
pub fn marker(layout: &Layout, op: &str, stamp: &Stamp) -> Row {
    let mut row = begin(op, stamp);
    layout.fields.iter().for_each(|_| put(&mut row, None));
    put(&mut row, Some(b""));
    row.into()
}

/// Takes the next cell off a row.
pub fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    *rest = after;
    match u32::from_le_bytes(*length) {
        NULL => None,
        length => rest.split_off(..length as usize),
    }
}

/// Endless, and absent where the change lacks the image.
fn image(cells: Option<Cells<'_>>) -> impl Iterator<Item = Cell<'_>> {
    cells.into_iter().flatten().chain(std::iter::repeat(Cell::Absent))
}

fn encode<'a>(layout: &Layout, op: &str, stamp: &Stamp, cells: impl Iterator<Item = Cell<'a>>) -> Result<Row, String> {
    let (mut row, mut omitted) = (begin(op, stamp), Vec::new());
    for (field, cell) in layout.fields.iter().zip(cells) {
        let start = row.len();
        put(&mut row, None);
        match cell {
            Cell::Null => {}
            Cell::Absent => put(&mut omitted, Some(field.name.as_bytes())),
            Cell::Value(bytes) => {
                // Doubling would waste as much as a huge value takes.
                if bytes.len() > row.capacity() {
                    row.reserve_exact(bytes.len() + 16 * layout.fields.len());
                }
                value::convert(field.kind, bytes, &mut row).map_err(|fault| {
                    format!("the value of `{}` is {fault}; the `columns` transform can cast it to text", field.name)
                })?;
                let length = (row.len() - start - 4) as u32;
                row[start..start + 4].copy_from_slice(&length.to_le_bytes());
            }
        }
    }
    put(&mut row, Some(&omitted));
    Ok(row.into())
}

/// The cells of the sink's own columns, in the layout's order.
fn begin(op: &str, stamp: &Stamp) -> Vec<u8> {
    let mut row = Vec::with_capacity(256);
    put(&mut row, Some(op.as_bytes()));
    put(&mut row, Some(stamp.id.as_bytes()));
    put(&mut row, stamp.time.map(i64::to_le_bytes).as_ref().map(|bytes| bytes.as_slice()));
    put(&mut row, Some(&stamp.table.to_le_bytes()));
    row
}

fn put(row: &mut Vec<u8>, cell: Option<&[u8]>) {
    row.extend(cell.map_or(NULL, |bytes| bytes.len() as u32).to_le_bytes());
    row.extend_from_slice(cell.unwrap_or_default());
}
