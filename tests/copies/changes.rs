//! Changes that are applied in sets give what they would give one by one.

use super::kit::{ALL_PAIRS, assert_copied, on_pairs, pick, query};
use crate::support::workload::{Workload, insert};

#[test]
fn moved_keys_keep_their_omitted_values_and_truncates_keep_their_place() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        for workload in [Workload::Keyed, Workload::Keyless, Workload::Toasted] {
            workload.create(source, 9);
        }
        pipeline.catch_up();
        assert_copied(source, copy);

        source.sql(&format!(
            "{}
             BEGIN;
             UPDATE documents SET id = 0 WHERE id = 1;
             UPDATE documents SET id = 1 WHERE id = 2;
             UPDATE documents SET id = 2 WHERE id = 0;
             COMMIT;
             UPDATE documents SET n = 1 WHERE id = 3;
             UPDATE documents SET id = 30 WHERE id = 3;
             UPDATE documents SET id = 31, n = 2 WHERE id = 30;
             INSERT INTO documents VALUES (3, 0, repeat('new ', 900));
             UPDATE documents SET n = 3 WHERE id = 3;
             DELETE FROM documents WHERE id = 4;
             UPDATE documents SET id = 4 WHERE id = 5;
             UPDATE documents SET body = NULL WHERE id = 6;
             UPDATE documents SET id = 60 WHERE id = 6;
             UPDATE documents SET id = 70 WHERE id = 7;
             DELETE FROM documents WHERE id = 70;
             INSERT INTO documents VALUES (80, 0, repeat('brief ', 900));
             UPDATE documents SET id = 81 WHERE id = 80;
             UPDATE items SET n = 1;
             TRUNCATE items;
             INSERT INTO items VALUES (2, 2, 'after');
             INSERT INTO visits VALUES (1, 0);
             TRUNCATE visits;
             INSERT INTO visits VALUES (1, 0), (1, 0), (1, NULL), (1, NULL), (2, 0);
             UPDATE visits SET page = 3 WHERE n IS NULL;
             DELETE FROM visits WHERE page = 2",
            pick(source, "", "SET binlog_row_image = MINIMAL;")
        ));
        pipeline.catch_up();
        assert_copied(source, copy);
        assert_eq!(query(copy, "SELECT * FROM items"), ["2|2|after"]);
    });
}

#[test]
fn a_second_snapshot_overwrites_rows_and_removes_strays_only_if_it_replaces() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        Workload::Keyed.create(source, 3);
        Workload::Keyless.create(source, 6);
        pipeline.catch_up();
        copy.sql("UPDATE items SET n = 9; DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (7, 7, 'stray')");
        insert(source, 4..=4);

        let tables = format!("{}.*", source.schema());
        pipeline.command(&["snapshot", "start", &tables]).succeeds();
        pipeline.catch_up();
        let items = ["1|0|item 1", "2|0|item 2", "3|0|item 3", "4|0|item 4", "7|7|stray"];
        assert_eq!(query(copy, "SELECT * FROM items"), items);
        assert_eq!(query(copy, "SELECT * FROM visits"), query(source, "SELECT * FROM visits"));

        pipeline.command(&["snapshot", "start", &tables, "--replace"]).succeeds();
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}
