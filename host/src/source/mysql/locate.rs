//! Finds a user's position in the server's log, and refuses one that is not between two transactions of it.

use super::binlog::{From, Group, Point, Step};
use super::gtid::GtidSet;
use super::record::Record;
use super::{Access, resume};
use crate::change::{Position, Target};
use crate::checkpoint::Saved;
use crate::config::Start;
use crate::error::{Error, ErrorKind, Result};
use crate::source::stored_record;

const BY_GTID: &str = "For a position from another server, give its `gtid` alone";
const SECOND: i64 = 1_000_000;

/// A point between two transactions, with the GTIDs that count as executed there.
#[derive(Clone)]
pub struct Spot {
    pub point: Point,
    pub gtids: Option<GtidSet>,
    /// See [`Record::repeats_until`].
    pub repeats_until: u64,
}

impl Spot {
    pub fn new(point: Point, gtids: Option<GtidSet>) -> Self {
        Self { point, gtids, repeats_until: 0 }
    }

    pub fn position(&self) -> Position {
        self.point.position(self.gtids.as_ref().map(|set| set.to_string().into()))
    }
}

fn refusal(fault: impl std::fmt::Display) -> Error {
    Error::setup(format!("{fault}; {}", Target::MYSQL_FORM))
}

impl Access {
    /// `None` for a start from now.
    pub(super) async fn locate_start(&self, start: &Start, saved: &Saved) -> Result<Option<Spot>> {
        match start {
            Start::Earliest => self.file_start(&self.oldest().await?).await.map(Some),
            Start::At(target) => self.locate(target, saved).await.map(Some),
            _ => Ok(None),
        }
    }

    pub(super) async fn locate(&self, target: &Target, saved: &Saved) -> Result<Spot> {
        let (file, pos, given) = match target {
            Target::Lsn(_) => return Err(refusal("that is a PostgreSQL position")),
            Target::Order(order) => {
                let point = self.oldest().await?.with_order(*order);
                return self.by_offset(&point.file, point.offset).await;
            }
            Target::Time(time) => return self.by_time(*time).await,
            Target::Gtids(set) => return self.by_gtids(set.parse().map_err(refusal)?).await,
            Target::Offset { file, pos, gtid } => (file, *pos, gtid.as_deref().map(str::parse::<GtidSet>)),
        };
        let (given, found) = (given.transpose().map_err(refusal)?, self.by_offset(file, pos).await);
        let Some(given) = given.filter(|_| self.catalog.server.has_gtids()) else { return found };
        let purged = self.catalog.purged().await?;
        let agrees = |set: &GtidSet| given.without(set).is_empty() && set.without(&given).without(&purged).is_empty();
        let has_had_others = |record: Record| {
            record.has_had_others || ![self.catalog.server.identity(), ""].contains(&&*record.identity)
        };
        match found {
            Ok(Spot { point, gtids: None, .. }) => Ok(Spot::new(point, Some(given))),
            Ok(spot) if spot.gtids.as_ref().is_some_and(agrees) => Ok(spot),
            Err(error) if error.kind != ErrorKind::Setup => Err(error),
            // It may have been printed before a failover.
            _ if stored_record(saved)?.is_some_and(has_had_others) => self.by_gtids(given).await,
            Ok(_) => Err(refusal(format!("its `gtid` is not the set at {file}:{pos}")).followed_by(BY_GTID)),
            Err(error) => Err(error.followed_by(BY_GTID)),
        }
    }

    pub(super) async fn oldest(&self) -> Result<Point> {
        let oldest = self.catalog.files().await?.first().map(|end| end.at(Point::FIRST));
        oldest.ok_or_else(|| Error::setup("the server keeps no binlog; see `tailrace check`"))
    }

    async fn file_start(&self, file: &Point) -> Result<Spot> {
        let gtids = if self.catalog.server.has_gtids() { Some(self.catalog.before(file).await?) } else { None };
        Ok(Spot::new(file.at(Point::FIRST), gtids))
    }

    /// Reads on from a spot until it has come to `order`, or to a transaction that `is_sought`.
    async fn walk(&self, mut spot: Spot, order: u64, is_sought: impl Fn(&Group) -> bool) -> Result<Spot> {
        let mut scan = self.scan(From::Point(&spot.point)).await?;
        while spot.point.order() < order
            && let Some(step) = scan.next().await?
        {
            if let Step::Transaction(group) = step {
                if is_sought(&group) {
                    return Ok(Spot { point: group.start, ..spot });
                }
                spot.gtids.iter_mut().zip(&group.gtid).for_each(|(set, gtid)| set.add(gtid));
            }
            spot.point = scan.framer.point.clone();
        }
        Ok(spot)
    }

