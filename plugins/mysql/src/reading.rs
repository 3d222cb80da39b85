//! Reads a table's rows, with their values in the native form.

use tailrace_copy::{Filter, Kind, Refusal, Source, SqlType, Table, Verdict, joined};
use tailrace_sdk::mysql::Reply;
use tailrace_sdk::{Cell, Failure, Result, Value};

use crate::connection::Connection;
use crate::fault::Fault;
use crate::slot::{Form, Slot, write_any_match, write_row_match};
use crate::sql::{self, Statement};
use crate::types;

pub fn can_page(table: &Table) -> bool {
    let is_ordered =
        |word: &str| !types::is_large(word) && !matches!(word, "enum" | "set" | "bit" | "float" | "double");
    let key = table.key_fields();
    !key.is_empty() && key.iter().all(|field| is_ordered(SqlType::new(&field.held.base).first_word()))
}

/// What is left of an answer.
#[derive(Default)]
pub struct Reading {
    rows: Vec<Vec<Option<Vec<u8>>>>,
    has_more: bool,
}

impl Reading {
    pub fn start(connection: &Connection, source: Source, table: &Table, filter: Filter) -> Result<Self> {
        let (slots, key) = (Slot::all(&table.fields, source), Slot::all(table.key_fields(), source));
        let columns = if slots.is_empty() { "1".into() } else { joined(&slots, ", ", selection) };
        let mut select = Statement(format!("SELECT {columns} FROM {}", sql::table(&table.name)).into_bytes());
        let unread = |Refusal(reason)| Failure::Fatal(format!("can't read {}: {reason}", table.name));
        match filter {
            Filter::All => {}
            Filter::Page(after, count) => {
                if let Some(after) = after {
                    write_after(select.push(" WHERE "), &key, after).map_err(unread)?;
                }
                select.push(format!(" ORDER BY {} LIMIT {count}", joined(&key, ", ", |slot| slot.name.clone())));
            }
            Filter::Among(keys) => {
                // No row has a key that can't be written.
                let is_possible = |cells: &&[Cell]| write_row_match(&mut Statement::default(), &key, cells).is_ok();
                let keys: Vec<&[Cell]> = keys.iter().map(Vec::as_slice).filter(is_possible).collect();
                if keys.is_empty() {
                    return Ok(Self::default());
                }
                write_any_match(select.push(" WHERE "), &key, &keys).map_err(unread)?;
            }
        }
        Self::of(connection.query(&select.0), table)
    }

    fn of(reply: std::result::Result<Reply, Fault>, table: &Table) -> Result<Self> {
        let reply = reply.map_err(|fault| fault.scrubbed().failure(&format!("read {}", table.name)))?;
        Ok(Self { rows: reply.rows, has_more: reply.has_more })
    }

    pub fn next(&mut self, connection: &Connection, source: Source, table: &Table) -> Result<Vec<Vec<Value>>> {
        while self.rows.is_empty() && self.has_more {
            *self = Self::of(connection.more(), table)?;
        }
        let slots = Slot::all(&table.fields, source);
        let value =
            |(slot, printed): (&Slot, Option<Vec<u8>>)| printed.map_or(Value::Null, |bytes| native(slot, bytes));
        Ok(self.rows.drain(..).map(|row| slots.iter().zip(row).map(value).collect()).collect())
    }
}

/// Spelt out, since not every server uses an index to compare rows.
fn write_after(out: &mut Statement, key: &[Slot], after: &[Cell]) -> Verdict {
    for (last, (slot, &cell)) in key.iter().zip(after).enumerate() {
        out.separate(last, " OR ");
        for (slot, &cell) in key.iter().zip(&after[..last]) {
            slot.write(out.push(&slot.name).push(" = "), cell)?;
            out.push(" AND ");
        }
        slot.write(out.push(&slot.name).push(" > "), cell)?;
    }
    Ok(())
}

fn selection(slot: &Slot) -> String {
    let name = &slot.name;
    match slot.form {
        // Without the zeros that fill it.
        Form::Number => format!("{name} + 0"),
        // With all of its digits.
        Form::Single | Form::Double => format!("{name} + 0e0"),
        Form::Bits(width) => format!("LPAD(BIN({name} + 0), {width}, '0')"),
        _ => name.clone(),
    }
}

fn native(slot: &Slot, printed: Vec<u8>) -> Value {
    let kind = slot.field.column.kind;
    if kind == Kind::Bytes {
        return Value::Bytes(printed);
    }
    let text = String::from_utf8(printed).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    Value::Text(match (&slot.form, kind) {
        (Form::Number, Kind::Boolean) if text == "0" || text == "1" => (text == "1").to_string(),
        (Form::Single, _) => text.parse::<f64>().map_or(text, |double| (double as f32).to_string()),
        (Form::Date | Form::Parsed, Kind::Date | Kind::Time | Kind::Datetime | Kind::Timestamp) => moment(&text, kind),
        _ => text,
    })
}

fn moment(printed: &str, kind: Kind) -> String {
    let printed = if printed.contains('.') { printed.trim_end_matches('0').trim_end_matches('.') } else { printed };
    let (date, time) = printed.split_once(' ').unwrap_or((printed, "00:00:00"));
    match kind {
        Kind::Time => printed.into(),
        Kind::Date if time == "00:00:00" => date.into(),
        Kind::Timestamp => format!("{date}T{time}Z"),
        _ => format!("{date}T{time}"),
    }
}
