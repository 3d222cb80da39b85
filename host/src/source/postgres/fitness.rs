//! Whether a table can be captured, and if not, what would mend that.

use super::catalog::{Catalog, Entry, Identity, Publication};
use super::sql;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Unlogged,
    /// Publishing it would make the server refuse the application's updates, or its changes could not be replayed.
    Identity,
    NotOwned,
    Unpublished,
}

/// What keeps a table out of the stream, with a message that names it and the fix.
pub fn obstacle(entry: &Entry, catalog: &Catalog, publication: &Publication) -> Option<(Obstacle, String)> {
    let (table, name) = (&entry.quoted, sql::identifier(&catalog.publication_name));
    let unlogged = entry.leaves.iter().find(|leaf| !leaf.logged).map(|leaf| &leaf.quoted);
    if let Some(unlogged) = unlogged.or((!entry.logged).then_some(table)) {
        let fault = format!(
            "{unlogged} is not in the server's log; run `ALTER TABLE {unlogged} SET LOGGED;`, or exclude {table}"
        );
        return Some((Obstacle::Unlogged, fault));
    }
    let sends_old_rows =
        !["update", "delete"].iter().all(|op| publication.withheld.iter().any(|withheld| withheld == op));
    if let Some(fault) = identity_fault(entry, catalog.version, publication).filter(|_| sends_old_rows) {
        return Some((Obstacle::Identity, fault));
    }
    match (entry.membership, catalog.manages_publication) {
        (None, true) if !entry.owned => {
            let fault = format!("{table} belongs to {}, and only a table's owner can publish it", entry.owner);
            Some((Obstacle::NotOwned, fault))
        }
        (None, false) => {
            let fault = format!(
                "the publication lacks {table}; its owner can run `ALTER PUBLICATION {name} ADD TABLE ONLY {table};`"
            );
            Some((Obstacle::Unpublished, fault))
        }
        _ if entry.partitioned && !publication.via_root => {
            let fault = format!(
                "the publication sends {table} under its partitions' names; its owner can run `ALTER PUBLICATION \
                 {name} SET (publish_via_partition_root = true);`"
            );
            Some((Obstacle::Unpublished, fault))
        }
        _ => None,
    }
}

/// What keeps a snapshot from reading a table at all.
pub fn unreadable(entry: &Entry) -> Option<String> {
    let grants = &entry.missing_grants;
    (!grants.is_empty()).then(|| format!("a snapshot can't read {}; its owner can run `{grants}`", entry.quoted))
}

/// The warning for a table that a run goes on without.
pub fn left_out(reason: &str) -> String {
    format!("left out: {reason}")
}

pub fn thinned(table: &str) -> String {
    format!("row-level security would hide rows of {table} from its snapshot; the user needs `ALTER ROLE … BYPASSRLS;`")
}

/// For a partitioned table, it is each partition's own identity that the server goes by.
fn identity_fault(entry: &Entry, version: u32, publication: &Publication) -> Option<String> {
    let key: Vec<&String> = entry.key().iter().map(|column| &column.name).collect();
    let is_sent = |name: &String| entry.columns().any(|column| column.name == *name);
    let unsent = entry.attributes.iter().find(|column| match column.generated {
        true => version >= 180_000 && !publication.publishes_generated,
        false => !column.published,
    });
    let fault = |table: &String, identity: &Identity| match (identity.kind, &identity.key) {
        ('f', _) => unsent.map(|column| {
            format!(
                "{table} has REPLICA IDENTITY FULL, but its column \"{}\" is generated or unpublished, so PostgreSQL \
                 would refuse its updates; give it a primary key and run `ALTER TABLE {table} REPLICA IDENTITY \
                 DEFAULT;`",
                column.name
            )
        }),
        (_, Some(own))
            if !key.is_empty()
                && own.columns.iter().all(is_sent)
                && key.iter().all(|name| own.columns.contains(name)) =>
        {
            None
        }
        _ => Some(format!(
            "{table} has no usable key (there is none, or it is deferrable, generated or not its parent's), so \
             publishing it would break its updates; add a primary key, run `ALTER TABLE {table} REPLICA IDENTITY \
             FULL;`, or exclude it"
        )),
    };
    match entry.partitioned {
        true if entry.leaves.is_empty() && key.is_empty() => Some(format!(
            "{} has no key, so publishing it would break updates to its future partitions; add a primary key, give \
             it partitions with REPLICA IDENTITY FULL, or exclude it",
            entry.quoted
        )),
        true => entry.leaves.iter().find_map(|leaf| fault(&leaf.quoted, &leaf.identity)),
        false => fault(&entry.quoted, &entry.identity),
    }
}
