//! A plugin's output against the expected lines.

use std::borrow::Cow;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use similar::TextDiff;
use wildmatch::WildMatchPattern;

use super::output::{keep_fields, shorten};
use crate::format::parse::Fields;

const ANY: &str = "<any>";
/// The field that says what a line is about. An event has none of them.
const SUBJECTS: [&str; 5] = ["rejected", "request", "print", "log", "file"];
/// A transform can't change these, and they would make each line of a file depend on those before it.
const BOOKKEEPING: [&str; 4] = ["id", "tx", "time", "position"];
/// Below this, values are compared as text.
const DEEPEST: usize = 64;
/// Lines are looked for away from their place, as far as about so many comparisons in all allow.
const EFFORT: usize = 100_000;
const MOST_DIFF_LINES: usize = 200;

pub struct Comparison<'a> {
    expected: &'a [String],
    actual: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    /// All lines are compact JSON objects.
    pub fn new(expected: &'a [String], actual: &'a [String]) -> Self {
        let has_schemas = expected.iter().any(|line| is_schema(line));
        Self {
            expected,
            actual: actual.iter().map(String::as_str).filter(|line| has_schemas || !is_schema(line)).collect(),
        }
    }

    /// For a file that is written for the first time.
    pub fn with_nothing(actual: &'a [String]) -> Self {
        Self { expected: &[], actual: actual.iter().map(String::as_str).collect() }
    }

    pub fn holds(&self) -> bool {
        let mut pairs = self.expected.iter().zip(&self.actual);
        self.expected.len() == self.actual.len() && pairs.all(|(one, other)| line_difference(one, other).is_none())
    }

    /// The output as an expected file would have it, with each expected line that matches in place of its own.
    pub fn lines(&self) -> Vec<Cow<'a, str>> {
        let given = |name: &str| self.expected.iter().any(|line| line.contains(name) && field(line, name).is_some());
        let (compared, mut next): (Vec<_>, usize) = (BOOKKEEPING.into_iter().filter(|name| given(name)).collect(), 0);
        let reach = (EFFORT / self.actual.len().max(1)).max(2);
        let line = |&actual: &&'a str| {
            let nearby = (next..next + reach).chain((next.saturating_sub(reach)..next).rev());
            let mut nearby = nearby.filter_map(|index| Some((index, self.expected.get(index)?)));
            let found = nearby.find(|(_, expected)| line_difference(expected, actual).is_none());
            next = found.map_or(next, |(index, _)| index) + 1;
            let is_kept =
                |name: &str, value: &str| value != "null" && (!BOOKKEEPING.contains(&name) || compared.contains(&name));
            match found {
                Some((_, expected)) => Cow::from(expected),
                None if subject(&fields(actual)).is_some() => actual.into(),
                None => keep_fields(actual, is_kept).into(),
            }
        };
        self.actual.iter().map(line).collect()
    }

    pub fn diff(&self, name: &str) -> String {
        let whole = |lines: &mut dyn Iterator<Item = &str>| lines.flat_map(|line| [line, "\n"]).collect::<String>();
        let expected = whole(&mut self.expected.iter().map(String::as_str));
        let actual = whole(&mut self.lines().iter().map(|line| &**line));
        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&expected, &actual);
        let diff = diff.unified_diff().context_radius(2).header(name, "the output").to_string();
        let mut lines: Vec<String> = diff.lines().take(MOST_DIFF_LINES).map(shorten).collect();
        let rest = diff.lines().count() - lines.len();
        lines.extend((rest > 0).then(|| format!("({rest} more lines)")));

        let mut pairs = self.expected.iter().zip(&self.actual).filter(|_| self.expected.len() == self.actual.len());
        let first = pairs.find_map(|(expected, actual)| line_difference(expected, actual));
        if let Some(Difference { path, expected, actual }) = first.filter(|first| !first.path.is_empty()) {
            let (path, expected, actual) = (path.join("."), shorten(expected), shorten(actual));
            lines.push(format!("The first difference: `{path}` is {actual}, and should be {expected}"));
        }
        lines.join("\n")
    }
}

struct Difference<'a> {
    path: Vec<String>,
    expected: &'a str,
    actual: &'a str,
}

impl Difference<'_> {
    fn within(mut self, step: impl ToString) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

fn fields(object: &str) -> Members<'_> {
    serde_json::from_str(object).map_or(Vec::new(), |Fields(fields)| fields)
}

fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    fields(object).into_iter().find_map(|(own, value)| (own == name).then_some(value))
}

fn subject(fields: &Members<'_>) -> Option<&'static str> {
    SUBJECTS.into_iter().find(|subject| fields.iter().any(|(name, _)| name == subject))
}

fn is_schema(line: &str) -> bool {
    line.contains(r#""op":"schema""#) && field(line, "op") == Some(r#""schema""#)
}

/// Only the fields that the expected line has are compared.
fn line_difference<'a>(expected: &'a str, actual: &'a str) -> Option<Difference<'a>> {
    let (wanted, found) = (fields(expected), fields(actual));
    if subject(&wanted) != subject(&found) {
        return Some(Difference { path: Vec::new(), expected, actual });
    }
    wanted.iter().find_map(|(name, expected)| {
        let actual = found.iter().find(|(own, _)| own == name).map_or("null", |(_, value)| value);
        Some(difference(expected, actual, 0)?.within(name))
    })
}

fn difference<'a>(expected: &'a str, actual: &'a str, depth: usize) -> Option<Difference<'a>> {
    let here = Some(Difference { path: Vec::new(), expected, actual });
    match (expected.as_bytes().first(), actual.as_bytes().first()) {
        _ if expected == actual || expected.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(ANY) => {
            None
        }
        _ if depth == DEEPEST => here,
        (Some(b'{'), Some(b'{')) => {
            let (wanted, mut found) = (fields(expected), FxHashMap::from_iter(fields(actual)));
            let compare = |(name, expected): (Cow<'a, str>, &'a str)| match found.remove(&name) {
                Some(actual) => Some(difference(expected, actual, depth + 1)?.within(name)),
                None => Some(Difference { path: vec![name.into()], expected, actual: "missing" }),
            };
            let lacking = wanted.into_iter().find_map(compare);
            let surplus =
                |(name, actual): (Cow<'a, str>, _)| Difference { path: vec![name.into()], expected: "missing", actual };
            lacking.or_else(|| found.into_iter().min().map(surplus))
        }
        (Some(b'['), Some(b'[')) => {
            let [wanted, found] =
                [expected, actual].map(|list| serde_json::from_str::<Vec<&RawValue>>(list).unwrap_or_default());
            if wanted.len() != found.len() {
                return here;
            }
            let mut pairs = wanted.into_iter().zip(found).enumerate();
            pairs.find_map(|(index, (one, other))| Some(difference(one.get(), other.get(), depth + 1)?.within(index)))
        }
        (Some(b'"'), Some(b'"')) => match [expected, actual].map(serde_json::from_str::<String>) {
            [Ok(wanted), Ok(found)] if fits(&wanted, &found) => None,
            _ => here,
        },
        _ => here,
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    // Neither is a character that text may have.
    type Pattern = WildMatchPattern<'\u{fffe}', '\u{ffff}'>;
    pattern == text || pattern.contains(ANY) && Pattern::new(&pattern.replace(ANY, "\u{fffe}")).matches(text)
}
