//! Queries about the server, its log and its tables. They tell of now, which may be days after the stream's place.

mod log;
mod tables;

use std::collections::HashMap;
use std::time::Duration;

pub use log::Head;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};
pub use tables::{Found, Program, ProgramKind};
use tokio::sync::Mutex;

use super::binlog;
use super::charset::{self, Charset, Collations};
use super::connection::{Connector, Refusal, Row, Wire, silent};
use super::ddl::Dialect;
use super::schema::Definition;
use super::value::Codec;
use crate::error::Result;

const PATIENCE: Duration = Duration::from_secs(60);
const VARIABLES: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_id', 'server_uuid', \
    'lower_case_table_names', 'gtid_mode', 'log_bin', 'binlog_format', 'binlog_row_image', 'expire_logs_days', \
    'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'log_slave_updates', 'log_replica_updates', \
    'old_mode', 'max_prepared_stmt_count')";

/// Either kind of connection.
pub trait Queries: Send {
    fn query(&mut self, sql: &str) -> impl Future<Output = Result<Vec<Row>, Refusal>> + Send;

    /// The last field of the first row, or nothing.
    fn value(&mut self, sql: &str) -> impl Future<Output = Result<String, Refusal>> + Send {
        async { Ok(self.query(sql).await?.into_iter().next().and_then(|mut row| row.pop()).unwrap_or_default()) }
    }
}

impl Queries for Wire {
    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, Refusal> {
        Wire::query(self, sql).await
    }
}

impl Queries for &Catalog {
    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, Refusal> {
        Catalog::query(self, sql).await
    }
}

/// What does not change while the server runs, and the settings that it had when we connected.
#[derive(Default)]
pub struct Server {
    pub dialect: Dialect,
    variables: HashMap<String, String>,
}

impl Server {
    /// Empty if the server has no such variable.
    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn product(&self) -> &'static str {
        if self.dialect.mariadb { "MariaDB" } else { "MySQL" }
    }

    /// The variable that tells it from other servers.
    pub fn identifier(&self) -> &'static str {
        if self.dialect.mariadb { "server_id" } else { "server_uuid" }
    }

    pub fn identity(&self) -> &str {
        self.variable(self.identifier())
    }

    pub fn folds_case(&self) -> bool {
        self.variable("lower_case_table_names") != "0"
    }

    pub fn has_gtids(&self) -> bool {
        self.dialect.mariadb || self.variable("gtid_mode") == "ON"
    }
}

pub struct Catalog {
    client: Mutex<Conn>,
    pub server: Server,
    pub collations: Collations,
    charsets: Mutex<HashMap<String, Charset>>,
}

impl Catalog {
    pub async fn connect(connector: &Connector) -> Result<Self> {
        let client = Mutex::new(connector.client().await?);
        let mut catalog =
            Self { client, server: Server::default(), collations: Collations::default(), charsets: Mutex::default() };
        catalog.server.variables = catalog.pairs(VARIABLES).await?.into_iter().collect();
        let mut dialect = binlog::dialect(catalog.server.variable("version"));
        dialect.wide_utf8 = dialect.mariadb
            && dialect.version >= 100601
            && !catalog.server.variable("old_mode").contains("UTF8_IS_UTF8MB3");
        catalog.server.dialect = dialect;

        let table = if dialect.mariadb && dialect.version >= 101000 {
            "COLLATION_CHARACTER_SET_APPLICABILITY"
        } else {
            "COLLATIONS"
        };
        let collations =
            catalog.pairs(&format!("SELECT ID, CHARACTER_SET_NAME FROM information_schema.{table}")).await?;
        catalog.collations.0 =
            collations.iter().filter_map(|(id, name)| id.parse().ok().zip(charset::named(name))).collect();
        Ok(catalog)
    }

    pub async fn query(&self, sql: &str) -> Result<Vec<Row>, Refusal> {
        let answer = async { self.client.lock().await.query::<mysql_async::Row, _>(sql).await };
        let text = |value| {
            if let Value::Bytes(bytes) = value { String::from_utf8_lossy(&bytes).into() } else { String::new() }
        };
        let rows = tokio::time::timeout(PATIENCE, answer).await.map_err(|_| silent())??;
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    }

    pub async fn value(mut self: &Self, sql: &str) -> Result<String, Refusal> {
        Queries::value(&mut self, sql).await
    }

    /// The first two fields of each row.
    pub async fn pairs(&self, sql: &str) -> Result<Vec<(String, String)>, Refusal> {
        let pair = |row: Row| {
            let mut fields = row.into_iter();
            fields.next().zip(fields.next())
        };
        Ok(self.query(sql).await?.into_iter().filter_map(pair).collect())
    }

    pub async fn charset(&self, name: &str) -> Result<Charset> {
        if let Some(charset) = Charset::computed(name) {
            return Ok(charset);
        }
        let mut known = self.charsets.lock().await;
        if !known.contains_key(name) {
            known.insert(name.into(), Charset::listed(name, &self.query(&Charset::listing_query(name)).await?));
        }
        Ok(known[name].clone())
    }

    /// One for each column, for values that a server of this version wrote.
    pub async fn codecs(&self, definition: &Definition, version: u32) -> Result<Vec<Codec>> {
        let mut codecs = Vec::new();
        for column in &definition.columns {
            let charset =
                if column.form.has_charset() { self.charset(&column.form.charset).await? } else { Charset::UTF8 };
            codecs.push(Codec::new(column, charset, version));
        }
        Ok(codecs)
    }

    /// Whether one of the account's connections is running a query, and is not just waiting to send.
    pub async fn is_at_work(&self, thread: u64) -> bool {
        let query = format!(
            "SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = {thread} AND COMMAND <> 'Sleep' AND \
             COALESCE(STATE, '') NOT IN ('Sending to client', 'Writing to net')"
        );
        self.query(&query).await.is_ok_and(|rows| !rows.is_empty())
    }

    pub async fn hang_up(self) {
        self.client.into_inner().disconnect().await.ok();
    }
}
