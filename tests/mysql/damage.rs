//! An event that can't be read stops the run at a position in its transaction, and no row is skipped.

use std::fs;
use std::ops::Range;

use super::kit::{FLAVOURS, MYSQL, assert_inserted_once, caught_up, on, own_shop};
use crate::support::workload::insert;
use crate::support::{Kind, Server};

/// Where an event's header has its type.
const TYPE: usize = 4;

/// Where each event of the second insert's transaction lies, up to the one of this type.
fn events_up_to(db: &Server, file: &str, kind: &str) -> Vec<Range<usize>> {
    let listing = db.sql(&format!("SHOW BINLOG EVENTS IN '{file}'"));
    let events: Vec<Vec<_>> = listing.lines().map(|line| line.split('\t').collect()).collect();
    let is = |event: &[&str], kind| event.get(2).is_some_and(|found| found.starts_with(kind));
    let last = (0..events.len()).filter(|&index| is(&events[index], kind)).nth(1).unwrap();
    let first = events[..last].iter().rposition(|event| is(event, "Gtid")).unwrap();
    events[first..=last].iter().map(|event| event[1].parse().unwrap()..event[4].parse().unwrap()).collect()
}

/// An event's type, what is done to its bytes, and what the error must name beside the position.
type Damage = (&'static str, fn(&mut [u8]), &'static [&'static str]);

/// Damages the second of three transactions in each way, and then mends it.
fn stops_at_each(kind: Kind, settings: &[&str], damages: &[Damage]) {
    let db = own_shop(kind, settings, 0);
    let pipeline = caught_up(&db);
    (1..=3).for_each(|id| insert(&db, id..=id));
    let file = db.log_end().0;
    db.sql("FLUSH BINARY LOGS");
    let sound = fs::read(db.file(&file)).unwrap();

    for &(event, damage, words) in damages {
        let events = events_up_to(&db, &file, event);
        let mut damaged = sound.clone();
        damage(&mut damaged[events.last().unwrap().clone()]);
        fs::write(db.file(&file), damaged).unwrap();
        let log = pipeline.try_catch_up().fails(1, words).stderr;
        let message = log.rsplit("error: ").next().unwrap();
        assert!(events.iter().any(|event| message.contains(&format!("{file}:{}", event.start))), "{events:?}: {log}");
        assert!(pipeline.ids("insert").iter().all(|&id| id == 1), "{:?}", pipeline.rows());
        fs::write(db.file(&file), &sound).unwrap();
    }
    pipeline.catch_up();
    assert_inserted_once(&pipeline, 3);
}

/// Where the text column's value begins. Its length is in the two bytes before.
fn note(event: &[u8]) -> usize {
    event.windows(6).position(|bytes| bytes == b"item 2").unwrap()
}

#[test]
fn a_flipped_bit_fails_the_checksum() {
    let damages: [Damage; 3] = [
        ("Write_rows", |event| event[note(event)] ^= 1, &["checksum", "shop.items"]),
        // The table's name, which could otherwise pass for that of one that is not captured.
        ("Table_map", |event| event[34] ^= 1, &["checksum"]),
        ("Xid", |event| event[20] ^= 1, &["checksum"]),
    ];
    on(FLAVOURS, |kind| stops_at_each(kind, &[], &damages));
}

#[test]
fn without_checksums_an_event_that_makes_no_sense_is_still_caught() {
    let damages: [Damage; 4] = [
        ("Write_rows", |event| event[note(event) - 1] = 0x7f, &["shop.items"]),
        // A table id that no map has given.
        ("Write_rows", |event| event[22] ^= 0x40, &[]),
        ("Write_rows", |event| event[TYPE] = 120, &[]),
        // The first column's type.
        ("Table_map", |event| event[41] = 120, &["shop.items"]),
    ];
    on(FLAVOURS, |kind| stops_at_each(kind, &["binlog-checksum=NONE"], &damages));
}

#[test]
fn a_damaged_compressed_transaction_does_not_vanish() {
    let db = own_shop(MYSQL, &["binlog-checksum=NONE", "binlog-transaction-compression=ON"], 0);
    let pipeline = caught_up(&db);
    insert(&db, 1..=100);
    insert(&db, 101..=200);
    let file = db.log_end().0;
    db.sql("FLUSH BINARY LOGS");
    let mut log = fs::read(db.file(&file)).unwrap();
    let frame = log.windows(4).position(|bytes| bytes == [0x28, 0xb5, 0x2f, 0xfd]).expect("zstd's magic number");
    log[frame] = 0;
    fs::write(db.file(&file), log).unwrap();
    pipeline.try_catch_up().fails(1, &[&file]);
    assert_inserted_once(&pipeline, 0);
}
