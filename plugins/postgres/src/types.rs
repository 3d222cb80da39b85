//! The type that a column is created with.

use postgres_protocol::escape::escape_literal;
use tailrace_copy::{Kind, Source, SpecColumn, SqlType};
use tailrace_sdk::Result;

use crate::session::Session;

pub fn for_column(column: &SpecColumn, source: Source, session: &mut Session) -> Result<String> {
    let base = SqlType::new(&column.base_type);
    let faithful = match source {
        _ if column.base_type.is_empty() => None,
        Source::Postgres if column.source_type == column.base_type => base.is_plain().then(|| column.base_type.clone()),
        Source::Postgres => {
            user_type(&column.source_type, session)?.or_else(|| base.is_plain().then(|| column.base_type.clone()))
        }
        Source::Mysql => from_mysql(&base),
        Source::Other => None,
    };
    Ok(faithful.unwrap_or_else(|| for_kind(column.kind).into()))
}

/// An enum, a domain or an extension's type, if the destination has one of that name.
fn user_type(sql: &str, session: &mut Session) -> Result<Option<String>> {
    let SqlType { words, modifier } = SqlType::new(sql);
    let is_plain = modifier.chars().all(|c| c.is_ascii_alphanumeric() || c == ',');
    // `regclass` and its kin are built in, but their values name the source's objects.
    if !is_plain || !words.contains('.') || words.contains('\0') {
        return Ok(None);
    }
    let found = session.attempt(&format!("SELECT format_type(to_regtype({}), NULL)", escape_literal(&words)))?;
    Ok(found.ok().flatten().map(|name| match name.strip_suffix("[]") {
        _ if modifier.is_empty() => name,
        Some(element) => format!("{element}({modifier})[]"),
        None => format!("{name}({modifier})"),
    }))
}

fn from_mysql(base: &SqlType) -> Option<String> {
    let digits = base.size().unwrap_or(0);
    if let Some(width) = base.integer_width() {
        let sql = match width + u8::from(base.is_unsigned()) {
            ..=2 => "smallint",
            3..=4 => "integer",
            5..=8 => "bigint",
            _ => "numeric(20,0)",
        };
        return Some(sql.into());
    }
    Some(match base.first_word() {
        "year" => "smallint".into(),
        "decimal" => format!("numeric({},{})", base.size()?, base.scale()),
        // MySQL gives a `CHAR` without its padding.
        "char" | "varchar" if digits > 0 => format!("character varying({digits})"),
        "bit" => format!("bit({})", digits.max(1)),
        "datetime" => format!("timestamp({digits}) without time zone"),
        "timestamp" => format!("timestamp({digits}) with time zone"),
        // It can be negative, and longer than a day.
        "time" => "interval".into(),
        _ => return None,
    })
}

fn for_kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Boolean => "boolean",
        Kind::Integer => "bigint",
        Kind::Unsigned => "numeric(20,0)",
        Kind::Float32 => "real",
        Kind::Float64 => "double precision",
        Kind::Decimal => "numeric",
        Kind::Text => "text",
        Kind::Bytes => "bytea",
        Kind::Date => "date",
        Kind::Time => "time without time zone",
        Kind::Datetime => "timestamp without time zone",
        Kind::Timestamp => "timestamp with time zone",
        Kind::Interval => "interval",
        Kind::Json | Kind::Array => "jsonb",
        Kind::Bits => "bit varying",
        Kind::Uuid => "uuid",
    }
}
