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
use crate::source::{Relocation, WAYS_OUT, jobs_in_another_log, stored_record};

/// How long a replica that has taken over may need to apply what was delivered from its source.
const CATCH_UP: Duration = Duration::from_secs(10);

pub fn lost_changes(what: impl std::fmt::Display) -> Error {
    Error::failure(format!("{}. {WAYS_OUT}", what.to_string().trim_end_matches('.')))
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

fn reset(point: &Point) -> Error {
    lost_changes(format!("the server's log was reset or restored, and no longer leads on from {point}"))
}

pub fn stored(saved: &Saved) -> Result<(Record, &Checkpoint)> {
    let both = stored_record::<Record>(saved)?.zip(saved.checkpoint.as_ref());
    both.ok_or_else(|| Error::failure("the state file has no record of its source"))
}

/// A sink's watermark, or the checkpoint, on its way to its place in another log.
struct Sought {
    passed: GtidSet,
    /// The transaction that it lies within, and that one's rows of other tables.
    within: Option<(Gtid, u64)>,
    count: u64,
    found: Option<Place>,
    /// Some of what it has passed will be delivered again.
    repeats: bool,
}

impl Access {
    /// The stream from the checkpoint. `None` if only its GTIDs can lead on.
    pub(super) async fn attach(&self, saved: &Saved, until: Until) -> Result<Option<Dump>> {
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

        if !files.iter().any(|end| end.file == point.file && point.offset <= end.offset) {
            let is_later = |oldest: &&Point| oldest.is_beside(&point) && point.order() < oldest.at(0).order();
            let Some(oldest) = files.first().filter(is_later) else { return Err(reset(&point)) };
            return match gtids.filter(|_| can_relocate) {
                // A log that was reset can begin with any number, but not after our transactions.
                Some(set) if !set.without(&self.catalog.before(oldest).await?).is_empty() => Err(reset(&point)),
                Some(_) => Ok(None),
                None => Err(lost_changes(format!(
                    "the binlog {} is purged, and with it the changes since {point}",
                    point.file
                ))),
            };
        }
        let mut dump = self.stream(From::Point(&point), until).await?;
        match first_stamp(&mut dump, &point).await? == record.stamp {
            true => self.check_file(&point, gtids.as_ref()).await.map(|()| Some(dump)),
            false => Err(reset(&point)),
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

    /// For a file that the stream has left before its proper end, as after a crash: it must still be the one that we
    /// read.
    pub(super) async fn check_unreset(&self, point: &Point, stamp: u32) -> Result<()> {
        match self.catalog.files().await?.iter().find(|end| end.file == point.file) {
            Some(end) if end.offset < point.offset || self.stamp(&point.at(Point::FIRST)).await? != stamp => {
                Err(reset(point))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn stamp(&self, point: &Point) -> Result<u32> {
        first_stamp(&mut self.scan(From::Point(point)).await?, point).await
    }

    /// Reads the log from the first transaction that the checkpoint lacks, until it has passed every watermark. Also
    /// returns what the user is to be told.
    pub(super) async fn relocate(&self, saved: &Saved, watermarks: &[Watermark]) -> Result<(Relocation, Vec<String>)> {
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
        record.has_had_others |= record.identity != server.identity();
        (record.identity, record.repeats_until) = (server.identity().into(), head.order());
        record.temporary.clear();
        record.history_from = start.clone();
        let mut warnings =
            vec![format!("{situation}; its GTIDs show that nothing is missing, so the stream goes on from {start}")];
        if sought.iter().any(|each| each.repeats) {
            warnings.push(
"this server has logged the last transactions in another order, or filtered them, so some of their changes will be \
 delivered again"
.into());
        }

        let mut places = sought.into_iter().filter_map(|each| each.found);
        let place = places.next().unwrap_or_default();
        let mut edits = vec![record.edit(), Edit::Forget(Place::default()..Place::LAST)];
        edits.extend(jobs_in_another_log(saved, checkpoint.place.transaction));
        let (position, within) = (start.position(own.gtid), checkpoint.within.clone().filter(|_| place.count > 0));
        Ok((
            Relocation { checkpoint: Checkpoint { position, place, within }, places: places.collect(), edits },
            warnings,
        ))
    }

    /// Fails unless the server has every transaction that any sink was given.
    async fn await_all(&self, sought: &[Sought]) -> Result<()> {
        let deadline = Instant::now() + CATCH_UP;
        for delivered in sought.iter().map(Sought::delivered) {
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
        let mut scan =
            self.stream(From::After { set, mariadb: self.catalog.server.dialect.mariadb }, Until::End).await?;
        // The server's jumps would hide where its offsets wrap around, so such a log is read from a file's start.
        if self.catalog.files().await?.iter().any(|end| end.offset > u32::MAX.into()) && scan.next().await?.is_some() {
            scan = self.stream(From::Point(&scan.framer.point.at(Point::FIRST)), Until::End).await?;
        }
        let (mut start, mut seen) = (None, set.clone());
        while sought.iter().any(|each| each.found.is_none())
            && let Some(step) = scan.next().await?
        {
            let Step::Transaction(group) = step else { continue };
            let Some(gtid) = group.gtid.as_ref().filter(|gtid| !set.contains(gtid)) else { continue };
            for each in sought.iter_mut().filter(|each| each.found.is_none()) {
                if each.delivered().diverges(&seen, gtid) {
                    return Err(
                        lost_changes(format!("it has {gtid} in place of transactions that were delivered")).into()
                    );
                }
                if !each.passed.contains(gtid) {
                    let goes_on = each.within == Some((gtid.clone(), group.skipped));
                    each.repeats = !each.passed.without(&seen).is_empty() || each.count > 0 && !goes_on;
                    each.found =
                        Some(Place { transaction: group.start.order(), count: if goes_on { each.count } else { 0 } });
                }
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
        let within = watermark.within.as_ref().filter(|_| watermark.place.count > 0);
        let within = within.and_then(|within| Some((Gtid::parse(&within.id)?, within.uncaptured_rows)));
        let passed = watermark.gtid.as_deref().unwrap_or_default().parse()?;
        Ok(Self { passed, within, count: watermark.place.count, found: None, repeats: false })
    }

    fn delivered(&self) -> GtidSet {
        let mut all = self.passed.clone();
        self.within.iter().for_each(|(gtid, _)| all.add(gtid));
        all
    }
}

/// Where the first transaction begins that is not in the set, or else `head`.
pub(super) async fn first_outside(access: &Access, set: &GtidSet, head: &Point) -> Result<Point> {
    let sought = Sought { passed: set.clone(), within: None, count: 0, found: None, repeats: false };
    Ok(access.seek(set, &mut [sought], head).await?)
}

async fn first_stamp(dump: &mut Dump, point: &Point) -> Result<u32> {
    match dump.next().await.map_err(|refusal| explain(refusal, point))? {
        Some(Step::File { stamp, .. }) => Ok(stamp),
        _ => Err(lost_changes(format!("the server's log does not lead on from {point}"))),
    }
}
