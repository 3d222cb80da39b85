//! Kafka Connect's schemas. Members are in its order, since a key's bytes decide its partition.

use serde_json::{Value, json};

use super::form::{Form, Unit};
use crate::change::Shape;
use crate::format::Context;

/// The text that follows a struct's list of fields.
pub struct Endings {
    /// Up to the payload.
    pub key: String,
    /// Up to the schema of `after`.
    pub before: String,
    /// From that of `after` up to the payload.
    pub envelope: String,
}

impl Endings {
    pub fn new(context: &Context, shape: &Shape) -> Self {
        let is_legal = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
        let topic = format!("{}.{shape}", context.pipeline).replace(|character| !is_legal(character), "_");
        let row = |field: &str| format!(r#","optional":true,"name":"{topic}.Value","field":"{field}"}},"#);
        let block =
            [required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order")];
        let others = [
            source(context.is_postgres),
            json!({
                "type": "struct", "fields": block, "optional": true, "name": "event.block", "version": 1,
                "field": "transaction",
            }),
            required("string", "op"),
            optional("int64", "ts_ms"),
            optional("int64", "ts_us"),
            optional("int64", "ts_ns"),
        ];
        let (after, others) = (row("after"), others.map(|field| field.to_string()).join(","));
        Self {
            key: format!(r#","optional":false,"name":"{topic}.Key"}},"payload":"#),
            before: row("before"),
            envelope: format!(
                r#"{after}{others}],"optional":false,"name":"{topic}.Envelope","version":2}},"payload":"#
            ),
        }
    }
}

impl Form {
    pub fn field(&self, name: &str, is_optional: bool) -> Value {
        let mut schema = self.schema(is_optional);
        schema["field"] = name.into();
        schema
    }

    fn schema(&self, is_optional: bool) -> Value {
        let plain = |kind: &str| json!({"type": kind, "optional": is_optional});
        let named = |kind: &str, name: &str| json!({"type": kind, "optional": is_optional, "name": format!("io.debezium.{name}"), "version": 1});
        let with = |mut schema: Value, parameters: Value| {
            schema["parameters"] = parameters;
            schema
        };
        let decimal = |parameters: Value| {
            let name = "org.apache.kafka.connect.data.Decimal";
            json!({"type": "bytes", "optional": is_optional, "name": name, "version": 1, "parameters": parameters})
        };
        let record = |name: &str, doc: &str, fields: &[Value]| {
            let name = format!("io.debezium.data.{name}");
            json!({"type": "struct", "fields": fields, "optional": is_optional, "name": name, "version": 1, "doc": doc})
        };
        match self {
            Self::Boolean | Self::Flag => plain("boolean"),
            Self::Integer(width) | Self::Float(width) => plain(width),
            Self::Unsigned => plain("int64"),
            Self::Year => named("int32", "time.Year"),
            Self::Decimal { scale, precision } => {
                decimal(json!({"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()}))
            }
            Self::Money => decimal(json!({"scale": "2"})),
            Self::VariableDecimal => record(
                "VariableScaleDecimal",
                "Variable scaled decimal",
                &[required("int32", "scale"), required("bytes", "value")],
            ),
            Self::Text(None) => plain("string"),
            Self::Text(Some(name)) => named("string", &format!("data.{name}")),
            Self::Labels { name, allowed } => {
                with(named("string", &format!("data.{name}")), json!({"allowed": allowed}))
            }
            Self::Bytes => plain("bytes"),
            Self::Bits { length, .. } => with(named("bytes", "data.Bits"), json!({"length": length.to_string()})),
            Self::Date => named("int32", "time.Date"),
            Self::Time(Unit::Millis) => named("int32", "time.Time"),
            Self::Time(Unit::Micros) => named("int64", "time.MicroTime"),
            Self::ZonedTime => named("string", "time.ZonedTime"),
            Self::Timestamp(Unit::Millis) => named("int64", "time.Timestamp"),
            Self::Timestamp(Unit::Micros) => named("int64", "time.MicroTimestamp"),
            Self::ZonedTimestamp(_) => named("string", "time.ZonedTimestamp"),
            Self::Interval => named("int64", "time.MicroDuration"),
            Self::Json | Self::Jsonb | Self::Hstore => named("string", "data.Json"),
            Self::PostgresPoint | Self::MysqlPoint => record(
                "geometry.Point",
                "Geometry (POINT)",
                &[
                    required("double", "x"),
                    required("double", "y"),
                    optional("bytes", "wkb"),
                    optional("int32", "srid"),
                ],
            ),
            Self::Geometry => {
                record("geometry.Geometry", "Geometry", &[required("bytes", "wkb"), optional("int32", "srid")])
            }
            Self::Array(element) => json!({"type": "array", "items": element.schema(true), "optional": is_optional}),
        }
    }
}

fn source(is_postgres: bool) -> Value {
    let phases = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental";
    let mut fields = vec![
        required("string", "version"),
        required("string", "connector"),
        required("string", "name"),
        required("int64", "ts_ms"),
        json!({
            "type": "string", "optional": true, "name": "io.debezium.data.Enum", "version": 1,
            "parameters": {"allowed": phases}, "default": "false", "field": "snapshot",
        }),
        required("string", "db"),
        optional("string", "sequence"),
        optional("int64", "ts_us"),
        optional("int64", "ts_ns"),
    ];
    if is_postgres {
        fields.extend([
            required("string", "schema"),
            required("string", "table"),
            optional("int64", "txId"),
            optional("int64", "lsn"),
            optional("int64", "xmin"),
            optional("string", "origin"),
            optional("int64", "origin_lsn"),
        ]);
    } else {
        fields.extend([
            optional("string", "table"),
            required("int64", "server_id"),
            optional("string", "gtid"),
            required("string", "file"),
            required("int64", "pos"),
            required("int32", "row"),
            optional("int64", "thread"),
            optional("string", "query"),
        ]);
    }
    let name = format!("io.debezium.connector.{}.Source", super::source::connector(is_postgres));
    json!({"type": "struct", "fields": fields, "optional": false, "name": name, "version": 1, "field": "source"})
}

fn required(kind: &str, name: &str) -> Value {
    json!({"type": kind, "optional": false, "field": name})
}

fn optional(kind: &str, name: &str) -> Value {
    json!({"type": kind, "optional": true, "field": name})
}
