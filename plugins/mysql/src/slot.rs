//! How a column's values are written, and compared. It goes by the type that the destination has.

use tailrace_copy::{Field, Kind, Refusal, Source, SqlType, Verdict};
use tailrace_sdk::Cell;

use crate::sql::{self, Statement};
use crate::{json, types};

#[derive(PartialEq)]
pub enum Form {
    Number,
    /// A string of so many bits, which is written as its number.
    Bits(usize),
    Single,
    Double,
    /// With or without a time.
    Date,
    Json,
    Bytes,
    Geometry,
    /// It keeps no trailing spaces.
    Char,
    Text,
    Labels(Vec<String>),
    /// Any other type, which reads its values from strings.
    Parsed,
}

pub struct Slot<'a> {
    pub field: &'a Field,
    /// In quotes.
    pub name: String,
    pub form: Form,
    source: Source,
    /// Its `=` takes some strings that differ to be equal.
    is_loose: bool,
    /// It has the source's own type, so nothing is rounded.
    is_alike: bool,
    /// The empty string is no label, and stands for the invalid value that the source's `enum` may hold.
    has_blank: bool,
}

impl<'a> Slot<'a> {
    pub fn all(fields: impl IntoIterator<Item = &'a Field>, source: Source) -> Vec<Self> {
        fields.into_iter().map(|field| Self::new(field, source)).collect()
    }

    fn new(field: &'a Field, source: Source) -> Self {
        let Field { column, held, .. } = field;
        let base = SqlType::new(&held.base);
        let form = match base.first_word() {
            "bit" if column.kind == Kind::Bits => Form::Bits(base.size().unwrap_or(1) as usize),
            "bit" | "decimal" | "year" => Form::Number,
            _ if base.integer_width().is_some() => Form::Number,
            "float" => Form::Single,
            "double" => Form::Double,
            "date" | "datetime" | "timestamp" => Form::Date,
            "json" => Form::Json,
            "enum" | "set" => Form::Labels(sql::labels(base.modifier).unwrap_or_default()),
            word if types::is_geometry(word) => Form::Geometry,
            word if word.ends_with("binary") || word.ends_with("blob") || column.kind == Kind::Bytes => Form::Bytes,
            "char" => Form::Char,
            word if word == "varchar" || word.ends_with("text") => Form::Text,
            _ => Form::Parsed,
        };
        let is_loose = match form {
            Form::Char => !held.sql.ends_with("_bin"),
            Form::Text => !held.sql.ends_with("_0900_bin") && !held.sql.ends_with("_nopad_bin"),
            _ => false,
        };
        let are_enums = [&held.base, &column.base_type].iter().all(|sql| sql.starts_with("enum("));
        let has_blank = are_enums && matches!(&form, Form::Labels(labels) if !labels.iter().any(String::is_empty));
        let is_alike = source == Source::Mysql && column.base_type == held.base;
        Self { field, name: sql::name(&held.name), form, source, is_loose, is_alike, has_blank }
    }

    /// Whether only a lenient server stores this, and with one warning.
    #[inline]
    pub fn is_blank(&self, cell: Cell) -> bool {
        self.has_blank && matches!(cell, Cell::Value([]))
    }

    #[inline]
    pub fn write(&self, out: &mut Statement, cell: Cell) -> Verdict {
        let Some(value) = cell.bytes() else {
            out.push("NULL");
            return Ok(());
        };
        if !self.is_alike {
            self.field.check_precision(value)?;
        }
        self.literal(out, value).map_err(|fault| Refusal::of(self.field, fault))
    }

