//! Looks at the statements in the log ahead of the stream, without keeping any row.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::binlog::{From, Item, Point, Step};
use super::ddl::Statement;
use super::gtid::Gtid;
use super::schema::{Effect, Name, Schema, fold};
use super::stream::{Read, read_statement};
use super::{Access, resume};
use crate::change::Shape;
use crate::checkpoint::Saved;
use crate::error::Result;

/// What statements name between two points. What the catalog said of any other table holds at both.
#[derive(Default)]
pub struct Named {
    pub end: Point,
    pub tables: BTreeSet<Name>,
    pub databases: BTreeSet<String>,
}

impl Access {
    /// `pass` is given each transaction's GTID.
    pub(super) async fn named_ahead(&self, from: &Point, pass: impl FnMut(&Gtid)) -> Result<Named> {
        self.named_between(from, &self.catalog.head().await?, pass).await
    }

    pub(super) async fn named_between(&self, from: &Point, to: &Point, pass: impl FnMut(&Gtid)) -> Result<Named> {
        let (mut named, folds_case) = (Named::default(), self.catalog.server.folds_case());
        let take = |read: Read| {
            // An empty schema lets no `IF NOT EXISTS` hide a name.
            let effects = Schema::new(folds_case).follow(&read.statement, read.dialect, "");
            named.tables.extend(effects.iter().flat_map(|effect| effect.names()).cloned());
            if let Statement::CreateDatabase { name, .. }
            | Statement::SetDatabaseCharset { name, .. }
            | Statement::DropDatabase(name) = read.statement
            {
                named.databases.insert(if folds_case { fold(&name) } else { name });
            }
        };
        let end = self.statements(from, to, pass, take).await?;
        Ok(Named { end, ..named })
    }

    /// What the captured tables will have become at the log's head: their shapes by their names there.
    pub(super) async fn descendants(&self, saved: &Saved) -> Result<BTreeMap<Name, Arc<Shape>>> {
        let mut schema = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        let mut ids: BTreeMap<Name, _> = saved.tables.iter().map(|(&id, table)| (Name::of(&table.shape), id)).collect();
        let take = |read: Read| {
            for effect in schema.follow(&read.statement, read.dialect, "utf8mb4") {
                match effect {
                    // A table that steps aside for its copy keeps its name.
                    Effect::Moved(moves) => {
                        let moves = moves.into_iter().filter(|each| !each.to.is_work_of(&each.from));
                        let moved: Vec<_> = moves.filter_map(|each| Some((each.to, ids.remove(&each.from)?))).collect();
                        ids.extend(moved);
                    }
                    Effect::Dropped(name, _) if !schema.awaits_copy(&name) => drop(ids.remove(&name)),
                    _ => {}
                }
            }
        };
        let from = Point::of(&resume::stored(saved)?.1.position)?.0;
        self.statements(&from, &self.catalog.head().await?, |_| {}, take).await?;
        let shape = |(name, id): (Name, _)| {
            schema.definition(&name).map(|table| table.shape(id, &name)).map(|shape| (name, shape))
        };
        Ok(ids.into_iter().filter_map(shape).collect())
    }

    /// Returns the point that it came to, which is `to` or the next one between transactions.
    async fn statements(
        &self,
        from: &Point,
        to: &Point,
        mut pass: impl FnMut(&Gtid),
        mut take: impl FnMut(Read),
    ) -> Result<Point> {
        if from == to {
            return Ok(to.clone());
        }
        let mut scan = self.scan(From::Point(from)).await?;
        while scan.framer.point.order() < to.order()
            && let Some(step) = scan.next().await?
        {
            let Step::Transaction(group) = step else { continue };
            group.gtid.iter().for_each(&mut pass);
            let mut contents = group.contents()?;
            while let Some(item) = contents.next()? {
                if let Item::Statement(logged) = item {
                    read_statement(&self.catalog, &logged).await?.into_iter().for_each(&mut take);
                }
            }
        }
        Ok(scan.framer.point)
    }
}
