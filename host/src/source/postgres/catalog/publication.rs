//! The publication: which tables the server sends.

use std::collections::HashSet;

use serde::Deserialize;

use super::{Catalog, Entry, Oid};
use crate::error::Result;
use crate::source::postgres::connection::Refusal;
use crate::source::postgres::sql;

#[derive(Clone, PartialEq, Deserialize)]
pub struct Publication {
    pub owned: bool,
    pub all_tables: bool,
    pub via_root: bool,
    /// The operations that it does not publish.
    pub withheld: Vec<String>,
    pub publishes_generated: bool,
}

/// As tailrace makes its own.
impl Default for Publication {
    fn default() -> Self {
        Self { owned: true, all_tables: false, via_root: true, withheld: Vec::new(), publishes_generated: false }
    }
}

#[derive(Deserialize)]
struct Member {
    oid: Oid,
    quoted: String,
}

impl Catalog {
    pub async fn publication(&self) -> Result<Option<Publication>> {
        let query = format!(
            "SELECT pg_has_role(pubowner, 'USAGE') AS owned, puballtables AS all_tables, pubviaroot AS via_root,
                ARRAY(SELECT op FROM unnest(ARRAY['insert', 'update', 'delete', 'truncate'],
                    ARRAY[pubinsert, pubupdate, pubdelete, pubtruncate]) ops (op, sent) WHERE NOT sent) AS withheld,
                coalesce(to_json(p) ->> 'pubgencols' = 's', false) AS publishes_generated
            FROM pg_publication p WHERE pubname = {}",
            sql::literal(&self.publication_name)
        );
        Ok(self.rows(&query).await?.pop())
    }

    /// The statement that makes this publication, of these tables.
    pub async fn creation(&self, tables: &[&Entry]) -> Result<String> {
        let name: String = self.value(&format!("quote_ident({})", sql::literal(&self.publication_name))).await?;
        let tables: Vec<String> = tables.iter().map(|entry| format!("ONLY {}", entry.quoted)).collect();
        let list = if tables.is_empty() { String::new() } else { format!(" FOR TABLE {}", tables.join(", ")) };
        Ok(format!("CREATE PUBLICATION {name}{list} WITH (publish_via_partition_root = true);"))
    }

    pub async fn create_publication(&self) -> Result<()> {
        match self.write(&self.creation(&[]).await?).await {
            // The server may finish the statement of a run that was killed.
            Err(refusal) if [Refusal::ALREADY_EXISTS, Refusal::NOT_UNIQUE].contains(&&*refusal.code) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// Returns whether there was one.
    pub async fn drop_publication(&self) -> Result<bool> {
        let existed = self.publication().await?.is_some_and(|publication| publication == Publication::default());
        if existed {
            self.write(&format!("DROP PUBLICATION IF EXISTS {}", sql::identifier(&self.publication_name))).await?;
        }
        Ok(existed)
    }

    /// Makes these the publication's tables, removals first. Returns how many statements that takes, and how many of
    /// those must be tried again because a table was locked, or has just gone or been renamed.
    pub async fn publish(&self, wanted: &[&Entry]) -> Result<(usize, usize)> {
        let query = format!(
            "SELECT prrelid::int8 AS oid, prrelid::regclass::text AS quoted FROM pg_publication_rel
            WHERE prpubid = (SELECT oid FROM pg_publication WHERE pubname = {})",
            sql::literal(&self.publication_name)
        );
        let kept: HashSet<Oid> = wanted.iter().map(|entry| entry.listed.oid).collect();
        let members = self.rows::<Member>(&query).await?;
        let removals =
            members.iter().filter(|member| !kept.contains(&member.oid)).map(|member| ("DROP", &member.quoted));
        let additions = wanted.iter().filter(|entry| entry.membership.is_none()).map(|entry| ("ADD", &entry.quoted));
        let changes: Vec<(&str, &String)> = removals.chain(additions).collect();
        let (name, mut put_off) = (sql::identifier(&self.publication_name), 0);
        // One statement a table, so that a locked one holds up no other, and only one lock is held at a time.
        for (action, table) in &changes {
            match self.write(&format!("ALTER PUBLICATION {name} {action} TABLE ONLY {table}")).await {
                Err(refusal)
                    if [Refusal::LOCK_NOT_AVAILABLE, Refusal::ALREADY_EXISTS].contains(&&*refusal.code)
                        || refusal.is_missing_object() =>
                {
                    tracing::info!("{table} is busy; the publication will be updated as soon as it is free");
                    put_off += 1;
                }
                outcome => outcome?,
            }
        }
        Ok((changes.len(), put_off))
    }

    /// Marks this publication as in use by a `tail`, and drops those of any that were killed. A session's advisory
    /// lock ends with its process.
    pub async fn sweep_tails(&self) -> Result<()> {
        let lock = |name: &str| format!("pg_try_advisory_lock(hashtextextended({}, 0))", sql::literal(name));
        self.value::<bool>(&lock(&self.publication_name)).await?;
        let tails = "ARRAY(SELECT pubname FROM pg_publication
            WHERE pubname ~ '^tailrace_tail_[0-9a-f]{16}$' AND pg_has_role(pubowner, 'USAGE'))";
        for name in self.value::<Vec<String>>(tails).await? {
            if self.value(&lock(&name)).await? {
                self.write(&format!("DROP PUBLICATION IF EXISTS {}", sql::identifier(&name))).await?;
            }
        }
        Ok(())
    }

    /// A user's transactions may be read-only by default.
    async fn write(&self, statement: &str) -> Result<(), Refusal> {
        self.execute(&format!("SET TRANSACTION READ WRITE; {statement}")).await
    }
}
