//! The strictest consumer that the event format allows: it rebuilds tables and fails on any event out of place.

use std::collections::BTreeMap;

use md5::{Digest, Md5};

use super::Json;

type Row = BTreeMap<String, Json>;

/// The sorted rows of each table that has any. Tables in the default schema go by their bare names.
#[derive(Debug, PartialEq)]
pub struct Tables(BTreeMap<String, Vec<Json>>);

impl Tables {
    fn new(tables: impl Iterator<Item = (String, Vec<Json>)>) -> Self {
        let mut tables: BTreeMap<_, _> = tables.filter(|(_, rows)| !rows.is_empty()).collect();
        tables.values_mut().for_each(|rows| rows.sort());
        Self(tables)
    }

    /// Reads `{"table": [row, …], …}`.
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        Self::new(Json::parse(text).members().map(|(name, rows)| (name.to_owned(), rows.items().to_vec())))
    }

    /// Applies events in the native format, one a line.
    pub fn replay(lines: &str) -> Self {
        Self::replay_in("public", lines)
    }

    /// As `replay`, with another default schema.
    pub fn replay_in(schema: &str, lines: &str) -> Self {
        Self::replay_on(Replica { default_schema: schema.into(), ..Replica::default() }, lines)
    }

    /// As `replay_in`, for a worker's output.
    pub fn replay_by_key(schema: &str, lines: &str) -> Self {
        Self::replay_on(Replica { default_schema: schema.into(), is_by_key: true, ..Replica::default() }, lines)
    }

    fn replay_on(mut replica: Replica, lines: &str) -> Self {
        for (number, line) in (1..).zip(lines.lines()) {
            if let Err(fault) = replica.apply(&Json::parse(line)) {
                panic!("{fault}, at line {number}: {line:.600}");
            }
        }
        let rows = |table: Table| table.rows.into_values().flatten().map(Json::Object).collect();
        Self::new(replica.tables.into_iter().map(|(name, table)| (name, rows(table))))
    }

    /// Replaces each string whose digest occurs in `text` with `{"$md5": digest}`, also inside JSON objects.
    pub fn abbreviated_as_in(mut self, text: &str) -> Self {
        self.0.values_mut().flatten().for_each(|row| abbreviate(row, text));
        Self::new(self.0.into_iter())
    }

    /// Only the tables and columns that `model` has.
    pub fn cut_down_to(self, model: &Self) -> Self {
        Self::new(self.0.into_iter().filter_map(|(name, rows)| {
            let columns = to_row(model.0.get(&name)?.first()?);
            let cut = |row: &Json| to_row(row).into_iter().filter(|(name, _)| columns.contains_key(name)).collect();
            Some((name, rows.iter().map(cut).map(Json::Object).collect()))
        }))
    }

    /// Like `assert_eq!`, but shows only the first few rows that differ.
    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self, origin: &str) {
        let mut surplus = BTreeMap::<_, i64>::new();
        for (tables, sign) in [(self, 1), (expected, -1)] {
            for (name, rows) in &tables.0 {
                rows.iter().for_each(|row| *surplus.entry((name, row)).or_default() += sign);
            }
        }
        let describe = |what: &str, sign: i64| {
            let rows: Vec<_> = surplus.iter().filter(|(_, count)| count.signum() == sign).collect();
            let shown = rows.iter().take(8).map(|((name, row), count)| format!("\n  {} × {name} {row:?}", count.abs()));
            format!("{} {what}{}", rows.len(), shown.collect::<String>())
        };
        assert!(self == expected, "rows from {origin} differ:\n{}\n{}", describe("missing", -1), describe("extra", 1));
    }
}

fn abbreviate(value: &mut Json, text: &str) {
    match value {
        Json::Object(members) => members.values_mut().for_each(|member| abbreviate(member, text)),
        Json::String(long) => {
            let digest = hex::encode(Md5::digest(long.as_bytes()));
            if text.contains(&digest) {
                *value = Json::Object([("$md5".into(), Json::String(digest))].into());
            }
        }
        _ => {}
    }
}

#[derive(Default)]
struct Replica {
    default_schema: String,
    tables: BTreeMap<String, Table>,
    /// A worker's ids rise only for each key.
    is_by_key: bool,
    last_ids: BTreeMap<Option<(String, Json)>, String>,
}

impl Replica {
    fn apply(&mut self, event: &Json) -> Result<(), String> {
        let op = event.get("op").text();
        let name = self.table_name(event);
        let last_id =
            self.last_ids.entry(self.is_by_key.then(|| (name.clone(), event.get("key").clone()))).or_default();
        match event.get("id") {
            Json::Null if op == "schema" => {}
            Json::String(id) if id > last_id => last_id.clone_from(id),
            _ => return Err(format!("the id does not rise above {last_id:?}")),
        }
        match op {
            "schema" => {
                if let from @ Json::Object(_) = event.get("renamed_from") {
                    let moved = self.tables.remove(&self.table_name(from)).unwrap_or_default();
                    if self.tables.insert(name.clone(), moved).is_some_and(|old| !old.rows.is_empty()) {
                        return Err("a rename overwrites a table that has rows".into());
                    }
                }
                self.tables.entry(name).or_default().reshape(event);
            }
            "drop" => drop(self.tables.remove(&name)),
            _ => self.tables.get_mut(&name).ok_or("no schema event came first")?.change(op, event)?,
        }
        Ok(())
    }

