//! The `source` block.

use serde_json::json;

use crate::change::json::write_string;
use crate::change::{Batch, Event, Op, Position, Shape};
use crate::format::text::write_number;
use crate::format::{Context, ordinal};

/// The release whose messages these are. Readers tell the envelope's layout by it.
const VERSION: &str = "3.6.3.Final";
/// The bits of a MySQL transaction's order that hold its offset in the binlog.
const OFFSET_MASK: u64 = (1 << 38) - 1;

pub fn connector(is_postgres: bool) -> &'static str {
    if is_postgres { "postgresql" } else { "mysql" }
}

/// The block's fixed parts.
pub struct Source {
    opening: String,
    database: String,
    table: String,
}

impl Source {
    pub fn new(context: &Context, shape: &Shape) -> Self {
        let (connector, name) = (connector(context.is_postgres), json!(context.pipeline));
        let database = if context.is_postgres { &context.database } else { &shape.schema };
        let schema = if context.is_postgres { format!(r#","schema":{}"#, json!(shape.schema)) } else { String::new() };
        Self {
            opening: format!(r#","source":{{"version":"{VERSION}","connector":"{connector}","name":{name},"ts_ms":"#),
            database: format!(r#","db":{},"sequence":"#, json!(database)),
            table: format!(r#"{schema},"table":{}"#, json!(shape.name)),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>, batch: &Batch, event: &Event, now: i64) {
        let transaction = batch.transaction(event);
        let (time, id) = (transaction.time.unwrap_or(now), transaction.id.bytes(&batch.data));
        write_number(out, &self.opening, time / 1000);
        let snapshot = if event.op == Op::Read { r#","snapshot":"true""# } else { r#","snapshot":"false""# };
        out.extend_from_slice(snapshot.as_bytes());
        out.extend_from_slice(self.database.as_bytes());
        match &transaction.position {
            Position::Postgres { .. } | Position::Kafka { .. } => {
                write_number(out, r#""[\""#, transaction.order);
                write_number(out, r#"\",\""#, event.id.count / 2);
                out.extend_from_slice(br#"\"]""#);
                write_fine_times(out, time);
                out.extend_from_slice(self.table.as_bytes());
                out.extend_from_slice(br#","txId":"#);
                out.extend_from_slice(id.unwrap_or(b"null"));
                write_number(out, r#","lsn":"#, transaction.order);
                out.extend_from_slice(br#","xmin":null,"origin":null,"origin_lsn":null}"#);
            }
            Position::Mysql { file, pos, gtid } => {
                out.extend_from_slice(b"null");
                write_fine_times(out, time);
                out.extend_from_slice(self.table.as_bytes());
                out.extend_from_slice(br#","server_id":0,"gtid":"#);
                // A transaction without a GTID is named by its file.
                match id.filter(|id| gtid.is_some() && !id.starts_with(file.as_bytes())) {
                    Some(gtid) => write_string(out, gtid),
                    None => out.extend_from_slice(b"null"),
                }
                out.extend_from_slice(br#","file":"#);
                write_string(out, file.as_bytes());
                let start = batch.place(event).map_or(*pos, |place| place.transaction & OFFSET_MASK);
                write_number(out, r#","pos":"#, start);
                write_number(out, r#","row":"#, ordinal(event).min(i32::MAX as u64));
                out.extend_from_slice(br#","thread":null,"query":null}"#);
            }
        }
    }
}

pub fn write_fine_times(out: &mut Vec<u8>, micros: i64) {
    write_number(out, r#","ts_us":"#, micros);
    write_number(out, r#","ts_ns":"#, micros.saturating_mul(1000));
}
