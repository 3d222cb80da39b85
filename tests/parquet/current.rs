//! The manual's queries give the rows that the source holds.

use super::kit::{assert_current, current, duck, lake, log};
use crate::support::Server;
use crate::support::workload::{Workload, shop};

#[test]
fn the_queries_follow_deletes_key_changes_truncates_and_omitted_values() {
    let db = Server::start();
    Workload::Toasted.create(&db, 6);
    Workload::Keyless.create(&db, 8);
    db.sql(
        "CREATE TABLE pairs (a int, b text, n int, PRIMARY KEY (a, b)); INSERT INTO pairs VALUES (1, 'x'), (1, 'y')",
    );
    let pipeline = lake(&db);
    let follows = |changes: &str| {
        db.sql(changes);
        pipeline.catch_up();
        for (table, key) in [("documents", Some("id")), ("visits", None), ("pairs", Some("(a, b)"))] {
            assert_current(pipeline.folder.path(), &db, table, key);
        }
    };
    pipeline.catch_up();
    follows(
        "UPDATE documents SET n = 1 WHERE id = 1; UPDATE documents SET n = NULL WHERE id = 1;
         UPDATE documents SET body = NULL WHERE id = 2; UPDATE documents SET n = 2 WHERE id = 2;
         -- Two rows swap keys, and a third takes the key of one that is deleted.
         BEGIN;
         UPDATE documents SET id = 30 WHERE id = 3; UPDATE documents SET id = 3 WHERE id = 4;
         UPDATE documents SET id = 4, n = 4 WHERE id = 30;
         COMMIT;
         DELETE FROM documents WHERE id = 5; UPDATE documents SET id = 5 WHERE id = 6;
         INSERT INTO documents VALUES (6, 6, 'new'), (7, 7, 'brief'); DELETE FROM documents WHERE id = 7;
         UPDATE visits SET n = NULL WHERE page = 1;
         DELETE FROM visits WHERE ctid IN (SELECT min(ctid) FROM visits WHERE page > 0 GROUP BY page);
         UPDATE pairs SET b = 'z', n = 1 WHERE b = 'x'",
    );
    let omitting = format!("SELECT count(*) FROM {} WHERE _omitted = ['body']", log("public/documents"));
    assert_eq!(duck(pipeline.folder.path(), &omitting), ["6"]);
    follows(
        "BEGIN;
         INSERT INTO documents VALUES (8, 8, 'before'); TRUNCATE documents, visits, pairs;
         INSERT INTO documents VALUES (1, 9, 'after'); INSERT INTO visits VALUES (2, 0), (2, 0);
         COMMIT",
    );
}

#[test]
fn a_new_shape_gets_new_files_and_a_replacing_snapshot_mends_a_rename() {
    let (db, key) = (shop(2), Some("id"));
    let pipeline = lake(&db);
    let place = pipeline.folder.path();
    pipeline.catch_up();
    db.sql(
        "INSERT INTO items VALUES (3, 3, 'narrow');
         ALTER TABLE items ADD colour text, ALTER n TYPE bigint;
         INSERT INTO items VALUES (4, 5000000000, 'wide', 'red')",
    );
    pipeline.catch_up();
    assert_eq!(current(place, "items", key), ["1|0|item 1|", "2|0|item 2|", "3|3|narrow|", "4|5000000000|wide|red"]);
    let shapes = "SELECT DISTINCT string_agg(name || ' ' || type, ', ' ORDER BY name)
                  FROM parquet_schema('lake/public/items/*/*.parquet') WHERE name IN ('n', 'colour')
                  GROUP BY file_name ORDER BY 1";
    assert_eq!(duck(place, shapes), ["colour BYTE_ARRAY, n INT64", "n INT32"]);

    db.sql("ALTER TABLE items RENAME TO goods; INSERT INTO goods VALUES (5, 5, 'renamed', 'blue')");
    pipeline.catch_up().logs(&["public/goods has its earlier rows under another name"]);
    assert_eq!(current(place, "items", key), [""; 0]);
    assert_eq!(current(place, "goods", key), ["5|5|renamed|blue"]);
    assert_eq!(duck(place, &format!("SELECT count(DISTINCT _table) FROM {}", log("public/*"))), ["1"]);
    pipeline.command(&["snapshot", "start", "public.goods", "--sink", "parquet", "--replace"]).succeeds();
    pipeline.catch_up();
    assert_current(place, &db, "goods", key);

    db.sql("DROP TABLE goods");
    pipeline.catch_up();
    assert_eq!(current(place, "goods", key), [""; 0]);
}
