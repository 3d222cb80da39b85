//! Maxwell's messages under its default settings.

mod value;
mod wkt;

use rustc_hash::FxHashSet;
use serde_json::json;

use self::value::Form;
use super::templates::Templates;
use super::text::{close_object, member, write_number};
use super::{Context, Keys, Lines, ordinal};
use crate::change::{Batch, Cell, Column, Event, Op, Shape, TableId};

#[derive(Default)]
pub struct Maxwell {
    templates: Templates<Template>,
    /// The tables whose truncate has been warned of.
    truncated: FxHashSet<TableId>,
}

/// What all of a shape's messages share.
struct Template {
    /// How both a value and a key begin.
    names: String,
    /// `,"name":` for each column.
    fields: Vec<(Vec<u8>, Form)>,
    /// `,"pk.name":` for each column of the key, with its index.
    key: Vec<(Vec<u8>, usize)>,
}

impl Maxwell {
    pub fn encode(&mut self, context: &Context, now: i64, batch: &Batch, lines: &mut Lines) {
        let templates = self.templates.of(batch, |shape| Template::new(context, shape));
        for (index, event) in batch.events.iter().enumerate() {
            let (out, template) = (&mut lines.bytes, &*templates[event.shape as usize]);
            if !event.op.has_row() {
                self.pass_over(event.op, batch.shape(event));
                continue;
            }
            out.extend_from_slice(template.names.as_bytes());
            out.extend_from_slice(br#","type":""#);
            out.extend_from_slice(if event.op == Op::Read { "bootstrap-insert" } else { event.op.name() }.as_bytes());
            write_number(out, r#"","ts":"#, batch.transaction(event).time.unwrap_or(now) / 1_000_000);
            if event.op != Op::Read {
                write_transaction(out, context, batch, index);
            }
            template.write_rows(out, batch, event);
            out.push(b'}');
            lines.end_line(index);
        }
    }

    pub fn keys(&mut self, context: &Context, batch: &Batch) -> Keys {
        let templates = self.templates.of(batch, |shape| Template::new(context, shape));
        batch.events.iter().map(|event| templates[event.shape as usize].key(batch, event)).collect()
    }

    fn pass_over(&mut self, op: Op, table: &Shape) {
        if op == Op::Drop {
            self.templates.forget(table);
        } else if op == Op::Truncate && self.truncated.insert(table.id) {
            tracing::warn!(
                "{table} was truncated, and Maxwell's format has no message for that. Its consumers keep the old rows \
                 until you remove them; the formats native and debezium do send truncates"
            );
        }
    }
}

impl Template {
    fn new(context: &Context, shape: &Shape) -> Self {
        let field = |column: &Column| (member(&column.name), Form::of(column, context.is_postgres));
        let key_field = |at: usize| (member(&format!("pk.{}", shape.columns[at].name.to_lowercase())), at);
        Self {
            names: format!(r#"{{"database":{},"table":{}"#, json!(shape.schema), json!(shape.name)),
            fields: shape.columns.iter().map(field).collect(),
            key: shape.key_indexes().into_iter().map(key_field).collect(),
        }
    }

    fn key(&self, batch: &Batch, event: &Event) -> Option<Vec<u8>> {
        if self.key.is_empty() || !event.op.has_row() {
            return None;
        }
        let mut out = self.names.clone().into_bytes();
        for (member, at) in &self.key {
            out.extend_from_slice(member);
            self.fields[*at].1.write(&mut out, latest(batch, event, *at).bytes(&batch.data));
        }
        out.push(b'}');
        Some(out)
    }

    fn write_rows(&self, out: &mut Vec<u8>, batch: &Batch, event: &Event) {
        out.extend_from_slice(br#","data":"#);
        let is_key = |at: usize| self.key.iter().any(|(_, key)| *key == at);
        let row = batch.image(event, event.after.or(event.before)).unwrap_or_default();
        let whole_key = |(at, &cell): (usize, &Cell)| match cell {
            Cell::ABSENT if is_key(at) => latest(batch, event, at),
            _ => cell,
        };
        self.write_object(out, batch, row.iter().enumerate().map(whole_key));

        let (Some(old), Some(new)) = (batch.image(event, event.before), batch.image(event, event.after)) else {
            return;
        };
        let changed = old.iter().zip(new).map(|(&old, &new)| {
            if new != Cell::ABSENT && old.bytes(&batch.data) != new.bytes(&batch.data) { old } else { Cell::ABSENT }
        });
        if changed.clone().any(|cell| cell != Cell::ABSENT) {
            out.extend_from_slice(br#","old":"#);
            self.write_object(out, batch, changed);
        }
    }

    fn write_object(&self, out: &mut Vec<u8>, batch: &Batch, cells: impl Iterator<Item = Cell>) {
        let start = out.len();
        for ((member, form), cell) in self.fields.iter().zip(cells).filter(|(_, cell)| *cell != Cell::ABSENT) {
            out.extend_from_slice(member);
            form.write(out, cell.bytes(&batch.data));
        }
        close_object(out, start);
    }
}

/// A key column's value after the change, or before a delete.
fn latest(batch: &Batch, event: &Event, at: usize) -> Cell {
    let after = batch.image(event, event.after).map(|cells| cells[at]);
    after.filter(|&cell| cell != Cell::ABSENT).unwrap_or_else(|| batch.key_cell(event, at))
}

fn write_transaction(out: &mut Vec<u8>, context: &Context, batch: &Batch, index: usize) {
    let (event, later) = (&batch.events[index], &batch.events[index + 1..]);
    let transaction = batch.transaction(event);
    // InnoDB's id comes only with the commit, so on MySQL the transaction's place in the log stands in.
    let own = transaction.id.bytes(&batch.data).filter(|_| context.is_postgres);
    let own = own.and_then(|id| str::from_utf8(id).ok()?.parse::<u64>().ok());
    write_number(out, r#","xid":"#, own.unwrap_or(transaction.order));

    let mut rest = later.iter().take_while(|next| next.transaction == event.transaction);
    // A change that was not logged is a transaction by itself.
    if batch.place(event).is_none() || transaction.ends && !rest.any(|next| next.op.has_row()) {
        out.extend_from_slice(br#","commit":true"#);
    } else {
        write_number(out, r#","xoffset":"#, ordinal(event));
    }
}
