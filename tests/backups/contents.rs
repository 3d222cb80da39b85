//! Dead letters and the transforms' state.

use serde_json::Value;

use super::{await_confirmation, back_up, lose_and_restore, restore};
use crate::delivery::kit::{FILE, KEEP_LETTERS, cue, letter_outline, numbering_gate, started};
use crate::support::workload::{insert, shop};

#[test]
fn a_backup_has_both_and_a_restore_keeps_later_letters_or_says_that_they_are_gone() {
    let db = shop(0);
    let pipeline = started(&db, &numbering_gate(KEEP_LETTERS), FILE);
    cue(&pipeline, "gate", &[r#"apply reject "item 2""#, r#"apply reject "item 4""#]);
    insert(&db, 1..=2);
    pipeline.catch_up();
    back_up(&pipeline);
    insert(&db, 3..=4);
    pipeline.catch_up();
    await_confirmation(&db);

    restore(&pipeline).logs(&["transform `gate` is the backup's"]).never_shows(&["dead letters"]);
    assert_eq!(letter_outline(&pipeline), ["gate: insert 2", "gate: insert 4"]);
    assert_eq!(pipeline.status()["dead_letters"]["count"], 2);

    lose_and_restore(&pipeline).logs(&["dead letters", "snapshot start"]);
    assert_eq!(letter_outline(&pipeline), ["gate: insert 2"]);
    insert(&db, 5..=5);
    pipeline.catch_up();
    let serials: Vec<Value> = pipeline.rows().iter().map(|row| row[2]["serial"].clone()).collect();
    assert_eq!(serials, [1, 3, 3]);
}
