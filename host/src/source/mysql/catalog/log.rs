//! Where the server's log begins and ends, and which of its transactions queries can see.

use super::{Catalog, Queries, Server};
use crate::error::{Error, Result};
use crate::source::mysql::binlog::Point;
use crate::source::mysql::connection::Refusal;
use crate::source::mysql::gtid::GtidSet;
use crate::source::mysql::sql;

pub struct Head {
    /// The end of the log, which is between two transactions.
    pub point: Point,
    /// `binlog-do-db` and `binlog-ignore-db`.
    pub only: Vec<String>,
    pub ignored: Vec<String>,
}

fn point(file: &str, offset: &str) -> Result<Point> {
    Point::new(file, offset.parse().map_err(|_| Error::failure(format!("`{offset}` is no offset in {file}")))?)
}

impl Server {
    pub async fn head(&self, connection: &mut impl Queries) -> Result<Head, Refusal> {
        let is_renamed = !self.dialect.mariadb && self.dialect.version >= 80200;
        let status = connection.query(if is_renamed { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" }).await?;
        let Some([file, offset, only, ignored, ..]) = status.first().map(Vec::as_slice) else {
            return Err(Error::setup("the server keeps no binlog; see `tailrace check`").into());
        };
        let list = |names: &str| names.split(',').filter(|name| !name.is_empty()).map(String::from).collect();
        Ok(Head { point: point(file, offset)?, only: list(only), ignored: list(ignored) })
    }

    /// MariaDB's point of the log that the connection's view is of, or without a view that a new one would be of.
    pub async fn view_point(&self, connection: &mut impl Queries) -> Result<Point, Refusal> {
        let status = connection.query("SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'").await?;
        let field = |name: &str| status.iter().find(|row| row[0].ends_with(name)).map_or("", |row| &row[row.len() - 1]);
        Ok(point(field("file"), field("position"))?)
    }

    /// How many XA commits MariaDB has begun, if none is prepared. Its views do not tell when those become visible.
    pub async fn settled_xa_commits(&self, connection: &mut impl Queries) -> Result<Option<String>, Refusal> {
        let count = self.xa_commits(connection).await?;
        Ok(connection.query("XA RECOVER").await?.is_empty().then_some(count))
    }

    pub async fn xa_commits(&self, connection: &mut impl Queries) -> Result<String, Refusal> {
        connection.value("SHOW GLOBAL STATUS LIKE 'Com_xa_commit'").await
    }

    /// Whether MySQL has, at this moment, no transaction that is logged and not yet visible.
    pub async fn is_quiet(&self, connection: &mut impl Queries) -> Result<bool, Refusal> {
        let anonymous = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'";
        Ok((self.variable("gtid_mode") == "OFF" || connection.value("SELECT @@GLOBAL.gtid_owned").await?.is_empty())
            && (self.has_gtids() || connection.value(anonymous).await? == "0"))
    }
}

impl Catalog {
    pub async fn head(mut self: &Self) -> Result<Point, Refusal> {
        Ok(self.server.head(&mut self).await?.point)
    }

    /// The end of each binlog, the oldest first.
    pub async fn files(&self) -> Result<Vec<Point>> {
        self.pairs("SHOW BINARY LOGS").await?.iter().map(|(file, size)| point(file, size)).collect()
    }

    pub async fn executed(&self) -> Result<GtidSet> {
        let variable = if self.server.dialect.mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        self.value(&format!("SELECT @@GLOBAL.{variable}")).await?.parse()
    }

    /// The transactions from before this binlog.
    pub async fn before(&self, file: &Point) -> Result<GtidSet> {
        if self.server.dialect.mariadb {
            return self.value(&format!("SELECT BINLOG_GTID_POS({}, 4)", sql::text(&file.file))).await?.parse();
        }
        // This statement takes only a plain string.
        let name = file.file.replace('\\', "\\\\").replace('\'', "''");
        let events = self.query(&format!("SHOW BINLOG EVENTS IN '{name}' LIMIT 2")).await?;
        let previous = events.iter().filter(|event| event.iter().any(|field| field == "Previous_gtids"));
        let previous = previous.filter_map(|event| event.last()).fold(String::new(), |all, set| all + set);
        format!("{previous},{}", self.purged().await?).parse()
    }

    /// Fails for a replica that keeps what it replicates out of its own log.
    pub async fn check_relaying(&self) -> Result<()> {
        let (server, dialect) = (&self.server, self.server.dialect);
        if [server.variable("log_replica_updates"), server.variable("log_slave_updates")].contains(&"ON") {
            return Ok(());
        }
        let replicates = match (dialect.mariadb, dialect.version) {
            (true, _) => self.value("SHOW GLOBAL STATUS LIKE 'Slaves_running'").await? != "0",
            (false, version) => {
                let channels =
                    self.query(if version >= 80022 { "SHOW REPLICA STATUS" } else { "SHOW SLAVE STATUS" }).await?;
                // The twelfth field tells whether it applies changes.
                channels.iter().any(|channel| channel.get(11).is_some_and(|running| running == "Yes"))
            }
        };
        match replicates {
            true => Err(Error::setup(
                "this server is a replica, and does not log what it replicates; put `log_slave_updates = ON` in its \
                 option file, and restart it",
            )),
            false => Ok(()),
        }
    }

    /// The transactions that MySQL has executed and does not have in its log. MariaDB does not tell.
    pub async fn purged(&self) -> Result<GtidSet> {
        match self.server.dialect.mariadb {
            true => Ok(GtidSet::default()),
            false => self.value("SELECT @@GLOBAL.gtid_purged").await?.parse(),
        }
    }
}
