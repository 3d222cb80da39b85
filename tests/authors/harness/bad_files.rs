//! Files as people save them work, and any other is refused with its line.

use super::{CUSTOMERS, Desk, MASK};

#[test]
fn marks_line_ends_and_blank_lines_change_nothing() {
    let desk = Desk::new(CUSTOMERS, MASK);
    desk.test(&["mask", "--update"]).succeeds();
    let windows = |text: &str| format!("\u{feff}\r\n{}", text.replace('\n', "\r\n \r\n"));
    desk.write("expected.jsonl", windows(&desk.expected())).write("test.toml", windows(MASK));
    let utf16: Vec<u8> = windows(CUSTOMERS).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for events in [windows(CUSTOMERS).into_bytes(), utf16, CUSTOMERS.trim_end().into()] {
        desk.write("events.jsonl", events).test(&["mask"]).succeeds().prints(&["4 rows"]);
    }
}

#[test]
fn a_bad_event_is_named_by_its_line() {
    let desk = Desk::new("", MASK);
    let schema = r#"{"op":"schema","table":"t","columns":[{"name":"id","type":"integer"}]}"#;
    for (line, words) in [
        (&br#"{"op":"insert","table":"t","after":{"id":1}"#[..], &[":3: this is not valid JSON"][..]),
        (b"insert public.t id=1", &[":3: this is not a JSON object", "tailrace tail"]),
        (b"[1]", &[":3: this is not a JSON object"]),
        (br#"{"op":"upsert","table":"t"}"#, &[":3: ", "`upsert`", "`insert`"]),
        (br#"{"op":"c","after":{"id":1},"source":{}}"#, &[":3: this is no event in the native format"]),
        (br#"{"op":"insert","table":"t"}"#, &[":3: ", "needs `after`"]),
        (br#"{"op":"insert","table":"t","after":{"id":"x"}}"#, &[":3: ", "the integer column `id`"]),
        (br#"{"op":"insert","table":"t","after":{"di":1}}"#, &[":3: public.t has no column `di`"]),
        (b"{\"op\":\"\xe9\"}", &["line 3 is not UTF-8"]),
    ] {
        let events = [schema.as_bytes(), b"\n\n", line, b"\n", schema.as_bytes()].concat();
        desk.write("events.jsonl", events).test(&["mask"]).fails(2, &["tests/one/events.jsonl"]).logs(words);
    }
    desk.write("events.jsonl", "\n").test(&["mask"]).fails(2, &["events.jsonl has no events"]);
    desk.write("events.jsonl", vec![b' '; (64 << 20) + 1]).test(&["mask"]).fails(2, &["limit of 64 MiB"]);
    desk.write("events.jsonl", CUSTOMERS).write("expected.jsonl", "{}\n{");
    desk.test(&["mask", "--update"]).fails(2, &["expected.jsonl:2: this is not valid JSON"]);
    assert_eq!(desk.expected(), "{}\n{");
}

#[test]
fn a_bad_config_is_named_by_its_line() {
    let desk = Desk::new(CUSTOMERS, "");
    for (config, words) in [
        ("confg = {}", ":2: unknown key `confg`; did you mean `config`?"),
        ("config.colums = []", ":2: unknown key `colums`"),
        ("config.columns = ['public.customers.mail']", "did you mean `public.customers.email`?"),
        ("config = {", "this is not valid TOML"),
        ("env = ['A']", ":2: `env` must be a table"),
        ("skip = ['reopen']", ":2: `skip` must be one of empty-flushes, reopening"),
        ("[[http]]\nstatus = 200", ":2: `url` is missing"),
        ("[[http]]\nurl = '/token'", ":3: `url` must match a whole URL"),
        ("[[http]]\nurl = '*'\nstatus = 99", ":4: `status` must be a whole number from 200 to 599"),
        ("[[http]]\nurl = '*'\nheaders.'a b' = 'c'", ":4: `a b` can't be sent as a header"),
        ("[[http]]\nurl = '*'\nbody = '${file:gone.json}'", ":4: `body` can't read"),
        ("name = 'shop'\n[source]", "is a pipeline's config"),
    ] {
        desk.write("test.toml", format!("\n{config}")).test(&["mask"]).fails(2, &["tests/one/test.toml", words]);
    }
}

#[test]
fn a_wrong_command_says_what_to_do() {
    let (desk, events) = (Desk::new(CUSTOMERS, MASK), "tests/one/events.jsonl");
    for (arguments, words) in [
        (&[][..], "tailrace plugin new"),
        (&["msak"], "did you mean `mask`?"),
        (&["gone.wasm"], "`gone.wasm` can't be read"),
        (&[events], "is not a WebAssembly file"),
        (&["tests/one"], "run it with `--case one`"),
        (&["mask", "--events", "gone.jsonl"], "can't read gone.jsonl"),
        (&["mask", "--events", events], "the config is empty"),
        (&["mask", "--events", events, "--update"], "needs `--expected FILE`"),
        (&["mask", "--events", events, "--expected", "./tests/one/events.jsonl", "--update"], "write over the events"),
        (&["mask", "--config", "tests/one/test.toml"], "`--config` needs `--events`"),
    ] {
        desk.test(arguments).fails(2, &[words]);
    }
    std::fs::remove_dir_all(desk.0.join("tests")).unwrap();
    desk.test(&["mask"]).fails(2, &["no case to run", "tests/NAME/events.jsonl"]);
}
