//! Changes that are applied in sets give what they would give one by one.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::kit::{ALL_PAIRS, SAME_KIND, assert_copied, on_pairs, pick, query};
use crate::support::workload::{Workload, fill, insert};

/// Changes among three keys of `documents`, from `first`. `held` has the keys that the table has.
fn history(rng: &mut Rng, first: i64, held: &mut BTreeSet<i64>) -> String {
    let change = |_| {
        let (id, other, n) = (first + rng.i64(0..3), first + rng.i64(0..3), rng.u16(..));
        let body = format!("repeat('{n:07} ', 300)");
        if held.insert(id) {
            return format!("INSERT INTO documents VALUES ({id}, {n}, {body});");
        }
        let set = [format!("n = {n}"), format!("body = {body}"), format!("n = {n}, body = {body}")];
        let set = &set[rng.usize(..set.len())];
        if rng.u8(..4) == 0 {
            held.remove(&id);
            format!("DELETE FROM documents WHERE id = {id};")
        } else if held.insert(other) {
            held.remove(&id);
            format!("UPDATE documents SET id = {other}, {set} WHERE id = {id};")
        } else {
            format!("UPDATE documents SET {set} WHERE id = {id};")
        }
    };
    (0..6).map(change).collect()
}

/// Each history is short, so that a later change seldom hides a wrong outcome.
#[test]
fn random_changes_of_few_keys_and_many_rows_without_one_leave_the_same_rows() {
    const KEYS: i64 = 120;
    on_pairs(&SAME_KIND, |source, copy, pipeline| {
        Workload::Toasted.create(source, KEYS);
        source.sql(&format!(
            "CREATE TABLE tallies (page int, word varchar(9), n int); {}",
            pick(source, "ALTER TABLE tallies REPLICA IDENTITY FULL", "DO 0")
        ));
        fill(source, "tallies", 0..=299, |i| {
            format!("{}, {}, 0", i / 5, ["'a'", "'a'", "'A'", "'a '", "NULL"][i as usize % 5])
        });
        pipeline.catch_up();

        // One row of a pair, and then all rows but some that a collation takes for others.
        let twin = pick(source, "ctid = (SELECT min(ctid) FROM tallies)", "page = 0 LIMIT 1");
        let tallies = [
            format!("DELETE FROM tallies WHERE {twin}; UPDATE tallies SET n = 1 WHERE page > 1"),
            "UPDATE tallies SET n = 2 WHERE word IS NULL OR md5(word) <> md5('A')".to_owned(),
        ];
        let (mut rng, mut held) = (Rng::with_seed(1), (1..=KEYS).collect::<BTreeSet<_>>());
        for (image, tallies) in ["MINIMAL", "NOBLOB"].into_iter().zip(tallies) {
            let changes: String = (1..=KEYS).step_by(3).map(|first| history(&mut rng, first, &mut held)).collect();
            let setting = pick(source, String::new(), format!("SET binlog_row_image = {image};"));
            source.sql(&format!("{setting} BEGIN; {changes} {tallies}; COMMIT"));
            pipeline.catch_up();
            assert_copied(source, copy);
        }
    });
}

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
