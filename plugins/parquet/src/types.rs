//! Which Parquet type a column gets.

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type as Node;
use tailrace_sdk::Column;

/// Parquet allows more, but DuckDB then reads floats, and Spark nothing.
const MOST_DIGITS: u32 = 38;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Boolean,
    Integer { bits: u8, is_signed: bool },
    Float,
    Double,
    Decimal { precision: u32, scale: u32 },
    Date,
    Time,
    Timestamp { is_utc: bool },
    Uuid,
    Json,
    Text,
    Bytes,
}

impl Type {
    pub fn of(column: &Column, is_mysql: bool) -> Self {
        match column.kind.as_str() {
            "boolean" => Self::Boolean,
            "integer" => integer(&column.base_type),
            "unsigned" => Self::Integer { bits: 64, is_signed: false },
            "float32" => Self::Float,
            "float64" => Self::Double,
            "decimal" => decimal(&column.base_type).unwrap_or(Self::Text),
            "date" => Self::Date,
            // MySQL's is a span of up to 838 hours either way.
            "time" if !is_mysql => Self::Time,
            "datetime" => Self::Timestamp { is_utc: false },
            "timestamp" => Self::Timestamp { is_utc: true },
            "uuid" => Self::Uuid,
            "json" | "array" => Self::Json,
            "bytes" => Self::Bytes,
            _ => Self::Text,
        }
    }

    pub fn physical(self) -> Physical {
        match self {
            Self::Boolean => Physical::BOOLEAN,
            Self::Integer { bits: ..=32, .. } | Self::Decimal { precision: ..=9, .. } | Self::Date => Physical::INT32,
            Self::Integer { .. } | Self::Decimal { precision: ..=18, .. } => Physical::INT64,
            Self::Time | Self::Timestamp { .. } => Physical::INT64,
            Self::Float => Physical::FLOAT,
            Self::Double => Physical::DOUBLE,
            Self::Decimal { .. } | Self::Uuid => Physical::FIXED_LEN_BYTE_ARRAY,
            Self::Json | Self::Text | Self::Bytes => Physical::BYTE_ARRAY,
        }
    }

    fn logical(self) -> Option<LogicalType> {
        Some(match self {
            Self::Boolean | Self::Float | Self::Double | Self::Bytes => return None,
            Self::Integer { bits, is_signed } => LogicalType::integer(bits as i8, is_signed),
            Self::Decimal { precision, scale } => LogicalType::decimal(scale as i32, precision as i32),
            Self::Date => LogicalType::Date,
            Self::Time => LogicalType::time(false, TimeUnit::MICROS),
            Self::Timestamp { is_utc } => LogicalType::timestamp(is_utc, TimeUnit::MICROS),
            Self::Uuid => LogicalType::Uuid,
            Self::Json => LogicalType::Json,
            Self::Text => LogicalType::String,
        })
    }

    pub fn node(self, name: &str, repetition: Repetition) -> Result<Node> {
        let mut node = Node::primitive_type_builder(name, self.physical()).with_logical_type(self.logical());
        if self.physical() == Physical::FIXED_LEN_BYTE_ARRAY {
            node = node.with_length(16);
        }
        if let Self::Decimal { precision, scale } = self {
            node = node.with_precision(precision as i32).with_scale(scale as i32);
        }
        node.with_repetition(repetition).build()
    }
}

fn integer(base_type: &str) -> Type {
    let word = base_type.split(['(', ' ']).next().unwrap_or_default();
    let bits = match word {
        "tinyint" => 8,
        "smallint" | "year" => 16,
        "mediumint" | "int" | "integer" | "oid" => 32,
        _ => 64,
    };
    Type::Integer { bits, is_signed: word != "oid" && !base_type.contains("unsigned") }
}

/// From `numeric(10,2)` or `decimal(10,2) unsigned`. PostgreSQL's scale can be negative, or above the precision.
fn decimal(base_type: &str) -> Option<Type> {
    let (limits, _) = base_type.split_once('(')?.1.split_once(')')?;
    let (precision, scale) = limits.split_once(',').unwrap_or((limits, "0"));
    let (precision, scale): (u16, i16) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    let (precision, places) = (u32::from(precision), u32::from(scale.unsigned_abs()));
    let (precision, scale) = if scale < 0 { (precision + places, 0) } else { (precision.max(places), places) };
    (1..=MOST_DIGITS).contains(&precision).then_some(Type::Decimal { precision, scale })
}
