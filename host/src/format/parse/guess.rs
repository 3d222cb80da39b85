//! A shape for a table that has no `schema` event, from the look of its rows.

use rustc_hash::FxHashMap;

use super::{Line, fields};
use crate::change::{Column, Kind, Shape, TableId, json};

#[derive(Default)]
pub struct Guess {
    /// A column has no kind while all its values are null.
    columns: Vec<(String, Option<Kind>)>,
    indexes: FxHashMap<String, usize>,
    key: Option<Vec<String>>,
    /// A line that tailrace wrote would have shown a key if there were one.
    is_recorded: bool,
}

impl Guess {
    pub fn observe(&mut self, line: &Line<'_>) {
        let values = [&line.after, &line.before, &line.key].into_iter().flatten().flat_map(|fields| &fields.0);
        let omitted = line.omitted.iter().flatten().map(|name| (name.as_str(), "null"));
        for (name, value) in values.map(|(name, value)| (&**name, *value)).chain(omitted) {
            let at = *self.indexes.entry(name.into()).or_insert(self.columns.len());
            if at == self.columns.len() {
                self.columns.push((name.into(), None));
            }
            let kind = &mut self.columns[at].1;
            *kind = kind.iter().copied().chain(kind_of(value)).reduce(common_kind);
        }
        let key = || Some(line.key.as_ref()?.0.iter().map(|(name, _)| name.to_string()).collect());
        self.key = self.key.take().or_else(key);
        self.is_recorded |= line.id.is_some();
    }

    /// Where short lines show no key, it is the column `id`, if there is one.
    pub fn shape(&self, id: TableId, schema: &str, name: &str) -> Shape {
        let key = self.key.clone().unwrap_or_else(|| Vec::from_iter((!self.is_recorded).then(|| "id".into())));
        let column = |(id, (name, kind)): (_, &(String, Option<Kind>))| {
            let (kind, nullable) = (kind.unwrap_or(Kind::Text), !key.contains(name));
            Column { id, name: name.clone(), kind, source_type: usual_type(kind).into(), base_type: None, nullable }
        };
        let columns: Vec<Column> = (1..).zip(&self.columns).map(column).collect();
        let key = key.iter().filter_map(|name| Some(columns[*self.indexes.get(name)?].id)).collect();
        Shape { id, schema: schema.into(), name: name.into(), columns, key, ..Shape::default() }
    }
}

fn kind_of(value: &str) -> Option<Kind> {
    Some(match value.as_bytes().first()? {
        b'n' => return None,
        b't' | b'f' => Kind::Boolean,
        b'{' => Kind::Json,
        b'[' => Kind::Array,
        b'"' => fields::string(value).map_or(Kind::Json, |text| kind_of_text(&text)),
        _ if value.parse::<i64>().is_ok() => Kind::Integer,
        _ if value.parse::<u64>().is_ok() => Kind::Unsigned,
        _ if value.contains(['.', 'e', 'E']) => Kind::Float64,
        _ => Kind::Json,
    })
}

fn kind_of_text(text: &str) -> Kind {
    let pattern = |is_digit: fn(&char) -> bool| -> String {
        text.chars().take(40).map(|letter| if is_digit(&letter) { '0' } else { letter }).collect()
    };
    let digits = pattern(char::is_ascii_digit);
    let fraction = digits.strip_prefix("0000-00-00T00:00:00").map(|rest| rest.trim_start_matches(['.', '0']));
    match fraction {
        Some("") => Kind::Datetime,
        Some("Z") => Kind::Timestamp,
        _ if digits == "0000-00-00" => Kind::Date,
        _ if pattern(char::is_ascii_hexdigit) == "00000000-0000-0000-0000-000000000000" => Kind::Uuid,
        _ if text.contains('.') && json::is_decimal(text) => Kind::Decimal,
        _ => Kind::Text,
    }
}

/// The kind that holds the values of both.
fn common_kind(one: Kind, other: Kind) -> Kind {
    use Kind::{Date, Datetime, Decimal, Float64, Integer, Json, Text, Timestamp, Unsigned, Uuid};
    let is_string = |kind| matches!(kind, Text | Decimal | Date | Datetime | Timestamp | Uuid);
    match (one, other) {
        _ if one == other => one,
        (Integer, Unsigned) | (Unsigned, Integer) => Unsigned,
        (Integer | Unsigned | Float64, Integer | Unsigned | Float64) => Float64,
        _ if is_string(one) && is_string(other) => Text,
        _ => Json,
    }
}

/// As PostgreSQL spells it.
pub(super) fn usual_type(kind: Kind) -> &'static str {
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
