//! A source and a destination of either kind, and ways to read both alike.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::mysql::kit::{MYSQL, on};
use crate::support::{Kind, Pipeline, Server};

pub const POSTGRES: Kind = Kind::NEWEST;
/// Each pair is a source and a destination.
pub const SAME_KIND: [[Kind; 2]; 2] = [[POSTGRES, POSTGRES], [MYSQL, MYSQL]];
pub const CROSSED: [[Kind; 2]; 2] = [[MYSQL, POSTGRES], [POSTGRES, MYSQL]];
pub const ALL_PAIRS: [[Kind; 2]; 4] = [SAME_KIND[0], SAME_KIND[1], CROSSED[0], CROSSED[1]];

/// Runs a test with two empty databases of each pair of kinds, and a pipeline from the first to the second.
#[track_caller]
pub fn on_pairs(pairs: &[[Kind; 2]], test: impl Fn(&Server, &Server, &mut Pipeline)) {
    let servers = RefCell::<[[Option<Server>; 2]; 2]>::default();
    on(pairs.iter().copied().enumerate(), |(number, [from, to])| {
        let mut servers = servers.borrow_mut();
        let [sources, copies] = &mut *servers;
        let name = format!("pair{number}");
        let (source, copy) = (new_database(sources, from, &name), new_database(copies, to, &name));
        test(source, copy, Pipeline::new(source).name(&name).sinks(&sink(copy, "")));
    });
}

fn new_database<'a>([postgres, mysql]: &'a mut [Option<Server>; 2], kind: Kind, name: &str) -> &'a Server {
    if kind.is_mysql() {
        return mysql.insert(Server::shared(kind));
    }
    let db = postgres.get_or_insert_with(Server::start);
    db.switch_to_new_database(name, "");
    db
}

/// The one of two things that is for this server's kind.
pub fn pick<T>(db: &Server, on_postgres: T, on_mysql: T) -> T {
    if db.kind().is_mysql() { on_mysql } else { on_postgres }
}

/// The section of a sink named `copy`, with further lines.
pub fn sink(copy: &Server, rest: &str) -> String {
    sink_at(copy, &copy.url(), rest)
}

pub fn sink_at(copy: &Server, url: &str, rest: &str) -> String {
    format!("[[sink]]\nname = 'copy'\nplugin = '{}'\nconfig.url = '{url}'\n{rest}", pick(copy, "postgres", "mysql"))
}

pub fn quoted(db: &Server, name: &str) -> String {
    let quote = pick(db, "\"", "`");
    format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
}

/// A query's rows, sorted, with `|` between columns, `NULL` for null, and times in UTC.
#[track_caller]
pub fn query(db: &Server, select: &str) -> Vec<String> {
    let setup = pick(db, "\\pset null NULL\nSET timezone = 'UTC';", "SET time_zone = '+00:00';");
    let mut rows: Vec<_> = db.sql(&format!("{setup} {select}")).lines().map(|row| row.replace('\t', "|")).collect();
    rows.sort();
    rows
}

/// The columns of each table in the default schema, but for the sink's own table.
pub fn layout(db: &Server) -> BTreeMap<String, BTreeSet<String>> {
    let select = format!(
        "SELECT table_name, column_name FROM information_schema.columns
         WHERE table_schema = '{}' AND table_name <> '_tailrace'",
        db.schema()
    );
    let mut tables = BTreeMap::<String, BTreeSet<String>>::new();
    for row in query(db, &select) {
        let (table, column) = row.split_once('|').unwrap();
        tables.entry(table.into()).or_default().insert(column.into());
    }
    tables
}

/// `column|type` for each column, by name.
pub fn types(db: &Server, table: &str) -> Vec<String> {
    let on_postgres = format!(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
         WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped"
    );
    let on_mysql = format!(
        "SELECT column_name, column_type FROM information_schema.columns
         WHERE table_schema = DATABASE() AND table_name = '{table}'"
    );
    query(db, &pick(db, on_postgres, on_mysql))
}

/// The columns of a table's primary key, by name.
pub fn key(db: &Server, table: &str) -> Vec<String> {
    let select = format!(
        "SELECT column_name FROM information_schema.key_column_usage
         JOIN information_schema.table_constraints USING (constraint_name, table_schema, table_name)
         WHERE constraint_type = 'PRIMARY KEY' AND table_schema = '{}' AND table_name = '{table}'",
        db.schema()
    );
    query(db, &select)
}

/// The rows of these tables and columns, each after its table's number, in one query.
#[track_caller]
fn contents(db: &Server, tables: &BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, usize> {
    let select = |(number, (table, columns)): (usize, (&String, &BTreeSet<String>))| {
        let columns: Vec<_> = columns.iter().map(|column| quoted(db, column)).collect();
        format!("SELECT 'table {number}', {} FROM {};", columns.join(", "), quoted(db, table))
    };
    let mut counts = BTreeMap::new();
    for row in query(db, &tables.iter().enumerate().map(select).collect::<String>()) {
        *counts.entry(row).or_default() += 1;
    }
    counts
}

/// The copy has the source's rows, as both print them, and may have further tables and columns.
#[track_caller]
pub fn assert_same_rows(source: &Server, copy: &Server) {
    let tables = layout(source);
    let (expected, found) = (contents(source, &tables), contents(copy, &tables));
    let only_in = |these: &BTreeMap<String, usize>, those: &BTreeMap<String, usize>| -> Vec<String> {
        let rows = these.iter().filter(|&(row, count)| those.get(row) != Some(count));
        rows.take(8).map(|(row, count)| format!("{count} × {row:.100}")).collect()
    };
    let (names, missing, extra) = (tables.keys(), only_in(&expected, &found), only_in(&found, &expected));
    assert!(found == expected, "the copy of {names:?} differs\nsource: {missing:#?}\ncopy: {extra:#?}");
}

/// The copy has the source's tables, columns and rows, and no others.
#[track_caller]
pub fn assert_copied(source: &Server, copy: &Server) {
    assert_eq!(layout(copy), layout(source));
    assert_same_rows(source, copy);
}

/// Swaps the names of the columns `a` and `b`.
pub fn swap_columns(db: &Server, table: &str) -> String {
    let rename = format!("ALTER TABLE {table} RENAME COLUMN");
    pick(
        db,
        format!("{rename} a TO aside; {rename} b TO a; {rename} aside TO b"),
        format!("{rename} a TO b, RENAME COLUMN b TO a"),
    )
}

/// Creates a table without a key, whose one column is `n`.
pub fn create_keyless(db: &Server, table: &str) {
    let identity = format!("ALTER TABLE {table} REPLICA IDENTITY FULL");
    db.sql(&format!("CREATE TABLE {table} (n int); {}", pick(db, identity.as_str(), "DO 0")));
}
