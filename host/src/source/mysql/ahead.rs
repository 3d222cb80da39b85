//! Looks at the statements in the log ahead of the stream, without keeping any row.

use std::collections::BTreeSet;

use super::Access;
use super::binlog::{From, Group, Item, Point, Step};
use super::ddl::Statement;
use super::gtid::Gtid;
use super::schema::{Name, Schema, Setting};
use super::stream::{Read, read_statement};
use crate::error::Result;

/// What statements name between two points. What the catalog said of any other table holds at both.
#[derive(Default)]
pub struct Named {
    pub end: Point,
    pub tables: BTreeSet<Name>,
    pub databases: BTreeSet<String>,
}

pub enum Passed<'a> {
    /// Its statements follow.
    Transaction(&'a Group),
    Statement(Read, Setting<'a>),
}

impl Access {
    /// `pass` is given each transaction's GTID.
    pub(super) async fn named_ahead(&self, from: &Point, pass: impl FnMut(&Gtid)) -> Result<Named> {
        self.named_between(from, &self.catalog.head().await?, pass).await
    }

    pub(super) async fn named_between(&self, from: &Point, to: &Point, mut pass: impl FnMut(&Gtid)) -> Result<Named> {
        let (mut named, folds_case) = (Named::default(), self.catalog.server.folds_case());
        let take = |passed: Passed| {
            let (statement, setting) = match passed {
                Passed::Transaction(group) => return group.gtid.iter().for_each(&mut pass),
                Passed::Statement(read, setting) => (read.statement, setting),
            };
            // An empty schema lets no `IF NOT EXISTS` hide a name.
            let effects = Schema::new(folds_case).follow(&statement, setting);
            named.tables.extend(effects.iter().flat_map(|effect| effect.names()).cloned());
            if let Statement::CreateDatabase { name, .. }
            | Statement::SetDatabaseCharset { name, .. }
            | Statement::DropDatabase(name) = statement
            {
                named.databases.insert(Schema::new(folds_case).fold_database(&name));
            }
        };
        let end = self.pass(from, to, take).await?;
        Ok(Named { end, ..named })
    }

    /// Returns the point that it came to, which is `to` or the next one between transactions.
    pub(super) async fn pass(&self, from: &Point, to: &Point, mut take: impl FnMut(Passed)) -> Result<Point> {
        if from.order() >= to.order() {
            return Ok(from.clone());
        }
        let mut scan = self.scan(From::Point(from)).await?;
        while scan.framer.point.order() < to.order()
            && let Some(step) = scan.next().await?
        {
            let Step::Transaction(group) = step else { continue };
            take(Passed::Transaction(&group));
            let (start, mut contents) = (group.start.clone(), group.contents()?);
            while let Some(item) = contents.next()? {
                if let Item::Statement(logged) = item
                    && let Some(read) = read_statement(&self.catalog, &logged).await?
                {
                    let setting = read.setting(&self.catalog, &start);
                    take(Passed::Statement(read, setting));
                }
            }
        }
        Ok(scan.framer.point)
    }
}
