//! The type that each column is created with. No I/O.

use tailrace_copy::{Kind, Source, Spec, SpecColumn, SqlType, joined};

use crate::server::Server;
use crate::sql;

const KEY_BYTES: i64 = 3072;
/// Of 65,535. The rest is for the flags of nulls, and for columns to come.
const ROW_BYTES: i64 = 64_500;
/// What a `text`, a `blob` or the like takes of that.
const POINTER_BYTES: i64 = 12;

const NUMBERS: [&str; 8] = ["tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double"];
const TIMES: [&str; 4] = ["date", "time", "datetime", "timestamp"];
const TEXTS: [&str; 4] = ["tinytext", "text", "mediumtext", "longtext"];
const BLOBS: [&str; 4] = ["tinyblob", "blob", "mediumblob", "longblob"];
const GEOMETRIES: [&str; 8] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
];

pub fn is_geometry(word: &str) -> bool {
    GEOMETRIES.contains(&word)
}

/// Whether its values are kept apart from their row, so that it can't be a key as a whole.
pub fn is_large(word: &str) -> bool {
    TEXTS.contains(&word) || BLOBS.contains(&word) || is_geometry(word) || word == "json"
}

pub fn collated(bare: &str, collation: &str) -> String {
    format!("{bare} CHARACTER SET {} COLLATE {collation}", collation.split('_').next().unwrap_or_default())
}

pub fn choose(spec: &Spec, source: Source, server: &Server) -> Vec<String> {
    let choose = |column: &SpecColumn| {
        let own = if source == Source::Mysql { from_mysql(&column.base_type, server) } else { None };
        let bare = own.unwrap_or_else(|| from_kind(column, source, server));
        Choice { bare, is_key: spec.key.contains(&column.id) }
    };
    let mut choices: Vec<Choice> = spec.columns.iter().map(choose).collect();
    fit_key(&mut choices);
    fit_row(&mut choices);
    choices.into_iter().map(|choice| choice.declared(server)).collect()
}

/// The source's own type, if this server has it.
fn from_mysql(text: &str, server: &Server) -> Option<String> {
    let parts = SqlType::new(text);
    let is_kept = match parts.first_word() {
        word @ ("enum" | "set") => {
            // A label that the catalog can't show would be lost when the column is next declared.
            let labels = sql::labels(parts.modifier).filter(|all| all.iter().all(|label| sql::fits_catalog(label)))?;
            return Some(format!("{word}({})", joined(&labels, ",", |label| sql::string(label))));
        }
        "year" => return Some("year".into()),
        "json" => !server.is_mariadb,
        "uuid" | "inet4" | "inet6" if server.is_mariadb_from([10, 10, 0]) => true,
        "inet4" | "inet6" => return Some("varchar(45)".into()),
        "char" | "varchar" | "binary" | "varbinary" | "bit" => parts.size().is_some(),
        word => NUMBERS.contains(&word) || TIMES.contains(&word) || is_large(word),
    };
    (is_kept && parts.is_plain()).then(|| text.into())
}

/// With the sizes of PostgreSQL's type, if there is one.
fn from_kind(column: &SpecColumn, source: Source, server: &Server) -> String {
    let base = SqlType::new(if source == Source::Postgres { &column.base_type } else { "" });
    let timed = |word: &str| match base.size() {
        Some(0) => word.into(),
        digits => format!("{word}({})", digits.unwrap_or(6).clamp(1, 6)),
    };
    match (column.kind, base.words.as_str(), base.size()) {
        (Kind::Boolean, ..) => "tinyint(1)".into(),
        (Kind::Integer, "smallint", _) => "smallint".into(),
        (Kind::Integer, "integer", _) => "int".into(),
        (Kind::Integer | Kind::Unsigned, "oid", _) => "int unsigned".into(),
        (Kind::Integer, ..) => "bigint".into(),
        (Kind::Unsigned, ..) => "bigint unsigned".into(),
        (Kind::Float32, ..) => "float".into(),
        (Kind::Float64, ..) => "double".into(),
        (Kind::Decimal, _, None) => "decimal(65,30)".into(),
        (Kind::Decimal, _, Some(digits)) => decimal(digits, base.scale()),
        (Kind::Bytes, ..) => "longblob".into(),
        (Kind::Date, ..) => "date".into(),
        (Kind::Time, ..) => timed("time"),
        // A `timestamp` would end in 2038.
        (Kind::Datetime | Kind::Timestamp, ..) => timed("datetime"),
        (Kind::Json | Kind::Array, ..) if !server.is_mariadb => "json".into(),
        (Kind::Uuid, ..) => "char(36)".into(),
        (Kind::Bits, "bit", Some(width @ 1..=64)) => format!("bit({width})"),
        // A `char` would lose its padding.
        (Kind::Text, "character varying" | "character", Some(length @ 1..)) => format!("varchar({length})"),
        _ => "longtext".into(),
    }
}

