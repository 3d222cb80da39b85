//! From a line of `COPY`'s text format to a row in a batch.

use wide::u8x16;

use crate::change::{Batch, Cell, Shape, marked};
use crate::error::{Error, Result};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};
use crate::source::snapshot::Rows;

/// A longer line is not copied whole, since the values that are then converted would be held twice.
const SHORT: usize = 16 << 10;

pub struct CopyReader<'a> {
    codecs: &'a [Codec],
    /// The columns whose text may not be their value.
    converted: Vec<usize>,
    charset: &'a Charset,
    scratch: Vec<u8>,
}

impl<'a> CopyReader<'a> {
    pub fn new(codecs: &'a [Codec], charset: &'a Charset) -> Self {
        let converted = (0..codecs.len()).filter(|&column| !codecs[column].keeps_text()).collect();
        Self { codecs, converted, charset, scratch: Vec::new() }
    }

    pub fn read(&mut self, line: &[u8], shape: &Shape, rows: &mut Rows) -> Result<()> {
        match line.len() <= SHORT && !self.codecs.is_empty() && self.charset.keeps(line) {
            true => self.read_whole(line, shape, &mut rows.batch),
            false => self.read_by_value(line, shape, rows),
        }
    }

    /// Copies the line once, and points at its values.
    fn read_whole(&mut self, line: &[u8], shape: &Shape, Batch { data, cells, .. }: &mut Batch) -> Result<()> {
        let (base, first) = (data.len(), cells.len());
        data.extend_from_slice(line);
        // Tabs and line feeds inside a value are escaped, so a plain one ends it.
        let is_end = |block: u8x16| block.simd_eq(u8x16::splat(b'\t')) | block.simd_eq(u8x16::splat(b'\n'));
        let (mut start, mut backslashes) = (base, 0);
        data.extend_from_slice(&[0; 64]);
        for (nth, chunk) in data[base..].as_chunks::<64>().0.iter().enumerate() {
            backslashes |= marked(chunk, |block| block.simd_eq(u8x16::splat(b'\\')));
            let mut ends = marked(chunk, is_end);
            cells.extend((0..ends.count_ones()).map(|_| {
                let end = base + 64 * nth + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                let cell = Cell::spanning(start..end);
                start = end + 1;
                cell
            }));
        }
        data.truncate(base + line.len());
        if start != data.len() || cells.len() - first != self.codecs.len() {
            return Err(misshapen());
        }

        let escaped = if backslashes == 0 { &mut [] } else { &mut cells[first..] };
        for cell in escaped {
            let Some(span) = cell.span() else { continue };
            match &mut data[span.clone()] {
                [b'\\', b'N'] => *cell = Cell::NULL,
                text if text.contains(&b'\\') => {
                    let plain = unescape(text, &mut self.scratch);
                    text[..plain.len()].copy_from_slice(plain);
                    *cell = Cell::spanning(span.start..span.start + plain.len());
                }
                _ => {}
            }
        }
        for &column in &self.converted {
            let (codec, cell) = (&self.codecs[column], &mut cells[first + column]);
            let Some(span) = cell.span() else { continue };
            *cell = match codec.convert_in_place(&mut data[span.clone()]) {
                Some(length) => Cell::spanning(span.start..span.start + length),
                None => {
                    data[span].clone_into(&mut self.scratch);
                    let converted = codec.convert(&self.scratch, &mut Values::new(data, self.charset));
                    converted.ok_or_else(|| Codec::misread(shape, column))?
                }
            };
        }
        Ok(())
    }

    fn read_by_value(&mut self, line: &[u8], shape: &Shape, rows: &mut Rows) -> Result<()> {
        let mut values = Values::new(&mut rows.batch.data, self.charset);
        let mut rest = line;
        for (column, codec) in self.codecs.iter().enumerate() {
            let mut end = memchr::memchr3(b'\t', b'\n', b'\\', rest).ok_or_else(misshapen)?;
            let mut text = Some(&rest[..end]);
            if rest[end] == b'\\' {
                end += memchr::memchr2(b'\t', b'\n', &rest[end..]).ok_or_else(misshapen)?;
                text = (rest[..end] != *b"\\N").then(|| unescape(&rest[..end], &mut self.scratch));
            }
            rows.batch.cells.push(match text {
                Some(text) => codec.convert(text, &mut values).ok_or_else(|| Codec::misread(shape, column))?,
                None => Cell::NULL,
            });
            rest = &rest[end + 1..];
        }
        rows.lossy |= values.lossy;
        if !rest.is_empty() && !self.codecs.is_empty() {
            return Err(misshapen());
        }
        Ok(())
    }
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
        let long = "x".repeat(SHORT);
        let samples: [(&str, &[&str]); 9] = [
            ("jsonb", &[r#"{"a": [1, "b \\ c"]}"#]),
            ("bytea", &[r"\x00ff", r"\x"]),
            ("_text", &[r#"{a,"b\"",NULL}"#]),
            ("text", &["", "N", "\\N", "a\tb\n", "\u{1}", "caf\u{e9}", "sixteen letters.", &long]),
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
