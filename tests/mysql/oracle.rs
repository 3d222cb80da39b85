//! What the server itself says of its tables, put into the forms that events must have.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Server, Session, Tables};

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

#[derive(PartialEq)]
pub struct Table {
    pub database: String,
    pub name: String,
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    pub indexes: Vec<String>,
}

impl Table {
    pub fn path(&self) -> String {
        format!("{}.{}", quote(&self.database), quote(&self.name))
    }
}

#[derive(PartialEq)]
pub struct Column {
    pub name: String,
    pub data_type: String,
    pub source_type: String,
    pub nullable: bool,
    pub character_set: Option<String>,
    pub generated: bool,
}

/// A connection in UTC and outside strict mode.
pub struct Oracle(pub Session);

impl Oracle {
    pub fn new(db: &Server) -> Self {
        let mut session = db.session();
        session.sql("SET time_zone = '+00:00', sql_mode = '', foreign_key_checks = 0");
        Self(session)
    }

    /// The tables of these databases, in the order of their names.
    pub fn catalog(&mut self, databases: &[&str]) -> Vec<Table> {
        let list = databases.join("', '");
        let found = self.0.sql(&format!(
            "SELECT table_schema, table_name, column_name, data_type, column_type, is_nullable, character_set_name,
                 extra
             FROM information_schema.columns WHERE table_schema IN ('{list}') ORDER BY ordinal_position"
        ));
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for line in found.lines() {
            let [database, table, name, data_type, column_type, nullable, character_set, extra] = fields(line);
            tables.entry((database, table)).or_default().push(Column {
                name: name.into(),
                data_type: as_mysql8_prints(data_type),
                source_type: as_mysql8_prints(column_type),
                nullable: nullable == "YES",
                character_set: (character_set != "NULL").then(|| character_set.into()),
                generated: extra.contains(" GENERATED"),
            });
        }
        let table = |((database, name), columns): ((&str, &str), _)| {
            self.with_indexes(Table {
                database: database.into(),
                name: name.into(),
                columns,
                key: vec![],
                indexes: vec![],
            })
        };
        tables.into_iter().map(table).collect()
    }

    /// Only `SHOW INDEX` keeps the server's own order, in which the primary key is first.
    fn with_indexes(&mut self, mut table: Table) -> Table {
        let shown = self.0.sql(&format!("SHOW INDEX FROM {}", table.path()));
        let parts: Vec<[&str; 5]> = shown.lines().map(fields).collect();
        for index in parts.chunk_by(|one, other| one[2] == other[2]) {
            let [_, non_unique, name, ..] = index[0];
            let columns: Vec<_> = index.iter().map(|[.., column]| column.to_string()).collect();
            let is_not_null = |name| table.columns.iter().any(|column| &column.name == name && !column.nullable);
            if table.key.is_empty() && non_unique == "0" && columns.iter().all(is_not_null) {
                table.key = columns;
            }
            table.indexes.push(name.into());
        }
        table
    }

    /// Each table's rows, under its name with the database's.
    pub fn rows<'a>(&mut self, tables: impl IntoIterator<Item = &'a Table>) -> Tables {
        let member = |table: &Table| {
            let cells: Vec<_> = table.columns.iter().map(Column::selection).collect();
            let selected = self.0.sql(&format!("SELECT 'row', {} FROM {}", cells.join(", "), table.path()));
            let rows = selected.lines().map(|line| {
                let members = table.columns.iter().zip(line.split('\t').skip(1)).map(|(column, cell)| {
                    let value = if cell == "NULL" { "null".into() } else { column.form(cell) };
                    format!("{}: {value}", json!(column.name))
                });
                format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
            });
            format!(
                "{}: [{}]",
                json!(format!("{}.{}", table.database, table.name)),
                rows.collect::<Vec<_>>().join(", ")
            )
        };
        Tables::parse(&format!("{{{}}}", tables.into_iter().map(member).collect::<Vec<_>>().join(", ")))
    }
}

fn fields<const N: usize>(line: &str) -> [&str; N] {
    let mut fields = line.split('\t');
    [(); N].map(|()| fields.next().unwrap())
}

fn as_mysql8_prints(column_type: &str) -> String {
    // MariaDB tells of compression and of the old temporal formats in a comment.
    let plain = column_type.split(" /*").next().unwrap();
    match plain.split_once('(') {
        Some((name @ ("tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year"), rest))
            if plain != "tinyint(1)" && !rest.ends_with("zerofill") =>
        {
            format!("{name}{}", rest.split_once(')').unwrap().1)
        }
        _ => plain.replace("geometrycollection", "geomcollection"),
    }
}

impl Column {
    fn is_bytes(&self) -> bool {
        ["binary", "blob", "geom", "point", "linestring", "polygon"].iter().any(|word| self.data_type.contains(word))
    }

    /// An expression whose text has no tab or newline.
    fn selection(&self) -> String {
        let name = quote(&self.name);
        match self.data_type.as_str() {
            _ if self.is_bytes() => format!("HEX({name})"),
            // By itself, a FLOAT is printed with six digits, and a DOUBLE(M,D) with D decimals.
            "float" | "double" => format!("{name} * 1e0"),
            "bit" => {
                let width = self.source_type.trim_matches(|c: char| !c.is_ascii_digit());
                format!("HEX(LPAD(BIN({name}), {width}, '0'))")
            }
            _ => format!("HEX(CONVERT({name} USING utf8mb4))"),
        }
    }

    /// The JSON for what `selection` gave.
    fn form(&self, cell: &str) -> String {
        let bytes = match self.data_type.as_str() {
            "float" => return serde_json::to_string(&(cell.parse::<f64>().unwrap() as f32)).unwrap(),
            "double" => return serde_json::to_string(&cell.parse::<f64>().unwrap()).unwrap(),
            _ => hex::decode(cell).unwrap(),
        };
        let text = String::from_utf8_lossy(&bytes);
        let string = match self.data_type.as_str() {
            _ if self.is_bytes() => BASE64_STANDARD.encode(&bytes),
            // MySQL 5.7 escapes neither U+001F nor the line breaks in a blob's base64.
            "json" => return text.replace('\u{1f}', "\\u001f").replace('\n', "\\n"),
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => return without_padding(&text).into(),
            "decimal" => without_padding(&text).into(),
            "time" => without_idle_fraction(&text).into(),
            "datetime" => without_idle_fraction(&text).replace(' ', "T"),
            "timestamp" => without_idle_fraction(&text).replace(' ', "T") + "Z",
            _ => text.into(),
        };
        Value::String(string).to_string()
    }
}

fn without_padding(mut number: &str) -> &str {
    while let [b'0', b'0'..=b'9', ..] = number.as_bytes() {
        number = &number[1..];
    }
    number
}

fn without_idle_fraction(time: &str) -> &str {
    if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time }
}