    async fn by_offset(&self, file: &str, pos: u64) -> Result<Spot> {
        let (files, oldest) = (self.catalog.files().await?, self.oldest().await?);
        let Some(end) = files.iter().find(|end| *end.file == *file) else {
            let is_older = |point: Point| point.is_beside(&oldest) && point.order() < oldest.order();
            let fault = if Point::new(file, 0).is_ok_and(is_older) { "is purged" } else { "is not the server's" };
            let newest = &files.last().unwrap_or(&oldest).file;
            return Err(refusal(format!("the binlog {file} {fault}: it has {} to {newest}", oldest.file)));
        };
        if pos > end.offset {
            return Err(refusal(format!("{file}:{pos} is past the end of that binlog, {}", end.offset)));
        }
        let (point, inside) = (end.at(pos), format!("{file}:{pos} lies inside an event or a transaction"));
        let order = point.order();
        let surrounds = move |group: &Group| group.start.order() < order && order < group.end.order();
        match self.walk(self.file_start(end).await?, order, surrounds).await {
            Ok(spot) if spot.point == point || point == *end && spot.point.file != end.file => {
                Ok(Spot { point, ..spot })
            }
            Ok(spot) if spot.point.order() < order => {
                let (start, next) = (spot.point.clone(), self.walk(spot, order, |_| false).await?.point);
                Err(refusal(format!(
                    "{inside}; that transaction starts at {start}, and the next position is at {next}, which leaves \
                     it out"
                )))
            }
            Ok(spot) => Err(refusal(format!("{inside}; the next position is at {}", spot.point))),
            // The file is damaged before it, which may be the reason for the move. Its GTIDs can't be counted then.
            Err(error) if error.kind == ErrorKind::Failure => {
                match self.walk(Spot::new(point.clone(), None), u64::MAX, |_| true).await {
                    Err(error) if error.kind == ErrorKind::Failure => Err(refusal(format!("{inside}, or is damaged"))),
                    outcome => outcome.map(|_| Spot::new(point, None)),
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn by_gtids(&self, set: GtidSet) -> Result<Spot> {
        if !self.catalog.server.has_gtids() {
            return Err(refusal("this server has no GTIDs, so give `file` and `pos`"));
        }
        let future = set.without(&self.catalog.executed().await?);
        let purged = self.catalog.before(&self.oldest().await?).await?.without(&set);
        if !future.is_empty() {
            return Err(refusal(format!("the server has not executed {future}")));
        }
        if !purged.is_empty() {
            return Err(refusal(format!("{purged} would come next, and is purged from the binlog")));
        }
        let head = self.catalog.head().await?;
        match resume::first_outside(self, &set, &head).await {
            Ok(point) => Ok(Spot { point, gtids: Some(set), repeats_until: head.order() }),
            Err(error) if error.kind == ErrorKind::Failure => {
                Err(refusal(format!("the log has no such point: {error}")))
            }
            Err(error) => Err(error),
        }
    }

    async fn by_time(&self, time: i64) -> Result<Spot> {
        let now = self.catalog.value("SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)").await?;
        if now.parse().is_ok_and(|now: i64| now < time) {
            return Err(Error::setup(format!("{} is in the future, by the server's clock", Target::Time(time))));
        }
        // All of a file was committed by the second in which the next one was begun.
        let (files, whole_seconds) = (self.catalog.files().await?, time - time.rem_euclid(SECOND));
        let began =
            async |at: usize| Ok::<_, Error>(i64::from(self.stamp(&files[at].at(Point::FIRST)).await?) * SECOND);
        let (mut first, mut last) = (0, files.len().saturating_sub(1));
        while first < last {
            let middle = (first + last).div_ceil(2);
            (first, last) = if began(middle).await? < whole_seconds { (middle, last) } else { (first, middle - 1) };
        }
        let oldest = self.oldest().await?;
        if first == 0 && !oldest.is_in_first_file() && time < began(0).await? {
            let (time, began) = (Target::Time(time), Target::Time(began(0).await?));
            return Err(Error::setup(format!("the log from {time} is purged: the oldest binlog was begun at {began}")));
        }
        // Where times are in whole seconds, that whole second is delivered.
        let is_later = |group: &Group| group.time.is_some_and(|own| own >= time || own == whole_seconds);
        self.walk(self.file_start(files.get(first).unwrap_or(&oldest)).await?, u64::MAX, is_later).await
    }
}