    fn literal(&self, out: &mut Statement, value: &[u8]) -> Result<(), &'static str> {
        match &self.form {
            Form::Number => number(out, value, self.field.column.kind.is_number())?,
            Form::Bits(_) => {
                let bits = str::from_utf8(value).ok().and_then(|digits| u64::from_str_radix(digits, 2).ok());
                out.format(format_args!("{}", bits.ok_or("is out of range")?));
            }
            Form::Single => {
                // The server reads a double, and to round that again might give the neighbour.
                let single = parse::<f32>(value).filter(|single| single.is_finite()).ok_or(NOT_FINITE)?;
                out.format(format_args!("{:e}", f64::from(single)));
            }
            Form::Double => double(out, value)?,
            Form::Date => {
                let is_bc = self.source == Source::Postgres && value.starts_with(b"0000");
                if is_bc || !value.first().is_some_and(u8::is_ascii_digit) {
                    return Err("is out of range");
                }
                out.quote(value.strip_suffix(b"Z").unwrap_or(value));
            }
            Form::Json => json::write(out, value)?,
            Form::Bytes | Form::Geometry => _ = out.push("_binary").quote(value),
            Form::Char if value.ends_with(b" ") => {
                if !self.field.column.base_type.starts_with("character(") {
                    return Err("would lose its trailing spaces");
                }
                out.quote(&value[..value.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]);
            }
            // The server would take it as a label's number.
            Form::Labels(labels) if is_digits(value) && !labels.iter().any(|label| label.as_bytes() == value) => {
                return Err("is none of its labels");
            }
            Form::Char | Form::Text | Form::Labels(_) | Form::Parsed => _ = out.quote(value),
        }
        Ok(())
    }

    /// Whether `IN` finds just the equal values.
    pub fn can_list(&self) -> bool {
        !self.is_loose && !matches!(self.form, Form::Json | Form::Geometry)
    }

    /// The condition that the column has just this value.
    pub fn write_match(&self, out: &mut Statement, cell: Cell) -> Verdict {
        if cell.bytes().is_none() {
            out.push(&self.name).push(" IS NULL");
            return Ok(());
        }
        if self.form == Form::Geometry {
            return self.write(out.push("CAST(").push(&self.name).push(" AS BINARY) = "), cell);
        }
        // This alone can use an index.
        self.write(out.push(&self.name).push(" = "), cell)?;
        if self.is_loose {
            self.write(out.push(" AND ").push(self.exactly(&self.name)).push(" = "), cell)?;
        }
        Ok(())
    }

    /// An expression of this column's type, such that `=` is exact.
    pub fn exactly(&self, value: &str) -> String {
        if self.is_loose { format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY)") } else { value.into() }
    }
}

const NOT_FINITE: &str = "is no finite number, or is out of range";

fn parse<T: std::str::FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

fn is_digits(value: &[u8]) -> bool {
    !value.is_empty() && value.iter().all(u8::is_ascii_digit)
}

/// With an exponent, or the server would read it as a decimal.
fn double(out: &mut Statement, value: &[u8]) -> Result<(), &'static str> {
    let double = parse::<f64>(value).filter(|double| double.is_finite()).ok_or(NOT_FINITE)?;
    out.format(format_args!("{double:e}"));
    Ok(())
}

/// Only of a number is it known by now whether it would be rounded.
fn number(out: &mut Statement, value: &[u8], is_number: bool) -> Result<(), &'static str> {
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    match unsigned.iter().position(|byte| !byte.is_ascii_digit()).map(|at| unsigned.split_at(at)) {
        None if !unsigned.is_empty() => _ = out.push(value),
        _ if matches!(value, b"true" | b"false") => _ = out.push(if value == b"true" { "1" } else { "0" }),
        _ if !is_number => return Err("is no whole number"),
        Some(([_, ..], [b'.', fraction @ ..])) if is_digits(fraction) => {
            // Zeros beyond the column's scale might draw a warning.
            let zeros = fraction[1..].iter().rev().take_while(|&&digit| digit == b'0').count();
            out.push(&value[..value.len() - zeros]);
        }
        _ => double(out, value)?,
    }
    Ok(())
}

/// The condition that a row has these values.
pub fn write_row_match(out: &mut Statement, slots: &[Slot], cells: &[Cell]) -> Verdict {
    let mut pairs = slots.iter().zip(cells).enumerate();
    pairs.try_for_each(|(at, (slot, &cell))| slot.write_match(out.separate(at, " AND "), cell))
}

/// The condition that a row has one of these keys. Each may have further cells after it.
pub fn write_any_match(out: &mut Statement, key: &[Slot], rows: &[&[Cell]]) -> Verdict {
    if let [slot] = key
        && slot.can_list()
        && rows.iter().all(|row| row[0].bytes().is_some())
    {
        out.push(&slot.name).push(" IN (");
        rows.iter().enumerate().try_for_each(|(at, row)| slot.write(out.separate(at, ","), row[0]))?;
        out.push(")");
        return Ok(());
    }
    rows.iter().enumerate().try_for_each(|(at, row)| write_row_match(out.separate(at, " OR "), key, row))
}

/// A condition that these rows meet, and few others. It is quick, since the server sorts each list.
pub fn write_sieve(out: &mut Statement, slots: &[Slot], rows: &[&[Cell]]) -> Verdict {
    out.push("TRUE");
    for (at, slot) in slots.iter().enumerate().filter(|(_, slot)| !matches!(slot.form, Form::Json | Form::Geometry)) {
        out.push(" AND (").push(&slot.name).push(" IS NULL");
        let values: Vec<Cell> = rows.iter().map(|row| row[at]).filter(|cell| cell.bytes().is_some()).collect();
        if !values.is_empty() {
            out.push(" OR ").push(&slot.name).push(" IN (");
            values.iter().enumerate().try_for_each(|(number, &cell)| slot.write(out.separate(number, ","), cell))?;
            out.push(")");
        }
        out.push(")");
    }
    Ok(())
}
