//! The tutorial in docs/plugins.md works word for word, in an empty folder.

use std::fs;

use super::kit::{await_cargo, finish, tailrace};
use crate::support::{Scratch, Server};

const PAGE: &str = include_str!("../../docs/plugins.md");

#[test]
fn in_rust() {
    follow("rust");
}

#[test]
fn in_python() {
    follow("python");
}

#[test]
fn in_javascript() {
    follow("js");
}

fn follow(language: &str) {
    let (folder, db) = (Scratch::default(), Server::start());
    db.sql("CREATE TABLE people (id int PRIMARY KEY, email text); INSERT INTO people VALUES (1, 'a@b.org'), (2, NULL)");
    let (mut here, mut shown) = (folder.path().to_owned(), String::new());
    // A build in the other languages takes most of a minute, and their own tests build their templates as they come.
    let mut is_untouched = true;
    let tutorial = &PAGE[..PAGE.find("\n## Reference").unwrap()];
    for [prose, block] in tutorial.split("```").collect::<Vec<_>>().as_chunks().0 {
        let (kind, text) = block.split_once('\n').unwrap();
        if kind == language || kind == "toml" {
            // The sentence before a file ends in its name.
            fs::write(here.join(prose.rsplit('`').nth(1).unwrap()), text).unwrap();
            is_untouched = false;
        }
        for line in text.lines().filter(|_| kind == "sh") {
            let (line, remark) = line.split_once('#').unwrap_or((line, ""));
            let line = line.replace("--lang rust", &format!("--lang {language}"));
            let (plain, quoted) = line.split_once('\'').unzip();
            let mut words: Vec<&str> = plain.unwrap_or(&line).split_whitespace().collect();
            words.extend(quoted.map(|quoted| quoted.trim_end_matches('\'')));
            match words[..] {
                ["cd", to] => here.push(to),
                ["tailrace", "plugin", "build" | "test"] if is_untouched && language != "rust" => {}
                ["tailrace", ref arguments @ ..] => {
                    let _turn = await_cargo(&here, arguments);
                    let outcome = finish(tailrace(&here).args(arguments).env("DATABASE_URL", db.url()));
                    let outcome = match remark.contains("fails") {
                        true => outcome.exits(1).prints(&[r#""domain":"Example.com""#]),
                        false => outcome.succeeds(),
                    };
                    shown.extend([outcome.stdout, outcome.stderr]);
                }
                _ => panic!("this test can't run `{line}`"),
            }
        }
    }
    for promised in [
        r#"allow = { http = ["example.com:443"] }"#,
        r#""after":{"id":1,"email":"a@b.org","domain":"b.org"}"#,
        r#""after":{"id":2,"email":null,"domain":null}"#,
    ] {
        assert!(shown.contains(promised), "no {promised} in:\n{shown}");
    }
    assert!(db.holds("NOT EXISTS (SELECT FROM pg_replication_slots)"));
}
