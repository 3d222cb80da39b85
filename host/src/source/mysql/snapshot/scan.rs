//! Reading one part of a table.

use super::plan::Plan;
use super::row;
use crate::change::{Batch, Cell, Shape};
use crate::checkpoint::{Key, Range};
use crate::error::{ErrorKind, Result};
use crate::source::mysql::Access;

use crate::source::mysql::connection::{Refusal, Wire, checked, is_end};
use crate::source::mysql::record::Cut;
use crate::source::mysql::schema::Entry;
use crate::source::mysql::value::Codec;
use crate::source::snapshot::{Outcome, Part, Scan, Task};

/// A literal does not fit its column's character set or type.
const BAD_LITERAL: [u16; 5] = [1267, 1270, 1300, 1525, 3988];

/// A statement has met its time limit. A sort that does so is "aborted".
const TIMED_OUT: [u16; 3] = [1028, 1969, 3024];

pub struct TableScan {
    pub(in crate::source::mysql) access: Access,
    pub plan: Plan,
    /// Some transaction that the stream has passed may not be visible yet.
    pub locking: bool,
}

impl Scan for TableScan {
    type Connection = Wire;
    type Cut = Cut;

    async fn connect(&self) -> Result<Wire> {
        self.access.watched_wire().await
    }

    async fn read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<Cut>> {
        let outcome = match self.try_read(task, wire).await {
            Ok(outcome) => outcome,
            Err(refusal) if refusal.is_changed_table() => Outcome::Changed,
            Err(refusal) if refusal.is_locked() => Outcome::Locked,
            Err(refusal) if BAD_LITERAL.contains(&refusal.code) && task.part != Part::Range(Range::default()) => {
                Outcome::KeyInvalid
            }
            Err(refusal) => return Err(refusal.into()),
        };
        wire.query("ROLLBACK").await?;
        if !self.plan.definition.has_transactions() {
            wire.query("UNLOCK TABLES").await?;
        }
        Ok(outcome)
    }

    fn key_of(&self, shape: &Shape, cells: &[Cell], data: &[u8]) -> Option<Key> {
        let is_as_known = self.plan.definition.columns.len() == shape.columns.len();
        is_as_known.then(|| self.plan.key_of(cells, data))?
    }

    async fn hang_up(wire: Wire) {
        wire.hang_up().await;
    }
}

impl TableScan {
    /// The row with this key as it is now, unless it is gone or the table has changed.
    pub async fn look_up(&self, wire: &mut Wire, key: Key) -> Result<Option<Batch>> {
        let (condition, codecs) = (self.plan.among(&[key]), self.codecs().await?);
        let mut batch = Batch::default();
        // The lock outwaits the transaction that made the change. One that is held for long is a later one's.
        for locking in [true, false] {
            let attempt = async {
                wire.query("START TRANSACTION READ ONLY").await?;
                if self.is_current(wire).await? {
                    let types = wire.start_rows(&self.plan.select(&condition, locking)).await?;
                    while let Some(packet) = wire.receive_row().await? {
                        row::read(packet, &types, &codecs, &mut batch)?;
                    }
                }
                Ok::<_, Refusal>(())
            };
            let outcome = attempt.await;
            wire.query("ROLLBACK").await?;
            match outcome {
                Err(refusal) if refusal.is_locked() => {}
                Err(refusal) if !refusal.is_changed_table() && !BAD_LITERAL.contains(&refusal.code) => {
                    return Err(refusal.into());
                }
                _ => break,
            }
        }
        Ok((batch.cells.len() == codecs.len()).then_some(batch))
    }

    pub(super) async fn head(&self, wire: &mut Wire) -> Result<u64, Refusal> {
        Ok(self.access.catalog.server.head(wire).await?.point.order())
    }

    async fn codecs(&self) -> Result<Vec<Codec>> {
        self.access.catalog.codecs(&self.plan.definition, self.access.catalog.server.dialect.version).await
    }

