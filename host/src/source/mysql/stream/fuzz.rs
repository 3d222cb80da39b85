//! The DDL reader and the binlog decoder, without a server.

use std::sync::Arc;

use super::decoder::Decoder;
use super::fit;
use crate::change::{Batch, json};
use crate::config::Selection;
use crate::error::Result;
use crate::source::mysql::binlog::{Framer, Group, Interest, Item, Logged, Rows, Step, TableMap};
use crate::source::mysql::charset::{Charset, Collations};
use crate::source::mysql::ddl::{self as reader, Dialect};
use crate::source::mysql::schema::{Column, Definition, Schema, Setting};
use crate::source::mysql::value::{Codec, constant};

fn schema() -> Schema {
    let mut schema = Schema::new(false);
    schema.set_database("shop", Some("utf8mb4".into()));
    schema
}

fn codecs(definition: &Definition) -> Vec<Codec> {
    let codec =
        |column: &Column| Codec::new(column, Charset::computed(&column.form.charset).unwrap_or(Charset::UTF8), 80400);
    definition.columns.iter().map(codec).collect()
}

/// Follows statements that end in `;` and a line break. Returns how many changed a table.
pub fn ddl(input: &[u8]) -> usize {
    let mut followed = 0;
    for (mariadb, version, sql_mode) in [(false, 80400, 0), (true, 101100, 1 << 2 | 1 << 9 | 1 << 20)] {
        let (mut schema, dialect) =
            (schema(), Dialect { mariadb, version, sql_mode, implicit_timestamps: mariadb, ..Dialect::default() });
        for text in String::from_utf8_lossy(input).split(";\n") {
            let effects =
                schema.follow(&reader::parse(text, "shop", dialect), Setting { dialect, ..Setting::default() });
            followed += effects.len();
            for name in effects.iter().flat_map(|effect| effect.names()) {
                let Some(definition) = schema.definition(name) else { continue };
                assert_eq!(definition.shape(name).key_indexes(), definition.key());
                definition
                    .columns
                    .iter()
                    .zip(codecs(definition))
                    .for_each(|(column, codec)| drop(constant(column, &codec)));
                assert_eq!(serde_json::from_value(serde_json::json!(definition)).ok().as_ref(), Some(definition));
            }
        }
    }
    followed
}

/// Reads a binlog file, going on after errors. Returns how many rows it had; each of their values must be valid JSON.
pub fn binlog(input: &[u8]) -> usize {
    let interest =
        Interest { tables: Some(Selection::default()), folds_case: false, spool_folder: std::env::temp_dir().into() };
    let (mut framer, mut schema, mut rows) = (Framer::new(interest, true), schema(), 0);
    let mut rest = input.get(4..).unwrap_or_default();
    while let Some(&[.., a, b, c, d]) = rest.first_chunk::<13>()
        && let Some(event) = rest.split_off(..(u32::from_le_bytes([a, b, c, d]) as usize).max(1))
    {
        if let Ok(Some(Step::Transaction(group))) = framer.take(event, 0) {
            follow(*group, &mut schema, &mut rows).ok();
        }
    }
    rows
}

fn follow(group: Group, schema: &mut Schema, rows: &mut usize) -> Result<()> {
    let mut contents = group.contents()?;
    while let Some(item) = contents.next()? {
        match item {
            Item::Rows { kind, map, body } => {
                *rows +=
                    decode(Rows::parse(kind, body)?, map, schema.definition(&map.name).cloned().unwrap_or_default())?;
            }
            Item::Statement(Logged { query, dialect, .. }) => {
                let dialect = query.session(dialect)?.dialect;
                schema.follow(
                    &reader::parse(&String::from_utf8_lossy(&query.text), "shop", dialect),
                    Setting { dialect, ..Setting::default() },
                );
            }
            Item::Skipped(_) => {}
        }
    }
    Ok(())
}

fn decode(mut rows: Rows, map: &TableMap, definition: Arc<Definition>) -> Result<usize> {
    let mut columns = fit::visible(map, &definition)?.to_vec();
    columns.iter_mut().for_each(|column| column.collation = None);
    if columns.is_empty() || fit::disagreement(&columns, &definition, &Collations::default()).is_some() {
        return Ok(0);
    }
    let (shape, codecs) = (definition.shape(&map.name), codecs(&definition));
    let (mut decoder, mut batch, mut count) =
        (Decoder::new(shape.clone(), definition, map.layouts()?, codecs), Batch::default(), 0);
    while rows.has_more() {
        count += usize::from(decoder.decode(&mut rows, &mut batch)?.is_some());
    }
    for (cell, column) in batch.cells.iter().zip(shape.columns.iter().cycle()) {
        let mut text = Vec::new();
        json::write_value(&mut text, column.kind, cell.bytes(&batch.data).unwrap_or(b"0"));
        assert!(
            std::str::from_utf8(&text)
                .is_ok_and(|text| serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok())
        );
    }
    Ok(count)
}
