//! Debezium's messages under its default settings, as Kafka Connect's `JsonConverter` writes them.
//!
//! Where Debezium gives a value one form in a snapshot and another from the log, this gives the log's.

mod decimal;
mod field;
mod form;
mod postgres;
mod schema;
mod source;
mod time;
mod value;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::field::{Field, Side};
use self::source::Source;
use super::templates::Templates;
use super::text::{close_object, write_number};
use super::{Context, Keys, Lines};
use crate::change::{Batch, Cell, ColumnId, Event, Op, Shape, TableId};

/// The columns that have had a value with no form here.
type Warned = FxHashSet<(TableId, ColumnId)>;

#[derive(Default)]
pub struct Debezium {
    templates: Templates<Template>,
    warned: Warned,
}

/// What all of a shape's messages share.
struct Template {
    shape: Arc<Shape>,
    fields: Vec<Field>,
    key: Vec<usize>,
    source: Source,
    endings: schema::Endings,
}

impl Debezium {
    pub fn encode(&mut self, context: &Context, with_schema: bool, now: i64, batch: &Batch, lines: &mut Lines) {
        let templates = self.templates.of(batch, |shape| Template::new(context, shape));
        for (index, event) in batch.events.iter().enumerate() {
            let (out, template) = (&mut lines.bytes, &*templates[event.shape as usize]);
            let op = match event.op {
                Op::Read => b'r',
                Op::Insert => b'c',
                Op::Update => b'u',
                Op::Delete => b'd',
                Op::Truncate => b't',
                Op::Schema => continue,
                Op::Drop => {
                    self.templates.forget(&template.shape);
                    continue;
                }
            };
            let (before, after) = (batch.image(event, event.before), batch.image(event, event.after));
            if with_schema {
                out.extend_from_slice(br#"{"schema":{"type":"struct","fields":["#);
                template.write_row_schema(out, batch, Side::Before, before);
                out.extend_from_slice(template.endings.before.as_bytes());
                template.write_row_schema(out, batch, Side::After, after);
                out.extend_from_slice(template.endings.envelope.as_bytes());
            }
            out.extend_from_slice(br#"{"before":"#);
            template.write_row(out, batch, Side::Before, before, &mut self.warned);
            out.extend_from_slice(br#","after":"#);
            template.write_row(out, batch, Side::After, after, &mut self.warned);
            template.source.write(out, batch, event, now);
            out.extend_from_slice(br#","transaction":null,"op":""#);
            out.push(op);
            write_number(out, r#"","ts_ms":"#, now / 1000);
            source::write_fine_times(out, now);
            out.push(b'}');
            out.extend(with_schema.then_some(b'}'));
            lines.end_line(index);
        }
    }

    pub fn keys(&mut self, context: &Context, with_schema: bool, batch: &Batch) -> Keys {
        let templates = self.templates.of(batch, |shape| Template::new(context, shape));
        batch.events.iter().map(|event| templates[event.shape as usize].key(with_schema, batch, event)).collect()
    }
}

/// Each half of a split update names the other's key. `origins` are as [`Batch::split_key_changes`] gives them.
pub fn header(index: usize, origins: &[u32], keys: &Keys) -> Option<(String, String)> {
    let halves = [("__debezium.newkey", index + 1), ("__debezium.oldkey", index.wrapping_sub(1))];
    let (name, other) = halves.into_iter().find(|&(_, other)| origins.get(other) == Some(&origins[index]))?;
    Some((name.into(), String::from_utf8_lossy(keys[other].as_ref()?).into_owned()))
}

impl Template {
    fn new(context: &Context, shape: &Arc<Shape>) -> Self {
        Self {
            shape: shape.clone(),
            fields: shape.columns.iter().map(|column| Field::new(column, context.is_postgres)).collect(),
            key: shape.key_indexes(),
            source: Source::new(context, shape),
            endings: schema::Endings::new(context, shape),
        }
    }

    fn key(&self, with_schema: bool, batch: &Batch, event: &Event) -> Option<Vec<u8>> {
        if self.key.is_empty() || !event.op.has_row() {
            return None;
        }
        let cells = self.key.iter().map(|&at| (&self.fields[at], batch.key_cell(event, at)));
        let mut out = Vec::new();
        if with_schema {
            out.extend_from_slice(br#"{"schema":"#);
            write_struct(&mut out, batch, Side::Before, cells.clone());
            out.extend_from_slice(self.endings.key.as_bytes());
        }
        let start = out.len();
        for (field, cell) in cells {
            field.write(&mut out, Side::Before, cell, &batch.data);
        }
        close_object(&mut out, start);
        out.extend(with_schema.then_some(b'}'));
        Some(escape_as_jackson(out))
    }

    fn write_row_schema(&self, out: &mut Vec<u8>, batch: &Batch, side: Side, cells: Option<&[Cell]>) {
        let cell = |at: usize| cells.map_or(Cell::EMPTY, |cells| cells[at]);
        write_struct(out, batch, side, self.fields.iter().enumerate().map(|(at, field)| (field, cell(at))));
    }

    fn write_row(&self, out: &mut Vec<u8>, batch: &Batch, side: Side, cells: Option<&[Cell]>, warned: &mut Warned) {
        let Some(cells) = cells else { return out.extend_from_slice(b"null") };
        let start = out.len();
        for ((field, &cell), column) in self.fields.iter().zip(cells).zip(&self.shape.columns) {
            if !field.write(out, side, cell, &batch.data) && warned.insert((self.shape.id, column.id)) {
                tracing::warn!(
                    "column {} of {} has a value that Debezium's format can't hold, such as a zero date or a decimal \
                     NaN. It is sent as null, or as zero if the column is NOT NULL. To keep such values, cast the \
                     column to text with the `columns` transform",
                    column.name,
                    self.shape
                );
            }
        }
        close_object(out, start);
    }
}

/// A struct's schema, up to the end of its fields.
fn write_struct<'a>(out: &mut Vec<u8>, batch: &Batch, side: Side, cells: impl Iterator<Item = (&'a Field, Cell)>) {
    out.extend_from_slice(br#"{"type":"struct","fields":["#);
    for (nth, (field, cell)) in cells.enumerate() {
        out.extend((nth > 0).then_some(b','));
        field.write_schema(out, side, cell, &batch.data);
    }
    out.push(b']');
}

/// Kafka partitions and compacts by a key's bytes, so even its escapes must be those that Debezium writes.
fn escape_as_jackson(json: Vec<u8>) -> Vec<u8> {
    if !json.iter().any(|&byte| byte == b'\\' || byte >= 0xf0) {
        return json;
    }
    let text = String::from_utf8_lossy(&json);
    let (mut out, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                out.push('\\');
                match characters.next() {
                    Some('u') => match characters.by_ref().take(4).collect::<String>().as_str() {
                        "0008" => out.push('b'),
                        "000c" => out.push('f'),
                        digits => out.extend(["u", &digits.to_uppercase()]),
                    },
                    other => out.extend(other),
                }
            }
            '\u{10000}'.. => out.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:X}"))),
            _ => out.push(character),
        }
    }
    out.into_bytes()
}
