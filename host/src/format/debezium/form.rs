//! Which of Debezium's encodings a column has.

use crate::change::{Column, Kind};
use crate::format::sql_type::SqlType;

#[derive(Clone, Copy)]
pub enum Unit {
    Millis,
    Micros,
}

#[derive(Clone)]
pub enum Form {
    Boolean,
    /// With Kafka Connect's name for its width, as for a float.
    Integer(&'static str),
    Float(&'static str),
    Unsigned,
    Year,
    Decimal {
        scale: i32,
        precision: u32,
    },
    VariableDecimal,
    Money,
    /// With its schema's name, within `io.debezium.data`.
    Text(Option<&'static str>),
    Labels {
        name: &'static str,
        allowed: String,
    },
    Bytes,
    /// A single bit.
    Flag,
    Bits {
        length: u32,
        is_trimmed: bool,
    },
    Date,
    Time(Unit),
    ZonedTime,
    Timestamp(Unit),
    /// With the digits of its fraction.
    ZonedTimestamp(usize),
    Interval,
    Json,
    Jsonb,
    Hstore,
    PostgresPoint,
    MysqlPoint,
    Geometry,
    Array(Box<Form>),
}

/// PostgreSQL's limit.
const MOST_DIMENSIONS: usize = 6;

impl Form {
    pub fn of(column: &Column, is_postgres: bool) -> Self {
        let base = SqlType::parse(column.base_type());
        // An extension's type has `text` as its base.
        let own = if base.name == "text" { SqlType::parse(&column.source_type).name } else { base.name };
        if column.kind == Kind::Array && base.is_array {
            Self::Array(Box::new(Self::scalar(element_kind(&base), &base, own, is_postgres)))
        } else {
            Self::scalar(column.kind, &base, own, is_postgres)
        }
    }

    fn scalar(kind: Kind, base: &SqlType, own: &str, is_postgres: bool) -> Self {
        let digits = base.fraction_digits(is_postgres);
        let unit = if digits <= 3 { Unit::Millis } else { Unit::Micros };
        let labels = |name| {
            let labels: Vec<String> = base.labels().iter().map(|label| label.replace(',', "\\,")).collect();
            Self::Labels { name, allowed: labels.join(",") }
        };
        match kind {
            Kind::Boolean => Self::Boolean,
            Kind::Integer => match (base.name, base.is_unsigned()) {
                ("year", _) => Self::Year,
                ("tinyint", _) | ("smallint", false) => Self::Integer("int16"),
                ("smallint" | "mediumint", _) | ("int" | "integer", false) => Self::Integer("int32"),
                _ => Self::Integer("int64"),
            },
            Kind::Unsigned => Self::Unsigned,
            Kind::Float32 => Self::Float("float"),
            Kind::Float64 => Self::Float("double"),
            Kind::Decimal => match base.argument(0) {
                Some(precision) => Self::Decimal { scale: base.argument::<i16>(1).unwrap_or(0).into(), precision },
                None => Self::VariableDecimal,
            },
            Kind::Text => match own {
                "enum" if !is_postgres => labels("Enum"),
                "set" if !is_postgres => labels("EnumSet"),
                "money" => Self::Money,
                "point" => Self::PostgresPoint,
                "hstore" => Self::Hstore,
                "time" if base.has_zone() => Self::ZonedTime,
                "xml" => Self::Text(Some("Xml")),
                "ltree" => Self::Text(Some("Ltree")),
                "tsvector" => Self::Text(Some("Tsvector")),
                _ => Self::Text(None),
            },
            Kind::Uuid => Self::Text(Some("Uuid")),
            Kind::Bytes if base.name == "point" => Self::MysqlPoint,
            Kind::Bytes if base.is_geometry() => Self::Geometry,
            Kind::Bytes => Self::Bytes,
            Kind::Bits => match base.argument::<u32>(0) {
                Some(1) => Self::Flag,
                length => Self::Bits { length: length.unwrap_or(i32::MAX as u32), is_trimmed: is_postgres },
            },
            Kind::Date => Self::Date,
            Kind::Time => Self::Time(if is_postgres { unit } else { Unit::Micros }),
            Kind::Datetime => Self::Timestamp(unit),
            Kind::Timestamp => Self::ZonedTimestamp(digits),
            Kind::Interval => Self::Interval,
            Kind::Json if base.name == "jsonb" => Self::Jsonb,
            Kind::Json | Kind::Array => Self::Json,
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Self::Json | Self::Jsonb)
    }

    /// The form of an array with several dimensions, of which its column's type says nothing.
    pub fn deepened(&self, value: &[u8]) -> Option<Self> {
        if !matches!(self, Self::Array(element) if !element.is_json()) {
            return None;
        }
        let dimensions = value.iter().take(MOST_DIMENSIONS).take_while(|&&byte| byte == b'[').count();
        (dimensions > 1).then(|| (1..dimensions).fold(self.clone(), |inner, _| Self::Array(Box::new(inner))))
    }
}

fn element_kind(array: &SqlType) -> Kind {
    match (array.name, array.has_zone()) {
        ("boolean", _) => Kind::Boolean,
        ("smallint" | "integer" | "bigint" | "oid", _) => Kind::Integer,
        ("real", _) => Kind::Float32,
        ("double", _) => Kind::Float64,
        ("numeric", _) => Kind::Decimal,
        ("bytea", _) => Kind::Bytes,
        ("date", _) => Kind::Date,
        ("time", false) => Kind::Time,
        ("timestamp", false) => Kind::Datetime,
        ("timestamp", true) => Kind::Timestamp,
        ("interval", _) => Kind::Interval,
        ("json" | "jsonb", _) => Kind::Json,
        ("bit", _) => Kind::Bits,
        ("uuid", _) => Kind::Uuid,
        _ => Kind::Text,
    }
}
