//! One column in a message. Its schema follows its value, so that a strict reader accepts every message.

use super::form::Form;
use crate::change::{Cell, Column};
use crate::format::text::member;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

pub struct Field {
    name: String,
    /// `,"name":`
    member: Vec<u8>,
    form: Form,
    optional: bool,
    schema: String,
}

impl Field {
    pub fn new(column: &Column, is_postgres: bool) -> Self {
        let (form, name, optional) = (Form::of(column, is_postgres), column.name.clone(), column.nullable);
        Self { member: member(&name), schema: form.field(&name, optional).to_string(), name, form, optional }
    }

    /// False if the value, or a part of it, had to be replaced.
    pub fn write(&self, out: &mut Vec<u8>, side: Side, cell: Cell, data: &[u8]) -> bool {
        out.extend_from_slice(&self.member);
        match cell.bytes(data) {
            Some(value) => {
                return self.form.deepened(value).as_ref().unwrap_or(&self.form).write(out, value, self.optional);
            }
            None if cell == Cell::NULL => out.extend_from_slice(b"null"),
            None if side == Side::Before => self.form.write_missing(out, self.optional),
            None => out.extend_from_slice(self.form.placeholder().unwrap_or_else(Form::text_placeholder).as_bytes()),
        }
        true
    }

    pub fn write_schema(&self, out: &mut Vec<u8>, side: Side, cell: Cell, data: &[u8]) {
        let unusual = match cell.bytes(data) {
            Some(value) => self.form.deepened(value).map(|form| form.field(&self.name, self.optional)),
            // PostgreSQL's catalog can say NOT NULL of a column that had nulls when the row was logged.
            None if cell == Cell::NULL => (!self.optional).then(|| self.form.field(&self.name, true)),
            None if side == Side::Before || self.form.placeholder().is_some() => None,
            None => Some(Form::Text(None).field(&self.name, self.optional)),
        };
        match unusual {
            Some(schema) => out.extend_from_slice(schema.to_string().as_bytes()),
            None => out.extend_from_slice(self.schema.as_bytes()),
        }
    }
}
