//! What becomes of a message that can't be read: the run stops, or it is a dead letter.

use std::sync::Arc;

use super::client::{Record, blocking};
use crate::change::{Batch, Bookmark, Cell, Column, Event, EventId, Image, Kind, Op, Position, Shape};
use crate::change::{Stage, StoredRow, Transaction, partition_name};
use crate::checkpoint::Letter;
use crate::clock::text_now;
use crate::error::{Error, Result};
use crate::source::SetAside;

/// Returns once the message may be passed.
pub async fn settle(
    (topic, partition): (&Arc<str>, i32),
    record: &Record,
    reason: &str,
    set_aside: Option<SetAside>,
) -> Result<()> {
    let (name, offset) = (partition_name(topic, partition), record.offset);
    let Some(set_aside) = set_aside else {
        return Err(Error::failure(format!(
            "can't read the message at offset {offset} of {name}: {reason}. Nothing was skipped. To set such messages \
             aside, give `[source]` `on-error = \"dead-letter\"`"
        )));
    };
    let letter = Letter {
        id: format!("{name}@{offset}"),
        stage: Stage::Source("kafka".into()),
        reason: reason.into(),
        time: text_now(),
        row: StoredRow::new(&as_row(topic, partition, record), 0),
        screens: Vec::new(),
    };
    blocking(move || set_aside(letter)).await
}

/// As a row of the table `kafka.TOPIC`.
fn as_row(topic: &Arc<str>, partition: i32, record: &Record) -> Batch {
    let column = |id, name: &str| Column {
        id,
        name: name.into(),
        kind: Kind::Bytes,
        source_type: String::new(),
        base_type: None,
        nullable: false,
    };
    let columns = vec![column(0, "key"), column(1, "value")];
    let shape = Shape { schema: "kafka".into(), name: topic.to_string(), columns, ..Shape::default() };
    let bookmark = Bookmark { partition, offset: record.offset, progress: Default::default() };
    let position = Position::Kafka { topic: topic.clone(), offsets: [bookmark].into() };
    let event =
        Event { op: Op::Read, id: EventId::NONE, shape: 0, transaction: 0, before: None, after: Some(Image(0)) };
    let mut data = Vec::new();
    Batch {
        events: vec![event],
        shapes: vec![Arc::new(shape)],
        transactions: vec![Transaction::between(0, position)],
        cells: vec![Cell::append(&mut data, &record.key), Cell::append(&mut data, &record.value)],
        data,
        ..Batch::default()
    }
}
