//! Reads a table's rows in their native form.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use tailrace_copy::{Field, Filter, Kind, Table, joined};
use tailrace_sdk::{Cell, Value};

use crate::alone;
use crate::arrays::Element;
use crate::session::Row;
use crate::values::{Form, kind_of, read_date, read_hex, read_time};

pub fn query(table: &Table, filter: Filter) -> String {
    let selection = |field: &Field| {
        let name = format!("t.{}", escape_identifier(&field.held.name));
        Element::of(field).map_or_else(|| name.clone(), |element| element.selection(&name))
    };
    let key = table.key_fields();
    let names = joined(&key, ", ", |field| format!("t.{}", escape_identifier(&field.held.name)));
    let tuple = |cells: &[Cell], otherwise: fn(&Field, Cell) -> String| {
        let values = key.iter().zip(cells);
        joined(values, ", ", |(field, &cell)| literal(field, cell).unwrap_or_else(|| otherwise(field, cell)))
    };
    let rest = match filter {
        Filter::All => String::new(),
        Filter::Page(None, rows) => format!("ORDER BY {names} LIMIT {rows}"),
        Filter::Page(Some(last), rows) => {
            format!("WHERE ({names}) > ({}) ORDER BY {names} LIMIT {rows}", tuple(last, as_printed))
        }
        // A value that the column can't hold is null, which no key equals.
        Filter::Among(keys) => {
            let keys = joined(keys, ", ", |key| format!("({})", tuple(key, |_, _| "NULL".into())));
            format!("WHERE ({names}) IN ({keys})")
        }
    };
    format!("SELECT {} FROM {} t {rest}", joined(&table.fields, ", ", selection), alone(table))
}

/// For a value that was read and has no native form.
fn as_printed(field: &Field, cell: Cell) -> String {
    let text = String::from_utf8_lossy(cell.bytes().unwrap_or_default());
    format!("{}::{}", escape_literal(&text), field.held.cast)
}

/// `None` if the sink could not write the value.
fn literal(field: &Field, cell: Cell) -> Option<String> {
    let mut text = Vec::new();
    Form::of(field).write(cell.bytes()?, &mut text).ok()?;
    let text = str::from_utf8(&text).ok().filter(|text| !text.contains('\0'))?;
    let is_integer = kind_of(&field.held.base) == Kind::Integer && text.parse::<i128>().is_ok();
    Some(if is_integer { text.into() } else { format!("{}::{}", escape_literal(text), field.held.cast) })
}

pub fn values(table: &Table, rows: Vec<Row>) -> Vec<Vec<Value>> {
    let columns: Vec<_> =
        table.fields.iter().map(|field| (field, kind_of(&field.held.base), Element::of(field))).collect();
    let value = |(text, (field, held, element)): (Option<String>, &(&Field, Kind, Option<Element>))| {
        let Some(text) = text else { return Value::Null };
        let native = match (element, held, field.column.kind) {
            (Some(element), ..) => serde_json::from_str(&text).ok().map(|selected| element.read(&selected)),
            (_, Kind::Bytes, _) => return read_hex(&text).map_or(Value::Text(text), Value::Bytes),
            (_, Kind::Boolean, _) => return Value::Boolean(text == "t"),
            (_, Kind::Interval, Kind::Time) => read_time(&text),
            (_, held, _) if held.has_date() => read_date(&text),
            _ => None,
        };
        Value::Text(native.unwrap_or(text))
    };
    rows.into_iter().map(|row| row.into_iter().zip(&columns).map(value).collect()).collect()
}
