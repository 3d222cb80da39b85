//! The copy follows schema changes, and loses values only with `destructive-ddl`.

use super::kit::{ALL_PAIRS, POSTGRES, assert_copied, assert_same_rows, key, layout, on_pairs, pick, query};
use super::kit::{sink_at, swap_columns};
use crate::mysql::kit::MYSQL;
use crate::support::{Pipeline, Server};

/// Each table meets one kind of change, and then a row, without which PostgreSQL's log would not show it.
fn evolve(source: &Server, copy: &Server, pipeline: &Pipeline) {
    let create = |(table, columns, values): (&str, &str, &str)| {
        format!("CREATE TABLE {table} (id int PRIMARY KEY, {columns}); INSERT INTO {table} VALUES (1, {values});")
    };
    let tables = [
        ("grown", "v int", "10"),
        ("drafts", "v int", "10"),
        ("crossed", "a int, b varchar(9)", "10, 'was b'"),
        ("blue", "v varchar(9)", "'was blue'"),
        ("green", "n int", "10"),
        ("widened", "n int", "10"),
        ("narrowed", "price decimal(6,2)", "1.26"),
        ("rekeyed", "code int NOT NULL", "10"),
        ("thinned", "spare int, v int", "10, 11"),
        ("reused", "v int", "10"),
        ("gone", "v int", "10"),
        ("remade", "v int", "10"),
    ];
    source.sql(&tables.map(create).concat());
    pipeline.catch_up();

    source.sql(&swap_columns(source, "crossed"));
    source.sql(pick(
        source,
        "BEGIN;
         ALTER TABLE blue RENAME TO aside; ALTER TABLE green RENAME TO blue; ALTER TABLE aside RENAME TO green;
         COMMIT;
         ALTER TABLE widened ALTER n TYPE bigint;
         ALTER TABLE narrowed ALTER price TYPE decimal(6,1);
         ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (code)",
        "RENAME TABLE blue TO aside, green TO blue, aside TO green;
         ALTER TABLE widened MODIFY n bigint;
         ALTER TABLE narrowed MODIFY price decimal(6,1);
         ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (code)",
    ));
    source.sql(
        "INSERT INTO crossed (id, a, b) VALUES (2, 'is a', 20);
         INSERT INTO blue VALUES (2, 20);
         INSERT INTO green VALUES (2, 'is green');
         INSERT INTO widened VALUES (2, 5000000000);
         INSERT INTO narrowed VALUES (2, 2.5);
         INSERT INTO rekeyed VALUES (1, 20); UPDATE rekeyed SET code = 11 WHERE code = 10;
         ALTER TABLE grown ADD colour varchar(9); INSERT INTO grown VALUES (2, 20, 'red');
         ALTER TABLE drafts RENAME TO notes; ALTER TABLE notes RENAME COLUMN v TO w; INSERT INTO notes VALUES (2, 20);
         ALTER TABLE thinned DROP spare; INSERT INTO thinned VALUES (2, 21); UPDATE thinned SET v = 12 WHERE id = 1;
         ALTER TABLE reused DROP v; INSERT INTO reused VALUES (2);
         DROP TABLE gone, remade;
         CREATE TABLE remade (code varchar(9) PRIMARY KEY); INSERT INTO remade VALUES ('second')",
    );
    pipeline.catch_up();
    assert_same_rows(source, copy);

    source.sql(
        "ALTER TABLE reused ADD v varchar(9); INSERT INTO reused VALUES (3, 'new');
         DROP TABLE remade; CREATE TABLE remade (id int PRIMARY KEY, v int); INSERT INTO remade VALUES (3, 30)",
    );
    pipeline.catch_up();
    assert_eq!(key(copy, "rekeyed"), ["code"]);
}

