//! Reads the page. A recipe is a heading with commands under it.

use std::fs;

use crate::support::{Outcome, Pipeline, Run, checkout};

const PAGE: &str = include_str!("../../docs/recovery.md");

#[derive(Clone, Default)]
pub struct Recipe {
    heading: &'static str,
    /// Its own and those of the symptom above it, with `…` for any text.
    messages: Vec<&'static str>,
    config: Vec<&'static str>,
    commands: Vec<&'static str>,
}

fn recipes() -> Vec<Recipe> {
    let (mut sections, mut symptom, mut language) = (vec![Recipe::default()], 0, "");
    for line in PAGE.lines() {
        let current = sections.last_mut().unwrap();
        if let Some(name) = line.trim_start().strip_prefix("```") {
            language = name;
        } else if !language.is_empty() {
            match language {
                "text" => current.messages.push(line),
                "toml" => current.config.push(line),
                "sh" => current.commands.push(line),
                _ => panic!("no test can run a block of {language}"),
            }
        } else if let Some(heading) = line.strip_prefix("## ") {
            symptom = sections.len();
            sections.push(Recipe { heading, ..Recipe::default() });
        } else if let Some(heading) = line.strip_prefix("### ") {
            sections.push(Recipe { heading, messages: sections[symptom].messages.clone(), ..Recipe::default() });
        }
    }
    sections.retain(|section| !section.commands.is_empty() || !section.config.is_empty());
    sections
}

#[track_caller]
pub fn recipe(heading: &str) -> Recipe {
    let found: Vec<_> = recipes().into_iter().filter(|recipe| recipe.heading == heading).collect();
    let [recipe] = &found[..] else { panic!("the page has {} recipes under `{heading}`", found.len()) };
    recipe.clone()
}

/// The code in the table's row that begins with this cell.
pub fn beside(cell: &str) -> &'static str {
    let row = PAGE.lines().find_map(|line| line.strip_prefix(&format!("| {cell} |")));
    row.and_then(|rest| rest.split('`').nth(1)).unwrap_or_else(|| panic!("the page has no row for {cell}"))
}

impl Recipe {
    /// Expects that a line of the output is one of the page's messages: the one that has these words.
    #[track_caller]
    pub fn assert_quotes(&self, words: &str, output: &str) {
        let message = self.messages.iter().find(|message| message.contains(words));
        let Some(message) = message else { panic!("`{}` quotes no message with `{words}`", self.heading) };
        let fits = |line: &str| {
            message.split('…').try_fold(line, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
        };
        assert!(output.lines().any(fits), "no `{message}` in:\n{output}");
    }

    /// Expects a run to fail with the page's message that has these words, and returns its log.
    #[track_caller]
    pub fn assert_symptom(&self, pipeline: &Pipeline, code: i32, words: &str) -> String {
        let log = pipeline.try_catch_up().fails(code, &[words]).stderr;
        self.assert_quotes(words, &log);
        log
    }

    /// Sets the keys and runs the commands, each of which must succeed. Returns the last one's outcome. As the page
    /// says, `run` is left out if the pipeline is running; otherwise it ends once it has caught up.
    #[track_caller]
    pub fn follow(&self, pipeline: &mut Pipeline, values: &[(&str, &str)]) -> Outcome {
        let fill = |line: &str| values.iter().fold(line.to_owned(), |line, (word, value)| line.replace(word, value));
        for line in self.config.iter().filter(|&&line| line != "[source]") {
            let (key, value) = line.split_once(" = ").expect("a key of [source]");
            pipeline.source(key, &fill(value));
        }
        let mut last = None;
        for &line in &self.commands {
            let line = match line {
                "tailrace run" if pipeline.status()["running"] == true => continue,
                "tailrace run" => format!("{line} --until-caught-up"),
                _ => fill(line),
            };
            println!("$ {line}");
            let script = format!("tailrace() {{ exec \"$TAILRACE\" \"$@\"; }}; {line}");
            last = Some(Run::spawn(pipeline.program("sh").args(["-c", &script])).wait().succeeds());
        }
        last.expect("the recipe has a command to run")
    }
}

#[test]
fn every_recipe_has_a_test() {
    let files = fs::read_dir(checkout("tests/recovery")).unwrap();
    let tests: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let mut headings: Vec<_> = recipes().iter().map(|recipe| recipe.heading).collect();
    assert!(!headings.is_empty());
    headings.retain(|heading| !tests.contains(&format!("recipe({heading:?})")));
    assert!(headings.is_empty(), "no test runs {headings:?}");
}
