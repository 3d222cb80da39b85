//! From a line of `COPY`'s text format to a row in a batch.

use crate::change::{Cell, Shape};
use crate::error::{Error, Result};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};
use crate::source::snapshot::Rows;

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
            let mut end = memchr::memchr3(b'\t', b'\n', b'\\', rest).ok_or_else(misshapen)?;
            let mut text = Some(&rest[..end]);
            if rest[end] == b'\\' {
                // Tabs and line feeds inside a value are escaped, so a plain one ends it.
                end += memchr::memchr2(b'\t', b'\n', &rest[end..]).ok_or_else(misshapen)?;
                text = (rest[..end] != *b"\\N").then(|| unescape(&rest[..end], &mut self.unescaped));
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
