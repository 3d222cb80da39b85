//! Which column is which. The log lists only names, so a rename looks like a drop and an add.
//!
//! Columns never change places, new ones come last, and a dropped one never comes back. So a known column that the
//! catalog still has was there at every point in between, and its place in the list tells it under any name.

use crate::change::ColumnId;

#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub id: ColumnId,
    pub name: &'a str,
    pub type_oid: u32,
}

/// Dropped columns, by whether a younger transaction than the logged one dropped them. That only breaks ties, since
/// transaction ids are not in commit order.
#[derive(Default)]
pub struct Drops {
    pub earlier: Vec<ColumnId>,
    later: Vec<ColumnId>,
}

impl Drops {
    pub fn new(dropped: &[(ColumnId, u32)], xid: u32) -> Self {
        let ids = |later| {
            dropped.iter().filter(|(_, by)| (by.wrapping_sub(xid) as i32 > 0) == later).map(|&(id, _)| id).collect()
        };
        Self { earlier: ids(false), later: ids(true) }
    }
}

/// The id of each `logged` column, given the columns as last seen and as the catalog has them `now`.
pub fn number(logged: &[(&str, u32)], old: &[Known], now: &[Known], drops: &Drops) -> Vec<ColumnId> {
    let ids_if_same = |columns: &[Known]| {
        let same = columns.iter().map(|column| column.name).eq(logged.iter().map(|&(name, _)| name));
        same.then(|| columns.iter().map(|column| column.id).collect())
    };
    // The same names can be other columns, after a drop, a rename and an add.
    let lost_one = old.iter().any(|column| drops.earlier.contains(&column.id));
    let (first, second) = if lost_one { (now, old) } else { (old, now) };
    if let Some(ids) = ids_if_same(first).or_else(|| ids_if_same(second)) {
        return ids;
    }

    let name_now = |id| now.iter().find(|column| column.id == id).map(|column| column.name);
    let is_called = |column: &Known, name: &str| column.name == name || name_now(column.id) == Some(name);
    let mut ids: Vec<Option<ColumnId>> = vec![None; logged.len()];
    let mut next = 0;
    for (index, column) in old.iter().enumerate() {
        let Some(&(name, type_oid)) = logged.get(next) else { break };
        let by_name = logged[next..].iter().position(|&(name, _)| is_called(column, name));
        let offset = match name_now(column.id) {
            // Under the name that it has kept, it can be further on: the log may be older than what is known.
            Some(kept) if kept == column.name => by_name.or(Some(0)),
            Some(_) => Some(0),
            None if by_name == Some(0) => by_name,
            // It is dropped by now. Unless the name here is another column's, it was renamed first; taking it so keeps
            // a mask on it, and both readings end without it.
            None => {
                let outlived = |other: &&Known| drops.later.contains(&column.id) && drops.earlier.contains(&other.id);
                let is_another = old[index + 1..]
                    .iter()
                    .chain(now)
                    .filter(|other| !outlived(other))
                    .any(|other| is_called(other, name));
                let could_be_new = now.iter().filter(|each| each.id > column.id).count() >= logged.len() - next;
                let is_likely = drops.later.contains(&column.id) || !could_be_new && type_oid == column.type_oid;
                (!is_another && is_likely).then_some(0)
            }
        };
        if let Some(offset) = offset {
            ids[next + offset] = Some(column.id);
            next += offset + 1;
        }
    }

    let unplaced: Vec<&str> =
        ids.iter().zip(logged).filter(|(id, _)| id.is_none()).map(|(_, &(name, _))| name).collect();
    let mut taken: Vec<ColumnId> = old.iter().map(|column| column.id).collect();
    let by_name = |name| now.iter().find(|column| column.name == name).map(|column| column.id);
    for (id, &(name, _)) in ids.iter_mut().zip(logged).filter(|(id, _)| id.is_none()) {
        // Under a name that the catalog lacks, it is the next column that the catalog has, or one that came and went.
        let last = taken.iter().copied().max().unwrap_or(0);
        let is_unclaimed = |column: &&Known| column.id > last && !unplaced.contains(&column.name);
        let unnamed =
            now.iter().find(|column| column.id > last).filter(is_unclaimed).map_or(last + 1, |column| column.id);
        let found = by_name(name).filter(|id| !taken.contains(id)).unwrap_or(unnamed);
        taken.push(*id.insert(found));
    }
    ids.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Columns are written as `1:id 2:name`.
    fn numbered(logged: &str, old: &str, now: &str) -> Vec<ColumnId> {
        fn known(list: &str) -> Vec<Known<'_>> {
            let pairs = list.split_whitespace().filter_map(|column| column.split_once(':'));
            pairs.map(|(id, name)| Known { id: id.parse().unwrap(), name, type_oid: 25 }).collect()
        }
        number(
            &logged.split(' ').map(|name| (name, 25)).collect::<Vec<_>>(),
            &known(old),
            &known(now),
            &Drops::default(),
        )
    }

    #[test]
    fn columns_are_told_apart_while_the_catalog_is_ahead() {
        for (case, logged, old, now, expected) in [
            ("renamed twice", "id b", "1:id 2:a", "1:id 2:c", vec![1, 2]),
            ("swapped", "id b a", "1:id 2:a 3:b", "1:id 2:b 3:a 4:z", vec![1, 2, 3]),
            ("dropped and another added", "id b", "1:id 2:a", "1:id 3:b 4:z", vec![1, 3]),
            ("dropped, another added and renamed", "id b", "1:id 2:a", "1:id 3:c", vec![1, 3]),
            ("added after an old gap, and renamed", "id b", "1:id", "1:id 5:c", vec![1, 5]),
            ("renamed and its name reused", "id old a", "1:id 2:a", "1:id 2:older 3:a 4:z", vec![1, 2, 3]),
            ("renamed, then dropped", "id b", "1:id 2:a", "1:id", vec![1, 2]),
            ("dropped, beside one that came and went", "id b tmp", "1:id 2:a 3:b", "1:id 3:b", vec![1, 3, 4]),
            ("added after an old gap, to take a name over", "id v new", "1:id 2:v", "1:id 4:v", vec![1, 2, 4]),
            ("the table is gone", "id b c", "1:id 2:a 3:b", "", vec![1, 3, 4]),
            ("the log is older than what is known", "id x b", "1:id 3:b", "1:id 3:b", vec![1, 4, 3]),
        ] {
            assert_eq!(numbered(logged, old, now), expected, "{case}");
        }
    }
}
