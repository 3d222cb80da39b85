//! One read: a range or a list of keys, in a short transaction of its own.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Plan;
use super::copy::CopyReader;
use crate::change::{Batch, Lsn, Shape, TableId};
use crate::checkpoint::{Key, Range};
use crate::error::{Error, Result};
use crate::source::postgres::catalog::{HEAD, View};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::Codec;
use crate::source::postgres::connection::{Connector, Refusal, Wire};
use crate::source::postgres::fitness;

#[derive(Clone, PartialEq)]
pub enum Part {
    Range(Range),
    Keys(Vec<Key>),
}

pub struct Task {
    pub shape: Arc<Shape>,
    pub codecs: Vec<Codec>,
    pub charset: Charset,
    pub plan: Plan,
    pub part: Part,
    /// The most rows for a range, and for a batch.
    pub rows: u64,
}

pub enum Report {
    /// Rows will follow. With a key, they are only the range's rows up to it.
    Begun(TableId, Part, Option<Key>),
    Rows(Batch),
    Ended(TableId, Part, Outcome, Wire),
    Failed(Error),
}

pub enum Outcome {
    Read {
        rows: u64,
        head: Lsn,
        view: View,
        lossy: bool,
    },
    /// The table is not as the stream knows it.
    Changed,
    Locked,
    /// A stored key is no longer a value of its type, as after an enum label is renamed.
    KeyInvalid,
}

/// The turn that started this holds the receiver until this has ended, so sending can't fail.
pub async fn work(mut task: Task, wire: Option<Wire>, connector: Connector, reports: mpsc::Sender<Report>) {
    let attempt = async {
        let mut wire = match wire {
            Some(wire) => wire,
            None => connector.wire(false).await?,
        };
        let outcome = match read(&mut task, &mut wire, &reports).await {
            Ok(read @ Outcome::Read { .. }) => return Ok((read, wire)),
            Ok(outcome) => outcome,
            Err(refusal) if refusal.is_missing_object() => Outcome::Changed,
            Err(refusal) if refusal.code == Refusal::LOCK_NOT_AVAILABLE => Outcome::Locked,
            Err(refusal) if refusal.code == Refusal::INVALID_TEXT && task.part != Part::Range(Range::default()) => {
                Outcome::KeyInvalid
            }
            Err(refusal) => return Err(refusal),
        };
        wire.query("ROLLBACK").await?;
        Ok((outcome, wire))
    };
    let report = match attempt.await {
        Ok((outcome, wire)) => Report::Ended(task.shape.id, task.part, outcome, wire),
        Err(Refusal { error, .. }) if error.message.contains("row-level security") => {
            Report::Failed(Error::setup(fitness::thinned(&task.shape.to_string())))
        }
        Err(refusal) => Report::Failed(Error::from(refusal).within(format!("the snapshot of {}", task.shape))),
    };
    reports.send(report).await.ok();
}

/// A large range is cut short, and `task` then holds the part that is read.
async fn read(task: &mut Task, wire: &mut Wire, reports: &mpsc::Sender<Report>) -> Result<Outcome, Refusal> {
    if !wire.query(&task.plan.begin()).await?.last().is_some_and(|row| task.plan.is_current(row)) {
        return Ok(Outcome::Changed);
    }
    let (whole, mut split) = (task.part.clone(), None);
    if let (Part::Range(range), false) = (&mut task.part, task.shape.key.is_empty()) {
        let last = wire.query(&task.charset.as_stored(&task.plan.split(range, task.rows))).await?.pop();
        split = last
            .map(|row| row.into_iter().map(|value| task.charset.literal(&value.unwrap_or_default())).collect::<Key>());
        split = split.filter(|key| Some(key) != range.through.as_ref());
        range.through = split.clone().or(range.through.take());
    }
    reports.send(Report::Begun(task.shape.id, whole, split)).await.ok();
    copy(task, wire, reports).await
}

async fn copy(task: &Task, wire: &mut Wire, reports: &mpsc::Sender<Report>) -> Result<Outcome, Refusal> {
    let copy = task.plan.copy(&match &task.part {
        Part::Range(range) => task.plan.within(range),
        Part::Keys(keys) => task.plan.among(keys),
    });
    let copy = task.charset.as_stored(&copy);
    // The read has been reported, so from here on it waits for any lock that it still needs.
    wire.start_copy(&format!(
        "SET LOCAL lock_timeout = 0; {copy}; SELECT {HEAD}, pg_catalog.pg_current_snapshot(); COMMIT"
    ))
    .await?;

    let (mut reader, mut rows, mut flowing) =
        (CopyReader::new(task.shape.clone(), task.codecs.clone(), task.charset.clone()), 0, false);
    loop {
        match wire.inbox.next() {
            Some((b'd', line)) => reader.read(line)?,
            Some((b'c', _)) => break,
            Some((b'E', body)) => return Err(Wire::refusal(body)),
            Some(_) => continue,
            None => {
                if !(flowing && wire.inbox.fill_in_bulk().await?) {
                    wire.inbox.fill().await?;
                }
                continue;
            }
        }
        rows += 1;
        if reader.batch.size() >= Batch::TARGET_SIZE || reader.batch.events.len() as u64 >= task.rows {
            flowing = rows < task.rows || task.shape.key.is_empty();
            reports.send(Report::Rows(reader.take_batch())).await.ok();
        }
    }
    if !reader.batch.events.is_empty() {
        reports.send(Report::Rows(reader.take_batch())).await.ok();
    }
    let ending = wire.finish().await?.concat();
    let text = |at: usize| String::from_utf8_lossy(ending.get(at).and_then(Option::as_deref).unwrap_or_default());
    Ok(Outcome::Read {
        rows,
        head: text(0).parse().map_err(Error::failure)?,
        view: text(1).parse()?,
        lossy: reader.lossy,
    })
}
