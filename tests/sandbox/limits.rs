//! Time, memory and the log.

use std::time::Instant;

use crate::support::probes::probe_transform;
use crate::support::{Pipeline, workload};

#[test]
fn a_trap_a_loop_and_a_leak_each_stop_the_run_and_lose_nothing() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    workload::insert(&db, 1..=2);
    for (config, limit, words) in [
        (
            "action = 'panic', token = 'hunter2'",
            "",
            ["gave up with the token [secret]", "trapped on the insert of public.items with id"],
        ),
        ("action = 'hoard'", "memory = '16MiB'", ["backtrace", "keeps handles on more than its `memory`"]),
        ("action = 'spin'", "timeout = '2s'", ["probe_transform", "`timeout` of 2s"]),
        ("action = 'leak'", "memory = '16MiB'", ["probe_transform", "`memory` limit of 16.0 MiB"]),
    ] {
        pipeline
            .transforms(&probe_transform(config, limit))
            .try_catch_up()
            .exits(1)
            .logs(&words)
            .never_shows(&["hunter2"]);
    }
    pipeline.transforms("").catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 2]);
}

#[test]
fn what_a_plugin_makes_the_host_hold_is_bounded_too() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    workload::insert(&db, 1..=1);
    for (action, words) in [
        ("flood-rows", "`memory` limit"),
        ("flood-values", "`memory` limit"),
        ("hoard-shapes", "`memory` limit"),
        ("hoard-failures", "`memory` limit"),
        ("hoard-state", "its state is over its `memory` limit"),
        ("flood-counters", "100 counters"),
        ("long-name", "name"),
        ("long-key", "key"),
        ("wide-table", "columns"),
    ] {
        println!("with {action}");
        pipeline.transforms(&probe_transform(&format!("action = '{action}'"), "memory = '16MiB'"));
        pipeline.try_catch_up().fails(1, &["probe_transform", "trapped on the insert of public.items", words]);
    }
    pipeline.transforms("").catch_up();
    assert_eq!(pipeline.ids("insert"), [1]);
}

#[test]
fn a_flood_of_logs_and_prints_is_thinned_out_for_each_plugin() {
    let db = workload::shop(1);
    let mut pipeline = Pipeline::new(&db);
    let names = ["babbler", "prattler"];
    let sections = names.map(|name| probe_transform("action = 'flood-log'", &format!("name = '{name}'")));
    let began = Instant::now();
    let outcome = pipeline.transforms(&sections.concat()).catch_up();
    let most = 200 + 20 * (began.elapsed().as_secs() as usize + 1);
    for name in names {
        let lines_with =
            |text: &str| outcome.stderr.lines().filter(|it| it.contains(name) && it.contains(text)).count();
        let shown = lines_with("chatter ");
        assert!((200..=most).contains(&shown), "{shown} lines of {name} are shown");
        assert_eq!(["chatter 0 logged", "chatter 0 printed", "chatter 0 muttered"].map(lines_with), [1; 3]);
        assert!((1..=most).contains(&lines_with("lines were left out")), "{}", outcome.stderr);
    }
    assert_eq!((outcome.stdout.as_str(), pipeline.ids("read")), ("", vec![1]));
}
