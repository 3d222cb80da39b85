//! Finding the checkpoint again: in the same log by its offset, or else by its GTIDs.

use std::time::Duration;

use tokio::time::Instant;

use super::Access;
use super::binlog::{Dump, From, Point, Step, Until};
use super::connection::Refusal;
use super::gtid::{Gtid, GtidSet};
use super::record::Record;
use crate::change::Place;
use crate::checkpoint::{Checkpoint, Edit, Saved, Watermark};
use crate::error::{Error, Result};
use crate::source::{Relocation, WAYS_OUT, stored_record};

/// How long a replica that has taken over may need to apply what was delivered from its source.
const CATCH_UP: Duration = Duration::from_secs(10);

pub fn lost_changes(what: impl std::fmt::Display) -> Error {
    Error::failure(format!("{what}. {WAYS_OUT}"))
}

/// The server fails at the same point of its log each time.
pub fn explain(refusal: Refusal, point: &Point) -> Error {
    match refusal.code {
        Refusal::UNREADABLE_LOG => {
            lost_changes(format!("the server can't send its log after {point}: {}", refusal.error))
        }
        _ => refusal.error,
    }
}

/// Fails if the server has executed transactions that are neither in the stream's `set` nor in its log.
pub fn check_gap(purged: &GtidSet, set: &GtidSet) -> Result<()> {
    match purged.without(set) {
        missing if missing.is_empty() => Ok(()),
        missing => Err(lost_changes(format!(
            "there is a gap in the GTIDs: the server has executed {missing}, which is purged from its binlog or was \
             never in it"
        ))),
    }
}

pub fn stored(saved: &Saved) -> Result<(Record, &Checkpoint)> {
    let both = stored_record::<Record>(saved)?.zip(saved.checkpoint.as_ref());
    both.ok_or_else(|| Error::failure("the state file has no record of its source"))
}

/// A sink's watermark, or the checkpoint, on its way to its place in another log.
struct Sought {
    passed: GtidSet,
    within: Option<Gtid>,
    count: u64,
    found: Option<Place>,
}

impl Access {
    /// The stream from the checkpoint. `None` if only its GTIDs can lead on.
    pub(super) async fn attach(&self, saved: &Saved) -> Result<Option<Dump>> {
        let (record, checkpoint) = stored(saved)?;
        let (point, gtids) = Point::of(&checkpoint.position)?;
        let can_relocate = gtids.is_some() && self.catalog.server.has_gtids();
        if record.identity != self.catalog.server.identity() {
            return match gtids.is_some_and(|set| !set.is_empty()) && can_relocate {
                true => Ok(None),
                false => Err(lost_changes(
                    "`source.url` leads to another server than the one that this state was made with, and there are no \
                     GTIDs to go on by",
                )),
            };
        }
        let files = self.catalog.files().await?;
        let reset =
            || lost_changes(format!("the server's log was reset or restored, and no longer leads on from {point}"));
        if !files.iter().any(|end| end.file == point.file && point.offset <= end.offset) {
            return match files
                .first()
                .is_some_and(|oldest| oldest.is_beside(&point) && point.order() < oldest.at(0).order())
            {
                true if can_relocate => Ok(None),
                true => Err(lost_changes(format!(
                    "the binlog {} is purged, and with it the changes since {point}",
                    point.file
                ))),
                false => Err(reset()),
            };
        }
        let mut dump = self.stream(From::Point(&point), Until::Forever).await?;
        match first_stamp(&mut dump, &point).await? == record.stamp {
            true => self.check_file(&point, gtids.as_ref()).await.map(|()| Some(dump)),
            false => Err(reset()),
        }
    }