/// PostgreSQL's scale can be negative, or more than the digits.
fn decimal(digits: i64, scale: i64) -> String {
    let fraction = scale.max(0);
    match digits.saturating_sub(scale).max(0).saturating_add(fraction) {
        digits @ 1..=65 if fraction <= 30 => format!("decimal({digits},{fraction})"),
        _ => "longtext".into(),
    }
}

struct Choice {
    /// Without a character set.
    bare: String,
    is_key: bool,
}

impl Choice {
    fn word(&self) -> &str {
        self.bare.split(['(', ' ']).next().unwrap_or_default()
    }

    fn is_text(&self) -> bool {
        TEXTS.contains(&self.word()) || matches!(self.word(), "char" | "varchar" | "json")
    }

    /// The most bytes of a value, if it is a string within its row.
    fn length(&self) -> Option<i64> {
        let size = SqlType::new(&self.bare).size()?.clamp(0, u32::MAX.into());
        match self.word() {
            "char" | "varchar" => Some(4 * size),
            "binary" | "varbinary" => Some(size),
            _ => None,
        }
    }

    /// The type that holds a string of so many bytes apart from its row.
    fn large_type(&self, bytes: i64) -> &'static str {
        let size = (bytes.max(1).ilog2() / 8).clamp(1, 3) as usize;
        if self.is_text() { TEXTS[size] } else { BLOBS[size] }
    }

    /// At least the bytes of any other value within its row.
    fn width(&self) -> i64 {
        match self.word() {
            "decimal" => 30,
            "uuid" | "inet6" => 16,
            word if is_large(word) => POINTER_BYTES,
            _ => SqlType::new(&self.bare).integer_width().map_or(8, i64::from),
        }
    }

    /// The bytes that a string would like to have of a key.
    fn wish(&self) -> Option<i64> {
        self.length().or(is_large(self.word()).then_some(i64::MAX))
    }

    fn declared(self, server: &Server) -> String {
        let collation = match self.word() {
            // These keep no trailing spaces.
            "enum" | "set" => "utf8mb4_bin",
            "char" if self.is_key => "utf8mb4_bin",
            word if word == "json" || !self.is_text() => return self.bare,
            _ if self.is_key => server.exact_collation(),
            _ => server.usual_collation(),
        };
        collated(&self.bare, collation)
    }
}

/// The key's strings share what its other columns leave, and the short ones take only what they need.
fn fit_key(choices: &mut [Choice]) {
    let (mut strings, others): (Vec<_>, Vec<_>) =
        choices.iter_mut().filter(|choice| choice.is_key).partition(|choice| choice.wish().is_some());
    let mut room = KEY_BYTES - others.iter().map(|choice| choice.width()).sum::<i64>();
    strings.sort_by_key(|choice| choice.wish());
    for (left, choice) in (1..=strings.len() as i64).rev().zip(strings) {
        let share = room / left;
        if choice.wish() > Some(share) {
            choice.bare =
                if choice.is_text() { format!("varchar({})", share / 4) } else { format!("varbinary({share})") };
        }
        room -= choice.length().unwrap_or(0);
    }
}

/// A string that the row has no more room for becomes a `text` or a `blob`.
fn fit_row(choices: &mut [Choice]) {
    let least = |choice: &Choice| match choice.length() {
        Some(bytes) if choice.is_key || bytes < POINTER_BYTES => bytes + 2,
        Some(_) => POINTER_BYTES,
        None => choice.width(),
    };
    let mut room = (ROW_BYTES - choices.iter().map(least).sum::<i64>()).max(0);
    for choice in choices {
        let Some(bytes) = choice.length() else { continue };
        let more = bytes + 2 - least(choice);
        if more <= room {
            room -= more;
        } else {
            choice.bare = choice.large_type(bytes).into();
        }
    }
}

/// For a string, the `text` or the `blob` that holds as much. Any other type stays.
pub fn outside_row(sql: &str) -> String {
    let (bare, rest) = sql.split_at(sql.find(" CHARACTER SET ").unwrap_or(sql.len()));
    let choice = Choice { bare: bare.into(), is_key: false };
    let bytes = choice.length().filter(|&bytes| bytes >= POINTER_BYTES);
    bytes.map_or_else(|| sql.into(), |bytes| format!("{}{rest}", choice.large_type(bytes)))
}
