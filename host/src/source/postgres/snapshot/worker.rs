//! Reading one part of a table with `COPY`.

use super::copy::CopyReader;
use super::cut::Replay;
use super::{Cut, Plan};
use crate::change::{Cell, Lsn, Shape};
use crate::checkpoint::{Key, Range};
use crate::error::{Error, ErrorKind, Result};
use crate::source::postgres::catalog::{HEAD, REPLAYED};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::Codec;
use crate::source::postgres::connection::{Connector, Refusal, Wire};
use crate::source::postgres::fitness;
use crate::source::snapshot::{Outcome, Part, Scan, Task};

/// How often a standby is asked for a view at a moment when it replays nothing.
const TRIES: usize = 50;

pub struct TableScan {
    pub connector: Connector,
    pub codecs: Vec<Codec>,
    pub charset: Charset,
    pub plan: Plan,
}

impl Scan for TableScan {
    type Connection = Wire;
    type Cut = Cut;

    async fn connect(&self) -> Result<Wire> {
        let mut wire = self.connector.wire(false).await?;
        wire.query(&Plan::prepare()).await?;
        Ok(wire)
    }

    async fn read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<Cut>> {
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

    fn key_of(&self, shape: &Shape, cells: &[Cell], data: &[u8]) -> Option<Key> {
        let literal = |at: usize| {
            let text = self.codecs.get(at)?.server_text(cells[at].bytes(data)?)?;
            Some(self.charset.literal(&self.charset.encode(&text)?))
        };
        shape.key_indexes().into_iter().map(literal).collect()
    }

    async fn hang_up(mut wire: Wire) {
        wire.outbox.hang_up().await;
    }
}

impl TableScan {
    async fn try_read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<Cut>, Refusal> {
        let (is_current, replay) = self.open(wire, task.shape.key.is_empty()).await?;
        if !is_current {
            return Ok(Outcome::Changed);
        }
        match self.split(task, wire).await {
            Err(refusal) if refusal.code == Refusal::CANCELLED && task.is_searching => Ok(Outcome::Slow),
            Err(refusal) => blame_filter(task, refusal),
            Ok(last) => {
                task.begin(last).await;
                self.copy(task, wire, replay).await.or_else(|refusal| blame_filter(task, refusal))
            }
        }
    }

    /// Begins the transaction. Returns whether the table is as planned, and where a standby's view of a keyless one is.
    async fn open(&self, wire: &mut Wire, is_keyless: bool) -> Result<(bool, Option<Replay>), Refusal> {
        let begin = match is_keyless {
            true => format!(
                "BEGIN; SELECT {REPLAYED}; COMMIT; {}; SELECT {REPLAYED}, pg_catalog.pg_last_wal_receive_lsn()",
                self.plan.begin()
            ),
            false => self.plan.begin(),
        };
        let mut tries = 0;
        loop {
            let mut rows = wire.query(&begin).await?;
            let after = rows.pop_if(|_| is_keyless).unwrap_or_default();
            let lsn = |row: &[Option<Vec<u8>>], at: usize| str::from_utf8(row.get(at)?.as_ref()?).ok()?.parse().ok();
            let before: Option<Lsn> = rows.first().filter(|_| is_keyless).and_then(|row| lsn(row, 0));
            let is_current = rows.last().is_some_and(|row| self.plan.is_current(row));
            tries += 1;
            match (before, lsn(&after, 0)) {
                (None, _) => return Ok((is_current, None)),
                (Some(before), Some(now)) if before == now || tries >= TRIES => {
                    return Ok((is_current, Some(Replay::around(before, now, lsn(&after, 1)))));
                }
                _ => wire.query("ROLLBACK").await.map(drop)?,
            }
        }
    }

    /// The key at which to cut the range short.
    async fn split(&self, task: &Task, wire: &mut Wire) -> Result<Option<Key>, Refusal> {
        let Some(within) = task.divisible().map(|range| self.plan.within(range)) else { return Ok(None) };
        if task.filter.is_some() {
            // This takes the locks of any other tables in the filter, while the wait for them is still bounded.
            wire.query(&self.plan.trial(&task.filtered("true".into()))).await?;
        }
        let query = match task.is_searching {
            true => format!(
                "SET LOCAL statement_timeout = {}; {}; SET LOCAL statement_timeout = 0",
                Task::SEARCH_MS,
                self.plan.split(&task.filtered(within), task.most_rows)
            ),
            false => self.plan.split(&within, task.most_rows),
        };
        let literal = |value: Option<Vec<u8>>| self.charset.literal(&value.unwrap_or_default());
        Ok(wire.query(&self.charset.as_stored(&query)).await?.pop().map(|row| row.into_iter().map(literal).collect()))
    }

    async fn copy(&self, task: &mut Task, wire: &mut Wire, replay: Option<Replay>) -> Result<Outcome<Cut>, Refusal> {
        let copy = self.plan.copy(&match &task.part {
            Part::Range(range) => task.filtered(self.plan.within(range)),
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
                Some((b'E', body)) => {
                    let refusal = Wire::refusal(body);
                    wire.finish().await.ok();
                    return Err(refusal);
                }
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
        let head: Lsn = text(0).parse().map_err(Error::failure)?;
        let Lsn(head) = replay.map_or(head, |replay| head.max(replay.end()));
        Ok(Outcome::Read { head, cut: Cut { view: text(1).parse()?, replay } })
    }
}

/// A filter can come to fail, by a row's values or by a dropped column. That must not stop the stream.
fn blame_filter(task: &Task, refusal: Refusal) -> Result<Outcome<Cut>, Refusal> {
    match task.filter.is_some() && !refusal.code.is_empty() && refusal.error.kind != ErrorKind::Transient {
        true => Ok(Outcome::Refused(refusal.code)),
        false => Err(refusal),
    }
}
