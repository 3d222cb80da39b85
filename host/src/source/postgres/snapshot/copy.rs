//! From a line of `COPY`'s text format to a row in a batch.

use std::sync::Arc;

use crate::change::{Batch, Cell, Event, EventId, Op, Shape};
use crate::error::{Error, Result};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};

pub struct CopyReader {
    shape: Arc<Shape>,
    codecs: Vec<Codec>,
    charset: Charset,
    unescaped: Vec<u8>,
    pub lossy: bool,
    pub batch: Batch,
}

impl CopyReader {
    pub fn new(shape: Arc<Shape>, codecs: Vec<Codec>, charset: Charset) -> Self {
        Self { shape, codecs, charset, unescaped: Vec::new(), lossy: false, batch: Batch::default() }
    }

    pub fn read(&mut self, line: &[u8]) -> Result<()> {
        let after = Some(self.batch.next_image());
        let mut values = Values::new(&mut self.batch.data, &self.charset);
        let mut rest = line;
        for (column, codec) in self.codecs.iter().enumerate() {
            let mut end = memchr::memchr3(b'\t', b'\n', b'\\', rest).ok_or_else(misshapen)?;
            let mut text = Some(&rest[..end]);
            if rest[end] == b'\\' {
                // Tabs and line feeds inside a value are escaped, so a plain one ends it.
                end += memchr::memchr2(b'\t', b'\n', &rest[end..]).ok_or_else(misshapen)?;
                text = (rest[..end] != *b"\\N").then(|| unescape(&rest[..end], &mut self.unescaped));
            }
            self.batch.cells.push(match text {
                Some(text) => codec.convert(text, &mut values).ok_or_else(|| Codec::misread(&self.shape, column))?,
                None => Cell::NULL,
            });
            rest = &rest[end + 1..];
        }
        self.lossy |= values.lossy;
        if !rest.is_empty() && !self.codecs.is_empty() {
            return Err(misshapen());
        }
        if self.batch.overflows() {
            return Err(Error::failure("a row takes more than the limit of 3 GiB"));
        }
        self.batch.events.push(Event {
            op: Op::Read,
            id: EventId::NONE,
            shape: 0,
            transaction: 0,
            before: None,
            after,
        });
        Ok(())
    }

    pub fn take_batch(&mut self) -> Batch {
        let next = self.batch.successor();
        Batch { shapes: vec![self.shape.clone()], ..std::mem::replace(&mut self.batch, next) }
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
