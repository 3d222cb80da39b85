//! The native format: one JSON object a line.

use std::sync::Arc;

use serde_json::json;

use super::templates::Templates;
use super::text::{close_object, member};
use super::{Keys, Lines, timestamp};
use crate::change::json::{put_value, write_string};
use crate::change::{Batch, Cell, Errand, Event, EventId, Kind, Op, Pen, Phrase, Shape, Transaction};

#[derive(Default)]
pub struct Native {
    templates: Templates<Template>,
}

/// The text that all of a shape's events share.
struct Template {
    shape: Arc<Shape>,
    /// From the end of `op` to the start of the key's value.
    names: Vec<u8>,
    /// `,"name":` for each column.
    fields: Vec<(Phrase, Kind)>,
    key: Vec<usize>,
}

impl Native {
    pub fn encode(&mut self, batch: &Batch, lines: &mut Lines) {
        let templates = self.templates.of(batch, Template::new);
        let (mut id_start, mut ending, mut ending_of) = ([0; _], Vec::new(), None);
        for (index, event) in batch.events.iter().enumerate() {
            let (out, template) = (&mut lines.bytes, &*templates[event.shape as usize]);
            if event.id == EventId::NONE {
                // An announcement belongs to no point of the log.
                (ending, ending_of) = (br#","tx":null,"time":null,"position":null"#.into(), None);
                out.extend_from_slice(br#"{"id":null,"op":""#);
            } else {
                if ending_of.replace(event.transaction) != Some(event.transaction) {
                    id_start = batch.id_start(event);
                    ending.clear();
                    write_transaction(&mut ending, batch, batch.transaction(event));
                }
                out.extend_from_slice(br#"{"id":""#);
                out.extend_from_slice(&id_start);
                batch.write_id_end(event, out);
                out.extend_from_slice(br#"","op":""#);
            }
            out.extend_from_slice(event.op.name().as_bytes());
            out.extend_from_slice(&template.names);
            if !template.write_key(out, batch, event) {
                out.extend_from_slice(b"null");
            }
            template.write_images(out, batch, event);
            out.extend_from_slice(&ending);
            if event.op == Op::Schema {
                write_schema(out, &template.shape, batch);
            }
            if batch.errand == Errand::Replayed {
                out.extend_from_slice(br#","replayed":true"#);
            }
            out.push(b'}');
            lines.end_line(index);
            if event.op == Op::Drop {
                self.templates.forget(&template.shape);
            }
        }
    }

    pub fn keys(&mut self, batch: &Batch) -> Keys {
        let templates = self.templates.of(batch, Template::new);
        let key = |event: &Event| {
            let mut key = Vec::new();
            templates[event.shape as usize].write_key(&mut key, batch, event).then_some(key)
        };
        batch.events.iter().map(key).collect()
    }
}

impl Template {
    fn new(shape: &Arc<Shape>) -> Self {
        Self {
            shape: shape.clone(),
            names: format!(r#"","schema":{},"table":{},"key":"#, json!(shape.schema), json!(shape.name)).into_bytes(),
            fields: shape.columns.iter().map(|column| (Phrase::new(member(&column.name)), column.kind)).collect(),
            key: shape.key_indexes(),
        }
    }

    fn write_key(&self, out: &mut Vec<u8>, batch: &Batch, event: &Event) -> bool {
        let has_key = !self.key.is_empty() && event.before.or(event.after).is_some();
        if has_key {
            write_object(out, batch, self.key.iter().map(|&at| (&self.fields[at], batch.key_cell(event, at))));
        }
        has_key
    }

    fn write_images(&self, out: &mut Vec<u8>, batch: &Batch, event: &Event) {
        let write_image = |out: &mut Vec<u8>, cells: Option<&[Cell]>| match cells {
            Some(cells) => write_object(out, batch, self.fields.iter().zip(cells.iter().copied())),
            None => out.extend_from_slice(b"null"),
        };
        let after = batch.image(event, event.after);
        out.extend_from_slice(br#","before":"#);
        write_image(out, batch.image(event, event.before));
        out.extend_from_slice(br#","after":"#);
        write_image(out, after);

        let Some(after) = after.filter(|cells| cells.contains(&Cell::ABSENT)) else {
            return out.extend_from_slice(br#","omitted":null"#);
        };
        out.extend_from_slice(br#","omitted":"#);
        let start = out.len();
        for ((field, _), _) in self.fields.iter().zip(after).filter(|(_, cell)| **cell == Cell::ABSENT) {
            out.extend_from_slice(field.run().bytes());
            out.pop();
        }
        out[start] = b'[';
        out.push(b']');
    }
}

#[inline]
fn write_object<'a>(out: &mut Vec<u8>, batch: &Batch, fields: impl Iterator<Item = (&'a (Phrase, Kind), Cell)>) {
    let (start, data) = (out.len(), batch.data.as_slice());
    Pen::over(out, |pen| {
        for ((field, kind), cell) in fields {
            // A `filter` in its place takes about 120 more instructions a row.
            if cell.has_value() || cell == Cell::NULL {
                pen.put_run(field.run());
                match cell.run(data) {
                    Some(value) => put_value(pen, *kind, value),
                    None => pen.put(b"null"),
                }
            }
        }
    });
    close_object(out, start);
}

fn write_transaction(out: &mut Vec<u8>, batch: &Batch, transaction: &Transaction) {
    let time = transaction.time.map(timestamp);
    let fields =
        [(r#","tx":"#, transaction.id.bytes(&batch.data)), (r#","time":"#, time.as_deref().map(str::as_bytes))];
    for (field, text) in fields {
        out.extend_from_slice(field.as_bytes());
        match text {
            Some(text) => write_string(out, text),
            None => out.extend_from_slice(b"null"),
        }
    }
    out.extend_from_slice(br#","position":"#);
    transaction.position.write_json(out);
}

fn write_schema(out: &mut Vec<u8>, shape: &Shape, batch: &Batch) {
    let previous = batch.reshape.as_ref().map(|reshape| &*reshape.previous);
    let renamed = previous.map(|previous| shape.renamed_columns(previous)).filter(|renamed| !renamed.is_empty());
    let fields = json!({
        "columns": shape.describe_columns(),
        "primary_key": shape.key_names(),
        "renamed_from": previous
            .filter(|previous| !previous.is_named(&shape.schema, &shape.name))
            .map(|previous| json!({"schema": previous.schema, "table": previous.name})),
        "renamed_columns": renamed.map(serde_json::Value::from_iter),
        "ddl": batch.ddl,
    })
    .to_string();
    out.push(b',');
    out.extend_from_slice(&fields.as_bytes()[1..fields.len() - 1]);
}
