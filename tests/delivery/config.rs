//! Settings that can't work are refused, and risky ones warned of.

use super::kit::{FILE, KEEP_LETTERS, gate, numbering_gate};
use crate::support::Pipeline;
use crate::support::workload::shop;

#[test]
fn settings_that_cannot_work_are_refused_before_anything_is_made() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    for (transforms, of_sink, words) in [
        (gate("workers = 0"), "", "workers"),
        (gate("workers = 1025"), "", "workers"),
        (gate("workers = 4\ncapacity = 3"), "", "capacity"),
        (gate("retry-for = '1m'"), "", "retry-for"),
        (numbering_gate("workers = 2"), "", "keeps state"),
        (numbering_gate("") + &gate(""), "", "its own `name`"),
        (gate("") + &gate(KEEP_LETTERS), "", "its own `name`"),
        ("[dead-letters]\nmax-size = 'plenty'".into(), "", "max-size"),
        (String::new(), "on-error = 'stop'\nretry-for = '1m'", "retry-for"),
        (String::new(), "on-error = 'ignore'", "dead-letter"),
        (String::new(), "max-rows = 0", "max-rows"),
        (String::new(), "flush.rate = 0", "rate"),
        (String::new(), "workers = 2", "workers"),
    ] {
        println!("with {transforms}{of_sink}");
        pipeline.transforms(&transforms).sinks(&format!("{FILE}{of_sink}"));
        pipeline.try_catch_up().fails(2, &["tailrace.toml:", words]);
    }
    db.assert_left_with(&[]);
}

#[test]
fn check_warns_of_dead_letters_that_would_hold_what_a_later_mask_hides() {
    let db = shop(0);
    let mask = "[[transform]]\nname = 'veil'\nplugin = 'mask'\nconfig.columns = ['public.items.note']\n";
    let mut pipeline = Pipeline::new(&db);
    for (chain, warnings) in [
        (format!("{}{mask}", gate(KEEP_LETTERS)), 1),
        (format!("{mask}{}", gate(KEEP_LETTERS)), 0),
        (format!("{}{mask}", gate("")), 0),
    ] {
        let report = pipeline.transforms(&chain).command(&["check"]).succeeds().stdout;
        let warns = |line: &&str| ["warning", "dead letters", "veil"].iter().all(|word| line.contains(word));
        assert_eq!(report.lines().filter(warns).count(), warnings, "{report}");
    }
}
