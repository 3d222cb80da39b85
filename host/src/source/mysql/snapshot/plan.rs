//! The SQL that reads one table.

use std::sync::Arc;

use crate::change::{Cell, Kind};
use crate::checkpoint::{Key, Range};
use crate::source::mysql::schema::{Base, Column, Definition, Form, Name};
use crate::source::mysql::sql::{self, identifier};

pub struct Plan {
    pub name: Name,
    pub definition: Arc<Definition>,
    key: Vec<usize>,
}

impl Plan {
    pub fn new(name: Name, definition: Arc<Definition>) -> Self {
        Self { name, key: definition.key(), definition }
    }

    fn key(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().map(|&at| &self.definition.columns[at])
    }

    /// Gives the key that ends the first `rows` rows under a condition, if there are that many, for [`Self::bound`].
    pub fn split(&self, condition: &str, rows: u64) -> String {
        let exact = |column: &Column| match (identifier(&column.name), &column.form.base) {
            (name, Base::Char | Base::Varchar | Base::Text(_)) => format!("HEX({name})"),
            (name, Base::Float | Base::Double) => format!("{name} * 1e0"),
            // An index orders these by their numbers.
            (name, Base::Enum | Base::Set | Base::Bit) => format!("CAST({name} AS UNSIGNED)"),
            (name, _) => name,
        };
        let padded = self.key().filter(|column| column.form.base == Base::Char);
        let collations = padded.map(|column| format!("COLLATION({})", identifier(&column.name)));
        format!(
            "SELECT {} FROM {} WHERE {} ORDER BY {} LIMIT 1 OFFSET {}",
            sql::list(self.key().map(exact).chain(collations)),
            self.name.quoted(),
            condition,
            sql::list(self.key().map(|column| identifier(&column.name))),
            rows - 1
        )
    }

    /// `None` for a key that ranges can't be trusted on: MariaDB orders an index on a `CHAR` with its padding, even
    /// where it compares without.
    pub fn bound(&self, row: &[String]) -> Option<Key> {
        if row.iter().skip(self.key.len()).any(|collation| collation.contains("nopad")) {
            return None;
        }
        let literal = |(Column { form, .. }, text): (&Column, &String)| match form.base {
            Base::Char | Base::Varchar | Base::Text(_) => {
                // MySQL 5.7 knows this one by its old name only.
                Some(sql::literal(&form.charset.replace("utf8mb3", "utf8"), &hex::decode(text).ok()?))
            }
            Base::Float | Base::Double => Some(format!("{:e}", text.parse::<f64>().ok()?)),
            Base::Integer(_) | Base::Decimal | Base::Enum | Base::Set | Base::Bit => number(text),
            Base::Year => number(text.trim_start_matches('0')).or(Some("0".into())),
            Base::Geometry(_) | Base::Vector | Base::Json => None,
            _ => Some(sql::text(text)),
        };
        self.key().zip(row).map(literal).collect()
    }

    /// The key of a row in a batch, for [`Self::among`]. `None` if part of it is not there.
    pub fn key_of(&self, cells: &[Cell], data: &[u8]) -> Option<Key> {
        let literal = |&at: &usize| {
            let bytes = cells[at].bytes(data)?;
            let text = String::from_utf8_lossy(bytes);
            match self.definition.columns[at].form.kind() {
                Kind::Bytes => Some(sql::literal("binary", bytes)),
                Kind::Integer | Kind::Unsigned | Kind::Decimal => number(&text),
                Kind::Float32 => Some(format!("{:e}", f64::from(text.parse::<f32>().ok()?))),
                Kind::Float64 => Some(format!("{:e}", text.parse::<f64>().ok()?)),
                Kind::Bits => Some(u64::from_str_radix(&text, 2).ok()?.to_string()),
                Kind::Datetime | Kind::Timestamp => Some(sql::text(text.replace('T', " ").trim_end_matches('Z'))),
                _ => Some(sql::text(&text)),
            }
        };
        self.key.iter().map(literal).collect()
    }

    pub fn within(&self, range: &Range) -> String {
        let after = range.after.as_ref().map_or("TRUE".into(), |key| self.compare(key, ">", ">"));
        let through = range.through.as_ref().map_or("TRUE".into(), |key| self.compare(key, "<", "<="));
        format!("{after} AND {through}")
    }

    pub fn among(&self, keys: &[Key]) -> String {
        let equal = |key: &Key| {
            let parts = self.key().zip(key).map(|(column, value)| format!("{} = {value}", identifier(&column.name)));
            parts.collect::<Vec<_>>().join(" AND ")
        };
        keys.iter().map(equal).collect::<Vec<_>>().join(" OR ")
    }

    /// With `locking` it waits for transactions that are logged and not yet visible.
    pub fn select(&self, condition: &str, locking: bool) -> String {
        let whole = |column: &Column| match (identifier(&column.name), &column.form) {
            // MariaDB still has `YEAR(2)`, which it gives without its century.
            (name, Form { base: Base::Year, length: Some(2), .. }) => {
                format!("IF(YEAR({name}) = 1900, 0, YEAR({name}))")
            }
            (name, _) => name,
        };
        let columns = sql::list(self.definition.columns.iter().map(whole));
        let lock = if locking { " LOCK IN SHARE MODE" } else { "" };
        format!("SELECT {columns} FROM {} WHERE {condition}{lock}", self.name.quoted())
    }

    /// Column by column, because the server uses no index to compare whole rows.
    fn compare(&self, key: &Key, leading: &str, last: &str) -> String {
        let parts: Vec<(String, &String)> = self.key().map(|column| identifier(&column.name)).zip(key).collect();
        parts.iter().rev().fold(String::new(), |rest, (name, value)| match rest.is_empty() {
            true => format!("{name} {last} {value}"),
            false => format!("({name} {leading} {value} OR {name} = {value} AND {rest})"),
        })
    }
}

fn number(text: &str) -> Option<String> {
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'.'));
    is_number.then(|| text.into())
}
