//! From a line of `COPY`'s text format to a row in a batch.

use wide::{i8x16, u8x16};

use crate::change::{Cell, Run, Shape};
use crate::error::{Error, Result};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};
use crate::source::snapshot::Rows;

/// A longer value is quicker to search first, and then to copy.
const SHORT: usize = 256;

pub struct CopyReader<'a> {
    codecs: &'a [Codec],
    charset: &'a Charset,
    unescaped: Vec<u8>,
}

impl<'a> CopyReader<'a> {
    pub fn new(codecs: &'a [Codec], charset: &'a Charset) -> Self {
        Self { codecs, charset, unescaped: Vec::new() }
    }

    pub fn read(&mut self, line: &[u8], shape: &Shape, rows: &mut Rows) -> Result<()> {
        let mut values = Values::new(&mut rows.batch.data, self.charset);
        let mut rest = line;
        for (column, codec) in self.codecs.iter().enumerate() {
            if let Some((cell, length)) = take_plain(codec, rest, values.data) {
                rows.batch.cells.push(cell);
                rest = &rest[length + 1..];
                continue;
            }
            let mut end = memchr::memchr3(b'\t', b'\n', b'\\', rest).ok_or_else(misshapen)?;
            let mut text = &rest[..end];
            if rest[end] == b'\\' {
                // Tabs and line feeds inside a value are escaped, so a plain one ends it.
                end += memchr::memchr2(b'\t', b'\n', &rest[end..]).ok_or_else(misshapen)?;
                text = unescape(&rest[..end], &mut self.unescaped);
            }
            rows.batch.cells.push(codec.convert(text, &mut values).ok_or_else(|| Codec::misread(shape, column))?);
            rest = &rest[end + 1..];
        }
        rows.lossy |= values.lossy;
        if !rest.is_empty() && !self.codecs.is_empty() {
            return Err(misshapen());
        }
        Ok(())
    }
}

/// Takes a null, or a short ASCII value that needs no conversion, as it looks for its end. Gives its length in the line.
#[inline(always)]
fn take_plain(codec: &Codec, rest: &[u8], data: &mut Vec<u8>) -> Option<(Cell, usize)> {
    if let [b'\\', b'N', b'\t' | b'\n', ..] = rest {
        return Some((Cell::NULL, 2));
    }
    if codec.rewrites_all() {
        return None;
    }
    // As signed numbers, the bytes that are not ASCII are below the tab and the line feed too.
    let stops = |block: u8x16| {
        block.cast_signed().simd_lt(i8x16::splat(0x0b)).cast_unsigned() | block.simd_eq(u8x16::splat(b'\\'))
    };
    let start = data.len();
    let length = Run::first(rest, SHORT).append_until(data, stops);
    if matches!(rest.get(length), Some(b'\t' | b'\n')) && codec.convert_in_place(data, start) {
        return Some((Cell::spanning(start..data.len()), length));
    }
    data.truncate(start);
    None
}

fn unescape<'a>(mut text: &[u8], out: &'a mut Vec<u8>) -> &'a [u8] {
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', text).filter(|at| at + 1 < text.len()) {
        out.extend_from_slice(&text[..at]);
        out.push(match text[at + 1] {
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            other => other,
        });
        text = &text[at + 2..];
    }
    out.extend_from_slice(text);
    out
}

#[cold]
fn misshapen() -> Error {
    Error::failure("a row does not have the columns that were asked for")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_the_same_from_a_line_as_from_the_log() {
        let long = "x".repeat(SHORT - 1);
        let samples: [(&str, &[&str]); 6] = [
            ("text", &["", "N", "\\N", "a\tb\n", "\u{1}", "caf\u{e9}", "sixteen letters.", &long, &long.repeat(2)]),
            ("bool", &["t", "f"]),
            ("numeric", &["-0.50", "NaN"]),
            ("date", &["2026-03-04", "-infinity", "0044-03-15 BC", "12345-01-01"]),
            ("timestamp", &["2026-03-04 05:06:07", "infinity", "0044-03-15 05:06:07.12 BC", "12345-01-01 00:00:00"]),
            ("timestamptz", &["2026-03-04 05:06:07.5+00", "infinity", "0044-03-15 05:06:07+00 BC"]),
        ];
        let (mut dice, charset) = (fastrand::Rng::with_seed(6), Charset::default());
        for _ in 0..2000 {
            let pick = |_| {
                let (name, texts) = dice.choice(samples).unwrap();
                (Codec::builtin(name), texts.get(dice.usize(..=texts.len())).copied())
            };
            let (codecs, texts): (Vec<_>, Vec<_>) = (0..3).map(pick).unzip();
            let escape = |text: &str| text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n");
            let fields: Vec<String> = texts.iter().map(|text| text.map_or(r"\N".into(), escape)).collect();
            let (line, mut rows) = (fields.join("\t") + "\n", Rows::default());
            CopyReader::new(&codecs, &charset).read(line.as_bytes(), &Shape::default(), &mut rows).unwrap();

            for (at, text) in texts.iter().enumerate() {
                let mut logged = Vec::new();
                let cell =
                    text.and_then(|text| codecs[at].convert(text.as_bytes(), &mut Values::new(&mut logged, &charset)));
                assert_eq!(rows.batch.cells[at].bytes(&rows.batch.data), cell.map(|_| &logged[..]), "{line:?}");
            }
        }
    }
}