    /// While the server has the file that the stream is in, all that it has purged must be behind the stream.
    pub(super) async fn check_file(&self, point: &Point, gtids: Option<&GtidSet>) -> Result<()> {
        let Some(set) = gtids else { return Ok(()) };
        match check_gap(&self.catalog.purged().await?, set) {
            Err(_) if self.catalog.files().await?.iter().all(|end| end.file != point.file) => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) async fn stamp(&self, point: &Point) -> Result<u32> {
        first_stamp(&mut self.scan(From::Point(point)).await?, point).await
    }

    /// Reads the log from the first transaction that the checkpoint lacks, until it has passed every watermark.
    pub(super) async fn relocate(&self, saved: &Saved, watermarks: &[Watermark]) -> Result<Relocation> {
        let (mut record, checkpoint) = stored(saved)?;
        let (old, set) = Point::of(&checkpoint.position).map(|(point, set)| (point, set.unwrap_or_default()))?;
        let own = Watermark::at(0, checkpoint);
        let seek = |watermark: &Watermark| Sought::new(if watermark.place > own.place { watermark } else { &own });
        let mut sought = [&own].into_iter().chain(watermarks).map(seek).collect::<Result<Vec<_>>>()?;
        let server = &self.catalog.server;
        let situation = match record.identity == server.identity() {
            true => format!("the binlog {} is purged", old.file),
            false => "`source.url` leads to another server than the one that this state was made with".into(),
        };
        self.await_all(&sought).await.map_err(|error| error.within(&situation))?;
        check_gap(&self.catalog.purged().await?, &set).map_err(|error| error.within(&situation))?;

        let head = self.catalog.head().await?;
        let start =
            self.seek(&set, &mut sought, &head).await.map_err(|refusal| explain(refusal, &old).within(&situation))?;
        record.stamp = self.stamp(&start).await?;
        (record.identity, record.repeats_until) = (server.identity().into(), head.order());
        record.temporary.clear();
        tracing::warn!("{situation}; its GTIDs show that nothing is missing, so the stream goes on from {start}");

        let mut places = sought.into_iter().filter_map(|each| each.found);
        let place = places.next().unwrap_or_default();
        let mut edits = vec![record.edit()];
        for (&id, job) in &saved.jobs {
            let mut job = job.clone();
            job.log_changed(checkpoint.place.transaction);
            edits.push(Edit::Job(id, Some(job)));
            // A cut is a point of the old log. The stream has passed it, or else the table is read again.
            let uncut = saved
                .tables
                .get(&id)
                .cloned()
                .map(|table| crate::checkpoint::TableRecord { detail: serde_json::json!({}), ..table });
            edits.push(Edit::Table(id, uncut));
        }
        let (position, within) = (start.position(own.gtid), checkpoint.within.clone().filter(|_| place.count > 0));
        Ok(Relocation { checkpoint: Checkpoint { position, place, within }, places: places.collect(), edits })
    }

    /// Fails unless the server has every transaction that any sink was given.
    async fn await_all(&self, sought: &[Sought]) -> Result<()> {
        let deadline = Instant::now() + CATCH_UP;
        for Sought { passed, within, .. } in sought {
            let mut delivered = passed.clone();
            within.iter().for_each(|gtid| delivered.add(gtid));
            loop {
                let missing = delivered.without(&self.catalog.executed().await?);
                if missing.is_empty() {
                    break;
                }
                // A server that has none of them is no replica of the old one.
                if Instant::now() > deadline || missing == delivered && !self.catalog.server.dialect.mariadb {
                    return Err(lost_changes(format!(
                        "it lacks the transactions {missing}, which were delivered. If it is a replica that is behind, \
                         run again once it has them"
                    )));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(())
    }

    /// Returns where the first transaction begins that is not in the set.
    async fn seek(&self, set: &GtidSet, sought: &mut [Sought], head: &Point) -> Result<Point, Refusal> {
        let mut scan = self.scan(From::After { set, mariadb: self.catalog.server.dialect.mariadb }).await?;
        let (mut start, mut seen) = (None, set.clone());
        while sought.iter().any(|each| each.found.is_none())
            && let Some(step) = scan.next().await?
        {
            let Step::Transaction(group) = step else { continue };
            let Some(gtid) = &group.gtid else { continue };
            for each in sought.iter_mut().filter(|each| each.found.is_none() && !each.passed.contains(gtid)) {
                let is_next = each.within.as_ref() == Some(gtid);
                if !each.passed.without(&seen).is_empty() || each.count > 0 && !is_next {
                    tracing::warn!(
                        "this server logged some transactions in another order, so a few may be delivered again"
                    );
                }
                each.found =
                    Some(Place { transaction: group.start.order(), count: if is_next { each.count } else { 0 } });
            }
            seen.add(gtid);
            start.get_or_insert(group.start);
        }
        sought.iter_mut().for_each(|each| _ = each.found.get_or_insert(Place { transaction: head.order(), count: 0 }));
        Ok(start.unwrap_or_else(|| head.clone()))
    }
}

impl Sought {
    fn new(watermark: &Watermark) -> Result<Self> {
        let within = watermark.within.as_deref().filter(|_| watermark.place.count > 0).and_then(Gtid::parse);
        let passed = watermark.gtid.as_deref().unwrap_or_default().parse()?;
        Ok(Self { passed, within, count: watermark.place.count, found: None })
    }
}

async fn first_stamp(dump: &mut Dump, point: &Point) -> Result<u32> {
    match dump.next().await.map_err(|refusal| explain(refusal, point))? {
        Some(Step::File { stamp, .. }) => Ok(stamp),
        _ => Err(lost_changes(format!("the server's log does not lead on from {point}"))),
    }
}
