//! The SQL that reads one table.

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Key, Range};
use crate::source::postgres::catalog::{Entry, Oid, signature};
use crate::source::postgres::sql;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    oid: Oid,
    /// The table that this plan is right for.
    signature: String,
    from: String,
    columns: String,
    /// Each key column's name, and the cast that makes it comparable with a literal.
    key: Vec<(String, String)>,
    /// The publication's row filter.
    filter: String,
    /// Where the key's operators are, if not in `pg_catalog`. Without them, `>` would not follow the index's order.
    operator_schemas: Vec<String>,
}

impl Plan {
    pub fn new(entry: &Entry) -> Self {
        let key = entry.key().into_iter().map(|column| {
            (
                sql::identifier(&column.name),
                column.info.comparable_as.as_ref().map(|to| format!("::{to}")).unwrap_or_default(),
            )
        });
        Self {
            oid: entry.listed.oid,
            signature: entry.signature.clone(),
            // An inheriting table is a table of its own.
            from: format!("{}{}", if entry.partitioned { "" } else { "ONLY " }, entry.quoted),
            columns: list(entry.columns().map(|column| sql::identifier(&column.name))),
            key: key.collect(),
            filter: entry.row_filter.clone().unwrap_or_else(|| "true".into()),
            operator_schemas: entry.identity.key.iter().flat_map(|key| key.operator_schemas.clone()).collect(),
        }
    }

    /// For each connection, ahead of `begin`. Planning this would take longer than reading a small table.
    pub fn prepare() -> String {
        format!("PREPARE signature(pg_catalog.oid) AS SELECT {}", signature("$1"))
    }

    /// Takes the table's ordinary read lock, and only then a view, since DDL is not bound by views. Its last row is
    /// for `is_current`. A keyless table keeps one view, so that the stream can be cut by it.
    pub fn begin(&self) -> String {
        let (isolation, lock) = match self.key.is_empty() {
            true => ("REPEATABLE READ", format!("LOCK TABLE {} IN ACCESS SHARE MODE", self.from)),
            // Unlike LOCK, this is content with grants on columns.
            false => ("READ COMMITTED", format!("SELECT FROM {} LIMIT 0", self.from)),
        };
        format!(
            "BEGIN ISOLATION LEVEL {isolation} READ ONLY; SET LOCAL lock_timeout = '500ms'; {lock}; {} EXECUTE signature({})",
            self.find_operators(),
            self.oid
        )
    }

    pub fn is_current(&self, row: &[Option<Vec<u8>>]) -> bool {
        matches!(row, [Some(found)] if found == self.signature.as_bytes())
    }

    /// Gives the key that ends the first `rows` rows under a condition, if there are that many.
    pub fn split(&self, condition: &str, rows: u64) -> String {
        let key = list(self.key.iter().map(|(name, _)| name.clone()));
        format!("SELECT {key} FROM {} WHERE {condition} ORDER BY {key} OFFSET {} LIMIT 1", self.from, rows - 1)
    }

    pub fn trial(&self, condition: &str) -> String {
        format!("SELECT FROM {} WHERE {condition} LIMIT 0", self.from)
    }

    pub fn within(&self, range: &Range) -> String {
        let bound = |key: &Option<Key>, operator| key.as_ref().map_or("true".into(), |key| self.compare(operator, key));
        format!("{} AND {}", bound(&range.after, ">"), bound(&range.through, "<="))
    }

    pub fn among(&self, keys: &[Key]) -> String {
        keys.iter().map(|key| self.compare("=", key)).collect::<Vec<_>>().join(" OR ")
    }

    pub fn copy(&self, condition: &str) -> String {
        format!("COPY (SELECT {} FROM {} WHERE ({condition}) AND ({})) TO STDOUT", self.columns, self.from, self.filter)
    }

    /// Gives some columns of one row if it exists, and then a row for `is_current`.
    pub fn lookup(&self, columns: &[&str], key: &Key) -> String {
        let (columns, row) = (list(columns.iter().map(|name| sql::identifier(name))), self.compare("=", key));
        format!(
            "{} SELECT {columns} FROM {} WHERE {row} AND ({}); SELECT {}",
            self.find_operators(),
            self.from,
            self.filter,
            signature(&self.oid.to_string())
        )
    }

    fn compare(&self, operator: &str, key: &Key) -> String {
        let columns = list(self.key.iter().map(|(name, cast)| format!("{name}{cast}")));
        let values = list(self.key.iter().zip(key).map(|((_, cast), literal)| format!("{literal}{cast}")));
        format!("({columns}) {operator} ({values})")
    }

    /// A statement that gives no rows, or nothing.
    fn find_operators(&self) -> String {
        match self.operator_schemas.join(", ") {
            none if none.is_empty() => none,
            schemas => format!(
                "SELECT WHERE pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', \
                 nullif(pg_catalog.current_setting('search_path'), ''), {}), true) IS NULL;",
                sql::literal(schemas)
            ),
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