    /// Takes the table's ordinary read lock, which keeps its definition as it is until the transaction ends.
    async fn is_current(&self, wire: &mut Wire) -> Result<bool, Refusal> {
        let Plan { name, definition, .. } = &self.plan;
        wire.query(&format!("SELECT 1 FROM {} LIMIT 0", name.quoted())).await?;
        let Entry::Table(now) = self.access.catalog.server.describe(wire, name).await? else { return Ok(false) };
        Ok(now.agrees_with(definition) && now.has_transactions() == definition.has_transactions())
    }

    async fn try_read(&self, task: &mut Task, wire: &mut Wire) -> Result<Outcome<Cut>, Refusal> {
        let codecs = self.codecs().await?;
        let (seen, is_exact) = match (task.needs_cut, self.plan.definition.has_transactions()) {
            (false, _) => wire.query("START TRANSACTION READ ONLY").await.map(|_| (0, true))?,
            (true, true) => (self.open_view(wire).await?, true),
            (true, false) => {
                let is_locked = self.lock_table(wire).await?;
                (self.head(wire).await?, is_locked)
            }
        };
        if !self.is_current(wire).await? {
            return Ok(Outcome::Changed);
        }
        match self.copy(task, wire, &codecs).await {
            Err(refusal) if TIMED_OUT.contains(&refusal.code) && task.is_searching => return Ok(Outcome::Slow),
            // A filter can come to fail, by a row's values or by a dropped column. That must not stop the stream.
            Err(Refusal { code, error })
                if task.filter.is_some() && code != 0 && error.kind != ErrorKind::Transient =>
            {
                return Ok(Outcome::Refused(code.to_string()));
            }
            outcome => outcome?,
        }
        let head = self.head(wire).await?;
        Ok(Outcome::Read {
            head,
            cut: if is_exact { Cut::at(seen) } else { Cut { saw_before: seen, unsure_before: head } },
        })
    }

    /// The key at which to cut the range short.
    async fn split(&self, task: &Task, wire: &mut Wire) -> Result<Option<Key>, Refusal> {
        let Some(range) = task.divisible() else { return Ok(None) };
        let (within, limit) = (self.plan.within(range), Task::SEARCH_MS);
        let query = self.plan.split(&if task.is_searching { task.filtered(within) } else { within }, task.most_rows);
        let query = match (task.is_searching, self.access.catalog.server.dialect.mariadb) {
            (false, _) => query,
            (true, true) => format!("SET STATEMENT max_statement_time = {} FOR {query}", f64::from(limit) / 1000.0),
            (true, false) => query.replacen("SELECT", &format!("SELECT /*+ MAX_EXECUTION_TIME({limit}) */"), 1),
        };
        let last = wire.query(&query).await?.pop().and_then(|row| self.plan.bound(&row));
        Ok(last.filter(|key| Some(key) != range.after.as_ref()))
    }

    async fn copy(&self, task: &mut Task, wire: &mut Wire, codecs: &[Codec]) -> Result<(), Refusal> {
        if task.filter.is_some() {
            wire.query(&self.plan.name.entering()).await?;
        }
        let (last, is_keyless) = (self.split(task, wire).await?, task.shape.key.is_empty());
        task.begin(last).await;

        let condition = match &task.part {
            Part::Range(range) => task.filtered(self.plan.within(range)),
            Part::Keys(keys) => self.plan.among(keys),
        };
        let types = wire.start_rows(&self.plan.select(&condition, self.locking && !is_keyless)).await?;
        loop {
            let Some(packet) = wire.next() else {
                wire.fill().await?;
                continue;
            };
            let packet = checked(wire.bytes(packet))?;
            if is_end(packet) {
                return Ok(());
            }
            task.rows.lossy |= row::read(packet, &types, codecs, &mut task.rows.batch)?;
            if task.end_row()? {
                task.send_rows().await;
            }
        }
    }
}
