//! Reading one part of a table with `COPY`.

use super::Plan;
use super::copy::CopyReader;
use crate::change::Lsn;
use crate::checkpoint::{Key, Range};
use crate::error::{Error, Result};
use crate::source::postgres::catalog::{HEAD, View};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::Codec;
use crate::source::postgres::connection::{Connector, Refusal, Wire};
use crate::source::postgres::fitness;
use crate::source::snapshot::{Outcome, Part, Scan, Task};

pub struct TableScan {
    pub connector: Connector,
    pub codecs: Vec<Codec>,
    pub charset: Charset,
    pub plan: Plan,
}

impl Scan for TableScan {
    type Connection = Wire;
    type Cut = View;

    async fn connect(&self) -> Result<Wire> {
        self.connector.wire(false).await
    }

    async fn read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<View>> {
        let outcome = match self.try_read(task, wire).await {
            Ok(read @ Outcome::Read { .. }) => return Ok(read),
            Ok(outcome) => outcome,
            Err(refusal) if refusal.is_missing_object() => Outcome::Changed,
            Err(refusal) if refusal.code == Refusal::LOCK_NOT_AVAILABLE => Outcome::Locked,
            Err(refusal) if refusal.code == Refusal::INVALID_TEXT && task.part != Part::Range(Range::default()) => {
                Outcome::KeyInvalid
            }
            Err(refusal) if refusal.error.message.contains("row-level security") => {
                return Err(Error::setup(fitness::thinned(&task.shape.to_string())));
            }
            Err(refusal) => return Err(refusal.into()),
        };
        wire.query("ROLLBACK").await?;
        Ok(outcome)
    }

    async fn hang_up(mut wire: Wire) {
        wire.outbox.hang_up().await;
    }
}

impl TableScan {
    async fn try_read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<View>, Refusal> {
        if !wire.query(&self.plan.begin()).await?.last().is_some_and(|row| self.plan.is_current(row)) {
            return Ok(Outcome::Changed);
        }
        let last = match task.divisible() {
            Some(range) => wire.query(&self.charset.as_stored(&self.plan.split(range, task.most_rows))).await?.pop(),
            None => None,
        };
        let literal = |value: Option<Vec<u8>>| self.charset.literal(&value.unwrap_or_default());
        task.begin(last.map(|row| row.into_iter().map(literal).collect::<Key>())).await;
        self.copy(task, wire).await
    }

    async fn copy(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<View>, Refusal> {
        let copy = self.plan.copy(&match &task.part {
            Part::Range(range) => self.plan.within(range),
            Part::Keys(keys) => self.plan.among(keys),
        });
        let copy = self.charset.as_stored(&copy);
        // The read has been reported, so from here on it waits for any lock that it still needs.
        wire.start_copy(&format!(
            "SET LOCAL lock_timeout = 0; {copy}; SELECT {HEAD}, pg_catalog.pg_current_snapshot(); COMMIT"
        ))
        .await?;

        let (mut reader, mut flowing) = (CopyReader::new(&self.codecs, &self.charset), false);
        loop {
            match wire.inbox.next() {
                Some((b'd', line)) => reader.read(line, &task.shape, &mut task.rows)?,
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
            if task.end_row()? {
                flowing = task.rows.count < task.most_rows || task.shape.key.is_empty();
                task.send_rows().await;
            }
        }
        let ending = wire.finish().await?.concat();
        let text = |at: usize| String::from_utf8_lossy(ending.get(at).and_then(Option::as_deref).unwrap_or_default());
        let Lsn(head) = text(0).parse().map_err(Error::failure)?;
        Ok(Outcome::Read { head, cut: text(1).parse()? })
    }
}