    fn table_name(&self, event: &Json) -> String {
        match (event.get("schema").text(), event.get("table").text()) {
            (schema, table) if schema == self.default_schema => table.to_owned(),
            (schema, table) => format!("{schema}.{table}"),
        }
    }
}

fn to_row(object: &Json) -> Row {
    object.members().map(|(name, value)| (name.to_owned(), value.clone())).collect()
}

fn same_names(row: &Row, names: &[String]) -> bool {
    row.len() == names.len() && names.iter().all(|name| row.contains_key(name))
}

#[derive(Default)]
struct Table {
    columns: Vec<String>,
    key: Vec<String>,
    /// By key, or without one by the whole row, of which there may then be several.
    rows: BTreeMap<Vec<Json>, Vec<Row>>,
}

impl Table {
    fn identity(&self, row: &Row) -> Vec<Json> {
        let names = if self.key.is_empty() { &self.columns } else { &self.key };
        names.iter().map(|name| row.get(name).cloned().unwrap_or(Json::Null)).collect()
    }

    fn reshape(&mut self, event: &Json) {
        let columns = event.get("columns").items().iter().map(|column| column.get("name").text().to_owned()).collect();
        let key = event.get("primary_key").items().iter().map(|name| name.text().to_owned()).collect();
        let renames = event.get("renamed_columns");
        if self.columns == columns && self.key == key && renames.members().next().is_none() {
            return;
        }
        let old = std::mem::replace(self, Self { columns, key, rows: BTreeMap::new() });
        for mut values in old.rows.into_values().flatten() {
            // All leave before any arrives, since two columns may swap names.
            let moved: Vec<_> =
                renames.members().filter_map(|(old, new)| Some((new.text().to_owned(), values.remove(old)?))).collect();
            values.extend(moved);
            let row =
                self.columns.iter().map(|name| (name.clone(), values.remove(name).unwrap_or(Json::Null))).collect();
            self.rows.entry(self.identity(&row)).or_default().push(row);
        }
    }

    fn change(&mut self, op: &str, event: &Json) -> Result<(), String> {
        if op == "truncate" {
            self.rows.clear();
            return Ok(());
        }
        if !same_names(&to_row(event.get("key")), &self.key) {
            return Err(format!("the key is not the announced {:?}", self.key));
        }
        match op {
            "read" | "insert" => self.put(event, Row::new()),
            "update" => self.take(event).and_then(|old| self.put(event, old)),
            "delete" => self.take(event).map(drop),
            _ => Err("the op is unknown".into()),
        }
    }

    /// A keyed row may be missing, as it is when a change overtakes the snapshot.
    fn take(&mut self, event: &Json) -> Result<Row, String> {
        let identity = self.identity(&to_row(event.get(if self.key.is_empty() { "before" } else { "key" })));
        let mut alike = self.rows.remove(&identity).unwrap_or_default();
        let row = alike.pop();
        if !alike.is_empty() {
            self.rows.insert(identity, alike);
        }
        match row {
            None if self.key.is_empty() => Err("the keyless table has no such row".into()),
            row => Ok(row.unwrap_or_default()),
        }
    }

    fn put(&mut self, event: &Json, mut old: Row) -> Result<(), String> {
        let mut row = to_row(event.get("after"));
        for name in event.get("omitted").items().iter().map(Json::text) {
            if row.insert(name.to_owned(), old.remove(name).unwrap_or(Json::Null)).is_some() {
                return Err(format!("{name} is both omitted and given"));
            }
        }
        if !same_names(&row, &self.columns) {
            return Err(format!("the columns are not the announced {:?}", self.columns));
        }
        let alike = self.rows.entry(self.identity(&row)).or_default();
        if !self.key.is_empty() {
            alike.clear();
        }
        alike.push(row);
        Ok(())
    }
}

#[test]
fn a_replay_follows_renames_moved_keys_and_omitted_values() {
    let events = r#"{"op":"schema","schema":"public","table":"t","columns":[{"name":"k"},{"name":"a"},{"name":"b"}],"primary_key":["k"]}
        {"id":"1","op":"read","schema":"public","table":"t","key":{"k":1},"after":{"k":1,"a":"x","b":"y"}}
        {"id":"2","op":"update","schema":"public","table":"t","key":{"k":1},"after":{"k":2,"b":"z"},"omitted":["a"]}
        {"id":"3","op":"schema","schema":"s","table":"u","columns":[{"name":"k"},{"name":"b"},{"name":"a"}],"primary_key":["k"],"renamed_from":{"schema":"public","table":"t"},"renamed_columns":{"a":"b","b":"a"}}"#;
    assert_eq!(Tables::replay(events), Tables::parse(r#"{"s.u": [{"k": 2, "b": "x", "a": "z"}]}"#));
}
