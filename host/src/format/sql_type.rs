//! The parts of a type's name, in either database's spelling.

use std::str::FromStr;

pub struct SqlType<'a> {
    /// The first word, without a schema: `timestamp` of `timestamp(3) with time zone`. Empty if the type is not known.
    pub name: &'a str,
    /// What follows the name, outside the brackets.
    words: &'a str,
    /// What the brackets hold.
    arguments: &'a str,
    pub is_array: bool,
}

impl<'a> SqlType<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (text, is_array) = text.strip_suffix("[]").map_or((text, false), |element| (element, true));
        let (name, rest) = text.split_at(text.find([' ', '(']).unwrap_or(text.len()));
        let brackets = rest.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
        let (arguments, words) = brackets.unwrap_or(("", rest));
        Self { name: name.rsplit('.').next().unwrap_or(name), words, arguments, is_array }
    }

    pub fn argument<T: FromStr>(&self, nth: usize) -> Option<T> {
        self.arguments.split(',').nth(nth)?.parse().ok()
    }

    pub fn is_unsigned(&self) -> bool {
        self.words.contains("unsigned")
    }

    pub fn has_zone(&self) -> bool {
        self.words.contains("with time zone")
    }

    /// For MySQL's types.
    pub fn is_geometry(&self) -> bool {
        let single = self.name.strip_prefix("multi").unwrap_or(self.name);
        self.name.starts_with("geom") || matches!(single, "point" | "linestring" | "polygon")
    }

    /// The digits of a time's fraction. Only MySQL's default is none.
    pub fn fraction_digits(&self, is_postgres: bool) -> usize {
        self.argument::<usize>(0).unwrap_or(if is_postgres || self.name.is_empty() { 6 } else { 0 }).min(6)
    }

    /// Those of MySQL's `enum` or `set`.
    pub fn labels(&self) -> Vec<String> {
        let (mut labels, mut characters) = (Vec::new(), self.arguments.chars().peekable());
        while characters.any(|character| character == '\'') {
            let mut label = String::new();
            while let Some(character) = characters.next() {
                label.push(match character {
                    '\'' if characters.next_if_eq(&'\'').is_none() => break,
                    '\\' => match characters.next() {
                        Some('n') => '\n',
                        Some('r') => '\r',
                        Some('0') => '\0',
                        other => other.unwrap_or('\\'),
                    },
                    other => other,
                });
            }
            labels.push(label);
        }
        labels
    }
}
