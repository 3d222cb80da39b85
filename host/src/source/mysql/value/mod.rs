//! Values, from the log's form or a query's to the text that a batch holds. Both go through the same writers, and text
//! through the same character sets, so a row is the same from either.

mod default;
mod json;
mod json_edit;
mod moment;
mod number;

use std::io::Write;
use std::net::Ipv4Addr;

pub use default::constant;
pub use moment::Moment;
pub use number::{decimal_size, write_bits, write_float, write_integer};

use super::binlog::{Layout, inflate};
use super::charset::Charset;
use super::cursor::{big_endian, little_endian};
use super::gtid::uuid_text;
use super::schema::{Base, Column};

/// Where values go.
pub struct Values<'a> {
    pub data: &'a mut Vec<u8>,
    /// Some text had bytes that are invalid in its character set.
    pub lossy: bool,
}

impl<'a> Values<'a> {
    pub fn new(data: &'a mut Vec<u8>) -> Self {
        Self { data, lossy: false }
    }
}

/// What a column's definition adds to the bytes of its values.
#[derive(Clone)]
pub struct Codec {
    pub base: Base,
    pub size: u32,
    pub unsigned: bool,
    /// `None` for bytes.
    charset: Option<Charset>,
    labels: Vec<String>,
    /// Before MySQL 8.0, JSON prints a whole double without `.0`.
    marks_doubles: bool,
}

impl Codec {
    pub fn new(Column { form, .. }: &Column, charset: Charset, version: u32) -> Self {
        let is_bytes = form.kind() == crate::change::Kind::Bytes;
        Self {
            base: form.base.clone(),
            size: form.size(),
            unsigned: form.unsigned,
            labels: form.labels.iter().map(|label| charset.as_stored(label)).collect(),
            charset: (!is_bytes).then_some(charset),
            marks_doubles: version >= 80000,
        }
    }

    /// Text or bytes, padded as `SELECT` gives them.
    #[inline]
    pub fn write_string(&self, bytes: &[u8], values: &mut Values) {
        let (start, is_fixed) = (values.data.len(), matches!(self.base, Base::Char));
        let Some(charset) = &self.charset else {
            values.data.extend_from_slice(bytes);
            return values.data.resize(start + bytes.len().max(if is_fixed { self.size as usize } else { 0 }), 0);
        };
        values.lossy |= !charset.decode(bytes, values.data);
        while is_fixed && values.data.len() > start && values.data.pop_if(|last| *last == b' ').is_some() {}
    }

    /// A value from the log. `None` if the bytes are no value of this type.
    #[inline]
    pub fn write_logged(&self, layout: Layout, bytes: &[u8], values: &mut Values) -> Option<()> {
        let out = &mut *values.data;
        match layout {
            Layout::Integer(_) => write_integer(out, bytes, self.unsigned),
            Layout::Float | Layout::Double => write_float(out, bytes)?,
            Layout::Decimal { digits, scale } => number::write_decimal(out, bytes, digits, scale)?,
            Layout::Bits(width) => write_bits(out, big_endian(bytes), width.into()),
            Layout::Year => {
                write_integer(out, &(if bytes == [0] { 0 } else { 1900 + u16::from(bytes[0]) }).to_le_bytes(), true)
            }
            Layout::Date => Moment::date(bytes).write_date(out),
            Layout::Time(_) => Moment::stored(bytes, 3).write_time(out),
            Layout::Datetime(_) => Moment::stored(bytes, 5).write_datetime(out),
            Layout::Timestamp(digits) => {
                Moment::timestamp(big_endian(&bytes[..4]), &bytes[4..], digits.next_multiple_of(2).into())
                    .write_timestamp(out);
            }
            Layout::OldTime(digits) => Moment::old_time(bytes, digits.into()).write_time(out),
            Layout::OldDatetime(digits) => Moment::old_datetime(bytes, digits.into()).write_datetime(out),
            Layout::OldTimestamp(digits) => {
                let seconds = if digits == 0 { little_endian(bytes) } else { big_endian(&bytes[..4]) };
                Moment::timestamp(seconds, &bytes[4..], digits.into()).write_timestamp(out);
            }
            Layout::Char(_) if !matches!(self.base, Base::Char) => self.write_address(bytes, out)?,
            Layout::Varchar { compressed: true, .. } | Layout::Blob { compressed: true, .. } => match bytes {
                [] => {}
                [0, plain @ ..] => self.write_string(plain, values),
                packed => self.write_string(&inflate(packed).ok()?, values),
            },
            Layout::Char(_)
            | Layout::Varchar { .. }
            | Layout::Blob { .. }
            | Layout::Geometry(_)
            | Layout::Vector(_) => {
                self.write_string(bytes, values);
            }
            Layout::Json(_) => {
                json::Writer::new(out, bytes.len(), self.marks_doubles).value(json::Binary::document(bytes), 0)?
            }
            Layout::Enum(_) => match little_endian(bytes) as usize {
                0 => {}
                index => out.extend_from_slice(self.labels.get(index - 1)?.as_bytes()),
            },
            Layout::Set(_) => self.write_set(little_endian(bytes), out)?,
        }
        Some(())
    }

    /// A JSON document after a partial update.
    pub fn write_edited(&self, document: &[u8], edits: &[u8], values: &mut Values) -> Option<()> {
        let edited = json_edit::apply(document, edits)?;
        json::Writer::new(values.data, document.len() + edits.len(), self.marks_doubles).node(&edited, 0)
    }

    /// Like the server, this puts no comma after an empty start.
    fn write_set(&self, members: u64, out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        for at in (0..64).filter(|at| members >> at & 1 == 1) {
            out.extend((out.len() > start).then_some(b','));
            out.extend_from_slice(self.labels.get(at)?.as_bytes());
        }
        Some(())
    }

    /// MariaDB logs its UUIDs and addresses as bytes, without trailing zeros.
    fn write_address(&self, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let mut whole = [0; 16];
        whole.get_mut(..bytes.len())?.copy_from_slice(bytes);
        let four = |at: usize| Ipv4Addr::new(whole[at], whole[at + 1], whole[at + 2], whole[at + 3]);
        let groups: Vec<u64> = whole.chunks(2).map(big_endian).collect();
        let zeros = |at: usize| groups[at..].iter().take_while(|&&group| group == 0).count();
        let gap = (0..8).rev().max_by_key(|&at| zeros(at))?;
        let hex = |groups: &[u64]| groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":");
        match (&self.base, gap, zeros(gap)) {
            (Base::Uuid, ..) => write!(out, "{}", uuid_text(whole)),
            (Base::Inet4, ..) => write!(out, "{}", four(0)),
            (_, 0, 6) => write!(out, "::{}", four(12)),
            (_, 0, 5) if groups[5] == 0xffff => write!(out, "::ffff:{}", four(12)),
            (_, _, 0) => write!(out, "{}", hex(&groups)),
            (_, _, length) => write!(out, "{}::{}", hex(&groups[..gap]), hex(&groups[gap + length..])),
        }
        .ok()
    }
}
