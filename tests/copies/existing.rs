//! A table that the destination has already is used as it is.

use super::kit::{ALL_PAIRS, SAME_KIND, assert_same_rows, on_pairs, pick, query, sink, types};

#[test]
fn its_narrower_types_foreign_key_and_unique_index_stay_and_admit_what_the_sources_do() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        // `children` sorts first, so a snapshot meets it before the rows that it refers to.
        source.sql(
            "CREATE TABLE parents (id int PRIMARY KEY, code varchar(20) UNIQUE, note varchar(9));
             CREATE TABLE children (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parents (id));
             INSERT INTO parents VALUES (1, 'a', 'one'), (2, 'b', 'two'), (3, 'c', 'three');
             INSERT INTO children VALUES (1, 1), (3, 3)",
        );
        copy.sql(
            "CREATE TABLE parents (code varchar(4) UNIQUE, own smallint DEFAULT 7, id smallint PRIMARY KEY);
             CREATE TABLE children (id int PRIMARY KEY, parent smallint, FOREIGN KEY (parent) REFERENCES parents (id))",
        );
        pipeline.catch_up();
        assert_same_rows(source, copy);

        copy.sql("UPDATE parents SET own = 8 WHERE id = 1");
        source.sql(
            "BEGIN;
             UPDATE parents SET code = 'x' WHERE id = 1;
             UPDATE parents SET code = 'a' WHERE id = 2;
             UPDATE parents SET code = 'b' WHERE id = 1;
             COMMIT;
             DELETE FROM children WHERE id = 3;
             DELETE FROM parents WHERE id = 3;
             INSERT INTO parents VALUES (4, 'c', 'four');
             INSERT INTO children VALUES (4, 4)",
        );
        pipeline.catch_up();
        assert_same_rows(source, copy);
        assert_eq!(query(copy, "SELECT id, own FROM parents"), ["1|8", "2|7", "4|7"]);

        let on_mysql = "SET foreign_key_checks = 0; TRUNCATE parents; TRUNCATE children";
        source.sql(pick(source, "TRUNCATE parents, children", on_mysql));
        source.sql("INSERT INTO parents VALUES (5, 'a', 'five')");
        pipeline.catch_up();
        assert_same_rows(source, copy);

        let varchar = pick(copy, "character varying", "varchar");
        let kept = format!("code|{varchar}(4) id|smallint note|{varchar}(9) own|smallint");
        assert_eq!(types(copy, "parents").join(" "), kept);
        for violation in ["INSERT INTO children VALUES (9, 9)", "INSERT INTO parents (id, code) VALUES (9, 'a')"] {
            assert!(copy.session().try_sql(violation).is_err(), "the copy admits {violation}");
        }
    });
}

#[test]
fn on_postgres_a_change_touches_no_inheriting_table_and_no_row_that_its_value_cut_short_would_equal() {
    on_pairs(&SAME_KIND[..1], |source, copy, pipeline| {
        source.sql(
            "CREATE TABLE words (word text); ALTER TABLE words REPLICA IDENTITY FULL;
             CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 0), (2, 0)",
        );
        copy.sql(
            "CREATE TABLE words (word varchar(4)); CREATE TABLE items (id int PRIMARY KEY, n int);
             CREATE TABLE archive () INHERITS (items); INSERT INTO archive VALUES (1, 9), (2, 9)",
        );
        pipeline.sinks(&sink(copy, "on-error = 'dead-letter'")).catch_up();
        source.sql("INSERT INTO words VALUES ('conf'), ('confidential'); DELETE FROM items WHERE id = 1");
        pipeline.catch_up();
        source.sql("DELETE FROM words WHERE word = 'confidential'; TRUNCATE items");
        pipeline.catch_up();
        assert_eq!(query(copy, "TABLE words"), ["conf"]);
        assert_eq!(query(copy, "TABLE items"), ["1|9", "2|9"]);
    });
}
