//! XA transactions, which are logged when they are prepared and delivered when they commit.
//!
//! The state holds nothing of them. One that was prepared before this session began is looked for in the log, back from
//! where the session began, so that a restart and a failover need no other care.

use std::collections::{HashMap, HashSet};

use crate::change::Position;
use crate::error::{Error, Result};
use crate::source::mysql::binlog::{Ending, From, Group, Point, Step, Until};
use crate::source::mysql::schema::Effect;
use crate::source::mysql::{Access, resume};

pub struct Prepared {
    held: HashMap<String, Group>,
    /// Those whose table was renamed or altered since, which only MySQL 5.7 allows.
    outdated: HashSet<String>,
    /// The log has been searched back to here.
    searched_to: Point,
    /// Where those begin that were prepared in that part, and had not ended by the end of their file.
    earlier: HashMap<String, Point>,
}

impl Prepared {
    pub fn new(start: Point) -> Self {
        Self { held: HashMap::new(), outdated: HashSet::new(), searched_to: start, earlier: HashMap::new() }
    }

    pub fn hold(&mut self, name: String, group: Group) {
        self.held.insert(name, group);
    }

    pub fn forget(&mut self, name: &str) {
        self.held.remove(name);
        self.outdated.remove(name);
    }

    pub fn note(&mut self, effect: &Effect) {
        let is_touched = |group: &Group| {
            matches!(effect, Effect::Moved(_)) && group.maps.iter().any(|map| effect.names().contains(&&map.name))
        };
        self.outdated.extend(self.held.iter().filter(|(_, group)| is_touched(group)).map(|(name, _)| name.clone()));
    }

    /// `after` is the position after its commit.
    pub(super) async fn take(&mut self, name: &str, access: &Access, after: &Position) -> Result<Group> {
        let lost = |why: &str| {
            Error::failure(format!(
                "the XA transaction {name} commits before {after}, but {why}. Nothing was skipped. To read every table \
                 again, run `tailrace offsets reset --to initial`; to go on without that transaction, `tailrace \
                 offsets skip-to '{after}'`"
            ))
        };
        let changed = || lost("one of its tables was renamed or altered after it was prepared");
        if let Some(group) = self.held.remove(name) {
            return if self.outdated.remove(name) { Err(changed()) } else { Ok(group) };
        }
        while !self.earlier.contains_key(name) && self.search_further(access).await? {}
        if let Some(point) = self.earlier.remove(name) {
            let mut dump = access.stream(From::Point(&point), Until::End).await?;
            while let Some(step) = dump.next().await.map_err(|refusal| resume::explain(refusal, &point))? {
                let Step::Transaction(group) = step else { continue };
                if !group.dialect.mariadb && group.dialect.version < 80000 {
                    let ahead = access.named_between(&group.end, &Point::of(after)?.0, |_| {}).await?;
                    let matters = ahead.tables.iter().any(|name| access.interest.wants(name));
                    if matters && group.maps.iter().any(|map| ahead.tables.contains(&map.name)) {
                        return Err(changed());
                    }
                }
                return Ok(*group);
            }
        }
        Err(lost("its rows are not in the log: the binlog in which it was prepared is purged, or it was not logged"))
    }

    /// Reads one more file. Returns false if there is none.
    async fn search_further(&mut self, access: &Access) -> Result<bool> {
        let mut starts = access.catalog.files().await?.into_iter().map(|end| end.at(Point::FIRST));
        let Some(start) = starts.rfind(|start| start.order() < self.searched_to.order()) else { return Ok(false) };
        let (mut scan, mut open) = (access.scan(From::Point(&start)).await?, HashMap::new());
        while scan.framer.point.order() < self.searched_to.order()
            && let Some(step) = scan.next().await.map_err(|refusal| resume::explain(refusal, &start))?
        {
            let Step::Transaction(group) = step else { continue };
            match group.ending {
                Ending::Prepare(name) => open.insert(name, group.start),
                Ending::CommitPrepared(name) | Ending::RollBackPrepared(name) => open.remove(&name),
                Ending::Commit => None,
            };
        }
        open.extend(self.earlier.drain());
        (self.earlier, self.searched_to) = (open, start);
        Ok(true)
    }
}