#[test]
fn with_destructive_ddl_the_copy_has_just_what_the_source_has() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        // With no more than the privileges that the manual names.
        let on_postgres = "DO $$ BEGIN CREATE ROLE tailrace LOGIN; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
             DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO tailrace', current_database()); END $$;
             GRANT CREATE ON SCHEMA public TO tailrace";
        let on_mysql = "SET sql_log_bin = 0; CREATE USER IF NOT EXISTS tailrace;
             GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON * TO tailrace";
        copy.sql(pick(copy, on_postgres, on_mysql));
        evolve(source, copy, pipeline.sinks(&sink_at(copy, &copy.url_as("tailrace"), "config.destructive-ddl = true")));
        assert_copied(source, copy);
    });
}

#[test]
fn by_default_what_the_source_drops_or_rounds_is_kept_aside() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        evolve(source, copy, pipeline);
        assert_same_rows(source, copy);

        let leftovers: [(&str, &[&str], &[&str]); 6] = [
            ("narrowed", &["id", "price_old"], &["1|1.26", "2|NULL"]),
            ("thinned", &["id", "spare"], &["1|10", "2|NULL"]),
            ("reused", &["id", "v_old"], &["1|10", "2|NULL", "3|NULL"]),
            ("gone", &["id", "v"], &["1|10"]),
            ("remade_old", &["id", "v"], &["1|10"]),
            ("remade_old2", &["code"], &["second"]),
        ];
        let mut expected = layout(source);
        for (table, columns, rows) in leftovers {
            assert_eq!(query(copy, &format!("SELECT {} FROM {table}", columns.join(", "))), rows, "in {table}");
            expected.entry(table.into()).or_default().extend(columns.iter().map(|&column| column.to_owned()));
        }
        assert_eq!(layout(copy), expected);
    });
}

#[test]
fn mysqls_types_follow_the_room_in_a_row_and_in_a_key() {
    on_pairs(&[[POSTGRES, MYSQL]], |source, copy, pipeline| {
        source.sql(
            "CREATE TABLE wide (id int PRIMARY KEY, a varchar(5000), b varchar(5000), c varchar(5000));
             CREATE TABLE rekeyed (code text PRIMARY KEY, n int NOT NULL);
             CREATE TABLE paired (code text, n int, PRIMARY KEY (code, n));
             INSERT INTO wide VALUES (1, 'a', 'b', 'c'); INSERT INTO rekeyed VALUES ('a', 1);
             INSERT INTO paired VALUES ('a', 1)",
        );
        pipeline.catch_up();
        source.sql(
            "ALTER TABLE wide ALTER a TYPE varchar(8000), ALTER b TYPE varchar(4000);
             ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (n);
             ALTER TABLE paired ALTER n TYPE bigint;
             INSERT INTO wide VALUES (2, repeat('a', 8000), 'b', 'c'); INSERT INTO rekeyed VALUES (repeat('b', 800), 2);
             INSERT INTO paired VALUES ('b', 5000000000)",
        );
        pipeline.catch_up();
        assert_same_rows(source, copy);
        assert_eq!(query(copy, "SELECT id, b_old FROM wide"), ["1|b", "2|NULL"]);
    });
}

#[test]
fn a_change_that_mysql_refuses_is_made_once_when_the_table_is_mended() {
    on_pairs(&[[MYSQL, MYSQL]], |source, copy, pipeline| {
        source.sql("CREATE TABLE t (id int PRIMARY KEY, a int, v int, f double); INSERT INTO t VALUES (1, 2, 3, 1.26)");
        pipeline.catch_up();
        copy.sql("ALTER TABLE t ADD CONSTRAINT positive CHECK (a > 0), ADD INDEX by_v (v)");
        source.sql("ALTER TABLE t RENAME COLUMN a TO b, MODIFY v blob, MODIFY f double(5,1)");
        // Each repair also changes the table's columns, as the refused statement would have.
        for repair in ["DROP CHECK positive, ADD own int", "DROP INDEX by_v, DROP own"] {
            pipeline.try_catch_up().fails(1, &["made anew"]);
            copy.sql(&format!("ALTER TABLE t {repair}"));
        }
        pipeline.catch_up();
        assert_same_rows(source, copy);
        assert_eq!(query(copy, "SELECT * FROM t"), ["1|2|3|1.3|3|1.26"]);
    });
}
