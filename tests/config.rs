//! The config file: what it accepts, and how it points at a mistake.

use crate::support::workload::shop;
use crate::support::{Pipeline, ids, parse_lines};

const CONFIG: &str = r#"name = "shop"

[source]
url = "${SHOP_URL}"
start = "initial"
snapshot = { workers = 2 }

[[sink]]
plugin = "file"
config = { path = "out/changes.jsonl" }
flush = { interval = "1s" }
"#;

#[test]
fn a_mistake_is_given_its_line_and_the_nearest_valid_word() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.env("SHOP_URL", &db.url());
    let mistakes: [(&str, &str, &[&str]); 15] = [
        ("start =", "strat =", &["tailrace.toml:5", "strat", "start"]),
        ("workers", "wrokers", &["tailrace.toml:6", "wrokers", "workers"]),
        ("flush", "flsuh", &["tailrace.toml:11", "flsuh", "flush"]),
        ("path", "pth", &["tailrace.toml:10", "pth", "path"]),
        ("\"file\"", "\"fiel\"", &["tailrace.toml:9", "fiel", "file"]),
        ("initial", "yesterday", &["tailrace.toml:5", "initial", "snapshot", "latest"]),
        ("initial", "earliest", &["earliest"]),
        ("SHOP_URL", "UNSET_URL", &["tailrace.toml:4", "UNSET_URL"]),
        ("SHOP_URL", "file:absent", &["absent"]),
        ("= 2", "= \"two\"", &["tailrace.toml:6", "workers"]),
        ("SHOP_URL", "SHOP_URL:-${OTHER}", &["tailrace.toml:4", "inside another"]),
        ("= 2", "= 0", &["tailrace.toml:6", "workers"]),
        ("1s", "soon", &["tailrace.toml:11", "interval"]),
        ("[source]", "[source", &["tailrace.toml:3"]),
        ("url = \"${SHOP_URL}\"", "", &["tailrace.toml", "url"]),
    ];
    for (right, wrong, words) in mistakes {
        pipeline.write("tailrace.toml", CONFIG.replace(right, wrong));
        pipeline.try_catch_up().fails(2, words);
    }
    db.assert_left_with(&[]);
}

#[test]
fn a_missing_oversized_or_binary_file_is_refused() {
    let pipeline = Pipeline::new(&shop(0));
    pipeline.command(&["run", "-c", "absent.toml"]).fails(2, &["absent.toml"]);
    pipeline.write("tailrace.toml", format!("{CONFIG}#{}", "x".repeat(1 << 20)));
    pipeline.try_catch_up().fails(2, &["tailrace.toml", "1 MiB"]);
    pipeline.write("tailrace.toml", b"name = \"\xff\xfe\0\"");
    pipeline.try_catch_up().fails(2, &["tailrace.toml"]);
    pipeline.write("tailrace.toml", format!("name = {}", "[".repeat(100_000)));
    pipeline.try_catch_up().fails(2, &["tailrace.toml"]);
}

#[test]
fn a_byte_order_mark_crlf_and_the_case_of_keywords_change_nothing() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    let saved_on_windows = format!("\u{feff}{}", CONFIG.replace("initial", "Initial").replace('\n', "\r\n"));
    pipeline.env("SHOP_URL", &db.url()).write("tailrace.toml", &saved_on_windows);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read"), [1]);
    pipeline.write("tailrace.toml", saved_on_windows.replace("flush", "flsuh"));
    pipeline.try_catch_up().fails(2, &["tailrace.toml:11"]);
}

#[test]
fn variables_defaults_and_files_are_replaced_after_parsing() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("url", db.url() + "\n");
    pipeline.url("${file:url}").env("STEM", "it's \"odd\"");
    pipeline.sinks("[[sink]]\nplugin = 'file'\nconfig = { path = '${FOLDER:-out}/${STEM:-unused}.jsonl' }").catch_up();
    assert_eq!(ids(&parse_lines(&pipeline.read("out/it's \"odd\".jsonl")), "read"), [1]);
}

#[test]
fn relative_paths_start_at_the_configs_folder() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.write("etc/url", db.url());
    pipeline.write("etc/shop.toml", format!("state = 'kept.redb'\n{}", CONFIG.replace("SHOP_URL", "file:url")));
    pipeline.command(&["run", "--until-caught-up", "-c", "etc/shop.toml"]).succeeds();
    assert_eq!(ids(&parse_lines(&pipeline.read("etc/out/changes.jsonl")), "read"), [1]);
    assert!(pipeline.path("etc/kept.redb").exists());
    assert_eq!(pipeline.folder.entries(), ["etc", "tailrace.toml"]);
}
