//! MySQL's binary JSON, as the text that `SELECT` gives without its spaces.

use std::io::Write;

use super::moment::Moment;
use super::number::{write_decimal, write_integer};
use crate::change::json::write_base64;
use crate::source::mysql::cursor::{Cursor, little_endian};

/// The server allows 100.
const DEEPEST: usize = 150;

/// One value, still in its binary form.
#[derive(Clone, Copy)]
pub struct Binary<'a> {
    tag: u8,
    bytes: &'a [u8],
}

/// A value whose levels are opened only as far as edits need.
#[derive(Clone)]
pub enum Node<'a> {
    Closed(Binary<'a>),
    Object(Vec<(std::borrow::Cow<'a, [u8]>, Node<'a>)>),
    Array(Vec<Node<'a>>),
}

impl<'a> Binary<'a> {
    /// An empty document is what a column holds that was never given one.
    pub fn document(bytes: &'a [u8]) -> Self {
        bytes.split_first().map_or(Self { tag: 4, bytes: &[0] }, |(&tag, bytes)| Self { tag, bytes })
    }

    pub fn is_object(self) -> bool {
        self.tag < 2
    }

    /// The members of an object or an array, whose keys are empty. `None` among them is damage.
    pub fn members(self) -> Option<impl Iterator<Item = Option<(&'a [u8], Self)>>> {
        let (bytes, width) = (self.bytes, if self.tag & 1 == 1 { 4 } else { 2 });
        let number = move |at: usize, width: usize| Some(little_endian(bytes.get(at..at + width)?) as usize);
        let count = number(0, width).filter(|_| self.tag < 4)?;
        let values = 2 * width + if self.is_object() { count * (width + 2) } else { 0 };
        Some((0..count).map(move |nth| {
            let (key, entry) = (2 * width + nth * (width + 2), values + nth * (width + 1));
            let key =
                if self.is_object() { bytes.get(number(key, width)?..)?.get(..number(key + width, 2)?)? } else { &[] };
            let tag = *bytes.get(entry)?;
            let is_inline = matches!((tag, width), (4..=6, _) | (7 | 8, 4));
            let start = if is_inline { entry + 1 } else { number(entry + 1, width).filter(|&start| start > entry)? };
            Some((key, Self { tag, bytes: bytes.get(start..)? }))
        }))
    }
}

pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    /// Damaged offsets could repeat a part without end.
    limit: usize,
    /// Before 8.0, a whole double is printed without `.0`.
    marks_doubles: bool,
}

impl<'a> Writer<'a> {
    /// For a value that is made of this many bytes.
    pub fn new(out: &'a mut Vec<u8>, size: usize, marks_doubles: bool) -> Self {
        Self { limit: out.len() + 8 * size + 100, out, marks_doubles }
    }

    pub fn node(&mut self, node: &Node, depth: usize) -> Option<()> {
        match node {
            Node::Closed(value) => self.value(*value, depth),
            Node::Object(members) => {
                self.container(true, members.iter().map(|(key, node)| Some((&**key, node))), depth, Self::node)
            }
            Node::Array(nodes) => {
                self.container(false, nodes.iter().map(|node| Some((&[][..], node))), depth, Self::node)
            }
        }
    }

    pub fn value(&mut self, value: Binary, depth: usize) -> Option<()> {
        let Binary { tag, bytes } = value;
        match tag {
            0..4 => self.container(value.is_object(), value.members()?, depth, Self::value)?,
            4 => self.out.extend_from_slice(["null", "true", "false"].get(usize::from(*bytes.first()?))?.as_bytes()),
            5..=10 => write_integer(self.out, bytes.get(..2 << ((tag - 5) / 2))?, tag % 2 == 0),
            11 => self.double(f64::from_le_bytes(*bytes.first_chunk()?))?,
            12 => self.string(counted(bytes)?),
            15 => self.opaque(*bytes.first()?, counted(&bytes[1..])?)?,
            _ => return None,
        }
        Some(())
    }

    fn container<'k, T>(
        &mut self,
        is_object: bool,
        members: impl Iterator<Item = Option<(&'k [u8], T)>>,
        depth: usize,
        write: impl Fn(&mut Self, T, usize) -> Option<()>,
    ) -> Option<()> {
        self.out.push(if is_object { b'{' } else { b'[' });
        for (nth, member) in members.enumerate() {
            let (key, value) = member.filter(|_| depth < DEEPEST && self.out.len() < self.limit)?;
            self.out.extend((nth > 0).then_some(b','));
            if is_object {
                self.string(key);
                self.out.push(b':');
            }
            write(self, value, depth + 1)?;
        }
        self.out.push(if is_object { b'}' } else { b']' });
        Some(())
    }

    fn string(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        serde_json::to_writer(&mut *self.out, &text).unwrap_or_default();
    }

    /// With an exponent only where the plain form would need more than fifteen zeros or places.
    fn double(&mut self, number: f64) -> Option<()> {
        let scientific = format!("{number:e}");
        let (mantissa, exponent) = scientific.split_once('e')?;
        let (exponent, digits) = (exponent.parse::<i32>().ok()?, mantissa.bytes().filter(u8::is_ascii_digit).count());
        let is_plain = exponent >= -15 && (exponent < 15 || digits as i32 > exponent + 1);
        match is_plain {
            true if self.marks_doubles && number.fract() == 0.0 => write!(self.out, "{number}.0").ok(),
            true => write!(self.out, "{number}").ok(),
            false => write!(self.out, "{scientific}").ok(),
        }
    }

    /// A value of one of SQL's types.
    fn opaque(&mut self, code: u8, bytes: &[u8]) -> Option<()> {
        if let (246, [digits, scale, rest @ ..]) = (code, bytes) {
            return write_decimal(self.out, rest, *digits, *scale);
        }
        self.out.push(b'"');
        if let 7 | 10 | 11 | 12 = code {
            let moment = Moment::packed(i64::from_le_bytes(*bytes.first_chunk()?), code != 11);
            if code != 11 {
                moment.write_date(self.out);
            }
            if code != 10 {
                self.out.extend((code != 11).then_some(b' '));
                moment.write_seconds(self.out);
                moment.write_fraction(self.out);
            }
        } else {
            write!(self.out, "base64:type{code}:").ok()?;
            for (nth, line) in bytes.chunks(57).enumerate() {
                self.out.extend_from_slice(if nth > 0 { b"\\n" } else { b"" });
                write_base64(self.out, line);
            }
        }
        self.out.push(b'"');
        Some(())
    }
}

/// Bytes after their count, which has seven bits in each of its bytes.
fn counted(bytes: &[u8]) -> Option<&[u8]> {
    let (mut fields, mut count) = (Cursor::new(bytes), 0);
    for shift in (0..35).step_by(7) {
        let byte = fields.u8().ok()?;
        count |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return fields.bytes(count).ok();
        }
    }
    None
}
