//! The `pgoutput` decoder, without a server.

use std::sync::Arc;

use super::decoder::{Decoder, OldRows};
use super::pgoutput::{Message, Relation, parse};
use crate::change::{Batch, Column, Shape};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::Codec;
use crate::source::postgres::cursor::Cursor;

/// Reads the bodies of `CopyData` messages, each after its length. Returns how many rows they had.
pub fn pgoutput(input: &[u8]) -> usize {
    let (mut messages, mut decoder, mut rows) = (Cursor::new(input), None, 0);
    while let Ok(Some(body)) = messages.counted() {
        match (parse(body, &Charset::default()), &mut decoder) {
            (Ok(Message::Relation(relation)), _) => decoder = Some(decoder_of(&relation)),
            (Ok(Message::Row { op, tuples, .. }), Some(decoder)) => {
                rows += usize::from(
                    decoder.decode(op, tuples, &mut Batch::default()).is_ok() && decoder.keys(tuples).is_ok(),
                );
            }
            _ => {}
        }
    }
    rows
}

/// With no catalog, a column's name is taken for that of its type.
fn decoder_of(relation: &Relation) -> Decoder {
    let codecs = relation.columns.iter().map(|column| Codec::builtin(&column.name));
    let column = |(codec, id): (Codec, _)| Column {
        id,
        name: String::new(),
        kind: codec.kind(),
        source_type: String::new(),
        base_type: None,
        nullable: true,
    };
    let shape = Shape { columns: codecs.clone().zip(0..).map(column).collect(), key: vec![0], ..Shape::default() };
    Decoder::new(Arc::new(shape), codecs.map(Some).collect(), OldRows::AsTagged, Charset::default())
}
