//! Changes of shape to follow a test's events. They touch only a column that they add, which no sink can depend on.

use serde_json::{Value, json};

use super::feed::Feed;
use super::output::encode;
use super::records::Records;
use crate::change::{Batch, Cell, Event, Op, Shape};
use crate::format::Encoder;
use crate::format::parse::{Fields, Line};

const ADDED: &str = "added_by_test";
const RENAMED: &str = "renamed_by_test";

/// Each step's events, and when a failure then comes. None if the feed has no row to send again.
pub fn steps(feed: &Feed, is_rejected: impl Fn(&str) -> bool) -> Vec<(&'static str, Records)> {
    let is_fit = |&(batch, event): &(&Batch, &Event)| {
        let is_whole = batch.image(event, event.after).is_some_and(|cells| !cells.contains(&Cell::ABSENT));
        is_whole && feed.ends_with(batch.shape(event)) && !is_rejected(&batch.id(event))
    };
    let Some((batch, event)) = feed.rows().rfind(is_fit) else { return Vec::new() };
    let text = encode(&mut Encoder::default(), &batch.filtered(|other| std::ptr::eq(other, event)));
    let Ok(Line { after: Some(Fields(fields)), .. }) = Line::parse(&text) else { return Vec::new() };
    let (shape, values) = (batch.shape(event), fields.iter().map(|(name, value)| format!("{}:{value}", json!(name))));
    let (old, new) = (shape.name.as_str(), &format!("{}_{RENAMED}", shape.name));
    let (head, values) = (|op: Op, table: &str| head(op, shape, table), values.collect::<Vec<_>>());

    let row = |table: &str, column: Option<&str>| {
        let extra = column.map(|name| format!(r#""{name}":"test""#));
        let image = values.iter().cloned().chain(extra).collect::<Vec<_>>().join(",");
        let before = if event.before.is_some() { format!(r#""before":{{{image}}},"#) } else { String::new() };
        format!(r#"{},{before}"after":{{{image}}}}}"#, head(event.op, table).to_string().trim_end_matches('}'))
    };
    let schema = |table: &str, column: Option<&str>, renames: Value| {
        let mut line = head(Op::Schema, table);
        let extra = column.map(|name| json!({"name": name, "type": "text"}));
        line["columns"] = shape.describe_columns().into_iter().chain(extra).collect();
        (line["primary_key"], line["renamed_columns"]) = (json!(shape.key_names()), renames);
        line["renamed_from"] = json!({"table": old});
        line.to_string()
    };
    let (added, renamed, none) = (Some(ADDED), Some(RENAMED), Value::Null);
    // A row in the old shape comes first each time, since a sink that buffers still holds it at the change.
    let steps = [
        ("after a column is added", vec![row(old, None), schema(old, added, none.clone()), row(old, added)]),
        (
            "after a column is renamed",
            vec![row(old, added), schema(old, renamed, json!({ADDED: RENAMED})), row(old, renamed)],
        ),
        ("after a column is dropped", vec![row(old, renamed), schema(old, None, none.clone()), row(old, None)]),
        ("after the table is renamed", vec![row(old, None), schema(new, None, none), row(new, None)]),
        ("at a `truncate`", vec![head(Op::Truncate, new).to_string()]),
        ("at a `drop`", vec![head(Op::Drop, new).to_string()]),
    ];
    steps.map(|(when, lines)| (when, Records::new("the test's own schema changes", lines.join("\n")))).into()
}

fn head(op: Op, shape: &Shape, table: &str) -> Value {
    json!({"op": op, "schema": shape.schema, "table": table})
}
