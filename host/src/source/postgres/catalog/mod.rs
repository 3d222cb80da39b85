//! What the server says of its tables now, which may be later than the stream.

mod entry;
mod head;
mod publication;
mod retention;
mod slot;
mod types;

pub use entry::{Entry, Identity, Leaf, signature};
pub use head::{HEAD, REPLAYED, View};
pub use publication::Publication;
use serde::Deserialize;
use serde::de::DeserializeOwned;
pub use slot::Slot;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use self::head::Settled;
use super::charset::Charset;
use super::connection::{Connector, Refusal};
use crate::config::Selection;
use crate::error::{Error, Result};

pub type Oid = u32;

const LISTED: &str = "c.oid::int8, n.nspname AS schema, c.relname AS name, c.relispartition AS is_partition,
    EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e') AS \
    in_extension";
/// Oids below 16384 are the system's.
const USER_TABLES: &str = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname <> 'information_schema'";

pub struct Catalog {
    client: Client,
    /// As in `server_version_num`.
    pub version: u32,
    pub charset: Charset,
    pub publication_name: String,
    /// tailrace keeps the publication's tables in step with the config.
    pub manages_publication: bool,
    pub selection: Selection,
    settled: tokio::sync::Mutex<Option<Settled>>,
}

/// A table's name, and whether it can count as one of its own.
#[derive(Deserialize)]
pub struct Listed {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub is_partition: bool,
    in_extension: bool,
}

impl Listed {
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

impl Catalog {
    pub async fn connect(
        connector: &Connector,
        publication: &str,
        managed: bool,
        selection: &Selection,
    ) -> Result<Self> {
        let client = connector.client().await?;
        // Changing the publication must never queue for long behind the application's own DDL.
        client.batch_execute("SET lock_timeout = '2s'").await?;
        let version = client.query_typed_one("SELECT current_setting('server_version_num')::oid", &[]).await?;
        Ok(Self {
            version: version.try_get(0)?,
            charset: charset(&client).await?,
            client,
            publication_name: publication.into(),
            manages_publication: managed,
            selection: selection.clone(),
            settled: tokio::sync::Mutex::default(),
        })
    }

    /// Runs a query, and reads each row as a struct with the columns' names.
    pub async fn rows<T: DeserializeOwned>(&self, query: &str) -> Result<Vec<T>> {
        let rows = self.client.query_typed(&format!("SELECT to_json(found)::text FROM ({query}) found"), &[]).await?;
        let parse = |row: &tokio_postgres::Row| {
            serde_json::from_str(row.try_get(0)?)
                .map_err(|cause| Error::failure(format!("PostgreSQL's catalog is not as expected: {cause}")))
        };
        rows.iter().map(parse).collect()
    }

    pub async fn row<T: DeserializeOwned>(&self, query: &str) -> Result<T> {
        self.rows(query).await?.pop().ok_or_else(|| Error::failure("PostgreSQL gave no row for a catalog query"))
    }

    pub async fn value<T: DeserializeOwned>(&self, expression: &str) -> Result<T> {
        #[derive(Deserialize)]
        struct One<T> {
            value: T,
        }
        Ok(self.row::<One<T>>(&format!("SELECT ({expression}) AS value")).await?.value)
    }

    async fn execute(&self, statements: &str) -> Result<(), Refusal> {
        Ok(self.client.batch_execute(statements).await?)
    }

    /// Every user table and partition.
    pub async fn list(&self) -> Result<Vec<Listed>> {
        self.rows(&format!("SELECT {LISTED} FROM {USER_TABLES} ORDER BY n.nspname, c.relname")).await
    }

    /// A wildcard passes over an extension's tables, which are not the user's.
    pub fn selects(&self, table: &Listed) -> bool {
        let name = table.full_name();
        !table.is_partition && self.selection.matches(&name) && (!table.in_extension || self.selection.names(&name))
    }

    /// The tables that the config selects, whether or not they can be captured.
    pub async fn selected(&self) -> Result<Vec<Entry>> {
        let oids: Vec<Oid> =
            self.list().await?.iter().filter(|table| self.selects(table)).map(|table| table.oid).collect();
        let mut entries = self.entries(&oids).await?;
        entries.retain(|entry| self.selects(&entry.listed));
        Ok(entries)
    }

    /// Changes whenever a table comes, goes, is renamed, or gains a column, or gains or loses a key or a grant.
    pub async fn fingerprint(&self) -> Result<String> {
        let digest = |id: &str, from: &str| format!("(SELECT sum(hashtext({id} || ':' || xmin::text)) FROM {from})");
        let parts = [
            digest("oid", "pg_class WHERE relkind IN ('r', 'p') AND relpersistence <> 't'"),
            digest("indexrelid", "pg_index WHERE indisprimary OR indisreplident"),
            digest("oid", "pg_namespace"),
            digest("oid", "pg_publication"),
            digest("oid", "pg_publication_rel"),
        ];
        self.value(&format!("concat_ws(' ', {})", parts.join(", "))).await
    }
}

async fn charset(client: &Client) -> Result<Charset> {
    let query = "SELECT encoding <> 0 AND pg_encoding_max_length(encoding) = 1 FROM pg_database WHERE datname = \
        current_database()";
    if !client.query_typed_one(query, &[]).await?.try_get::<_, bool>(0)? {
        return Ok(Charset::default());
    }
    let mut upper_half = Vec::new();
    for byte in 128..=255 {
        upper_half.push(match client.query_typed_one(&format!("SELECT chr({byte})"), &[]).await {
            Err(error) if error.code() == Some(&SqlState::UNTRANSLATABLE_CHARACTER) => None,
            row => row?.try_get::<_, &str>(0)?.chars().next(),
        });
    }
    Ok(Charset::single_byte(upper_half))
}

fn oid_array(oids: &[Oid]) -> String {
    format!("'{{{}}}'::oid[]", oids.iter().map(Oid::to_string).collect::<Vec<_>>().join(","))
}
