//! Names stay names, and two tables never get one.

use super::kit::{ALL_PAIRS, POSTGRES, assert_copied, layout, on_pairs, pick, query, quoted, sink};
use crate::kit::empty_database;
use crate::mysql::kit::{MYSQL, shop};
use crate::support::workload::create_items;
use crate::support::{Pipeline, Server};

#[test]
fn odd_names_of_tables_and_columns_are_kept() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        let longest = "n".repeat(pick(source, 63, 64).min(pick(copy, 63, 64)));
        let names =
            ["it's \"a.b\"", "back`tick", "Upper", "back\\slash", "upper", "$1", "?", "x; -- %s", "größe", &longest];
        let names = names.map(|name| quoted(source, name));
        // Each name is that of a table, of its key, and of the previous table's other column.
        let for_each = |statements: fn(&str, &str) -> String| {
            let pairs = names.iter().zip(names.iter().cycle().skip(1));
            source.sql(&pairs.map(|(name, other)| statements(name, other)).collect::<String>());
        };
        for_each(|name, other| {
            format!(
                "CREATE TABLE {name} ({name} int PRIMARY KEY, {other} varchar(9));
                 INSERT INTO {name} VALUES (1, '$1 ? ''x'''), (2, 'b'), (3, 'c');"
            )
        });
        pipeline.catch_up();
        assert_copied(source, copy);

        for_each(|name, other| {
            format!(
                "UPDATE {name} SET {name} = 4 WHERE {name} = 1; UPDATE {name} SET {other} = '?' WHERE {name} = 2;
                 DELETE FROM {name} WHERE {name} = 3;"
            )
        });
        let [first, second, third, ..] = &names;
        let (table, column) = (quoted(source, "`new\" ?'"), quoted(source, "$2 \\ `\"'"));
        source.sql(&format!(
            "ALTER TABLE {first} RENAME COLUMN {second} TO {column}; ALTER TABLE {first} RENAME TO {table};
             INSERT INTO {table} VALUES (5, 'e');
             TRUNCATE {third}; ALTER TABLE {third} ADD {column} int; INSERT INTO {third} VALUES (5, 'e', 6)"
        ));
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}

#[test]
fn a_name_that_postgres_would_cut_short_stops_the_run() {
    let (long, copy) = ("n".repeat(64), Server::start());
    for (table, column) in [(long.as_str(), "id"), ("t", long.as_str())] {
        let source = Server::shared(MYSQL);
        source.sql(&format!("CREATE TABLE {table} ({column} int PRIMARY KEY); INSERT INTO {table} VALUES (1)"));
        Pipeline::new(&source).name(source.schema()).sinks(&sink(&copy, "")).try_catch_up().fails(1, &[&long]);
        assert_eq!(layout(&copy).len(), 0);
    }
}

#[test]
fn two_tables_of_one_name_stop_the_run_unless_their_schemas_are_kept() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        create_items(source, 1);
        let other = source.kind().is_mysql().then(|| shop(MYSQL, 2));
        if let Some(other) = &other {
            pipeline.source("tables", &format!("['{}.*', '{}.*']", source.schema(), other.schema()));
        } else {
            source.sql("CREATE SCHEMA other; CREATE TABLE other.items AS SELECT 2 AS id");
            source.sql("ALTER TABLE other.items ADD PRIMARY KEY (id)");
        }
        if [source.kind(), copy.kind()] == [POSTGRES; 2] {
            pipeline.catch_up();
            assert_copied(source, copy);
            assert_eq!(query(copy, "SELECT * FROM other.items"), ["2"]);
        } else {
            pipeline.try_catch_up().fails(1, &["items", "route"]);
            // A restart must not forget whose table it is.
            pipeline.try_catch_up().fails(1, &["items", "route"]);
        }
    });
}

#[test]
fn a_sink_that_names_the_source_writes_to_no_captured_table() {
    for kind in [POSTGRES, MYSQL] {
        let db = empty_database(kind);
        create_items(&db, 1);
        let mut pipeline = Pipeline::new(&db);
        pipeline.name(db.schema()).sinks(&sink(&db, "").replace("127.0.0.1", "localhost"));
        pipeline.try_catch_up().fails(2, &["the source itself", pick(&db, "tailrace.bookkeeping", "_tailrace")]);
        pipeline.source("tables", &format!("['{}.items']", db.schema())).sinks(&sink(&db, ""));
        pipeline.try_catch_up().fails(2, &["the source itself", ".items"]);

        let route = "[[transform]]\nplugin = 'route'\nconfig.rules = [{ from = '*.items', to = '{schema}.copied' }]";
        pipeline.transforms(route).catch_up();
        assert_eq!(query(&db, "SELECT * FROM items UNION ALL SELECT * FROM copied"), ["1|0|item 1"; 2]);
    }
}
