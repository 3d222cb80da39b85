//! Each shard's origin. It is part of the key of rows that the sinks already have, so it is kept in the state, and
//! stays for as long as the shard is in its merge, whatever that is renamed to.

use serde::{Deserialize, Serialize};
use tailrace_sdk::{Result, TableId, state};

use crate::stored::{load, save};

#[derive(Deserialize, Serialize)]
pub struct Membership {
    /// The merged table's id and name.
    pub merged_id: TableId,
    pub merged: String,
    pub origin: String,
    /// The shard's latest name.
    pub name: String,
}

fn shard_key(shard: TableId) -> String {
    format!("shard/{shard}")
}

fn holder_key(merged: TableId, origin: &str) -> String {
    format!("origin/{merged}/{origin}")
}

pub fn membership(shard: TableId) -> Result<Option<Membership>> {
    load(&shard_key(shard))
}

/// The origin of a shard that now has this name, and is in no other merge.
pub fn assign(shard: TableId, name: &str, merged_id: TableId, merged: &str) -> Result<String> {
    let origin = match membership(shard)? {
        Some(known) if known.name == name => return Ok(known.origin),
        Some(known) => known.origin,
        None => {
            let origin = vacant(name, merged_id)?;
            save(&holder_key(merged_id, &origin), &shard)?;
            origin
        }
    };
    let membership = Membership { merged_id, merged: merged.into(), origin, name: name.into() };
    save(&shard_key(shard), &membership)?;
    Ok(membership.origin)
}

/// Takes a table out of its merge, if it is in one, and frees its origin.
pub fn release(shard: TableId) -> Result<Option<Membership>> {
    Ok(membership(shard)?.inspect(|known| {
        state::delete(&shard_key(shard));
        state::delete(&holder_key(known.merged_id, &known.origin));
    }))
}

fn vacant(name: &str, merged: TableId) -> Result<String> {
    let (mut origin, mut number) = (name.to_owned(), 1);
    while let Some(holder) = load::<TableId>(&holder_key(merged, &origin))? {
        // No two tables have one name at the source, so that holder went without a `drop`.
        if membership(holder)?.is_none_or(|known| known.name == name) {
            release(holder)?;
            break;
        }
        number += 1;
        origin = format!("{name}#{number}");
    }
    Ok(origin)
}
