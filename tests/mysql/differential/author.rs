//! Spells SQL in all the ways that the session's settings allow.
//!
//! Statements are written as templates: `<a|b>` is one of its parts, and `[a|b]` is one of them or nothing.

use fastrand::Rng;

use crate::mysql::oracle::{Table, quote};
use crate::support::Kind;

/// Names that need no quotes, though some are keywords.
const PLAIN_NAMES: [&str; 20] = [
    "id", "a", "a_2", "b", "c", "total", "Note", "größe", "名前", "1st", "$cost", "first", "after", "comment", "date",
    "text", "status", "charset", "engine", "serial",
];
const AWKWARD_NAMES: [&str; 10] =
    ["order", "column", "key", "unique", "two words", "back`tick", "quo\"te", "it's", "dot.ted", "a, (b)"];

pub struct Author {
    pub rng: Rng,
    pub kind: Kind,
    /// The session's `sql_mode`.
    pub mode: &'static str,
    /// The session's default database.
    pub database: &'static str,
}

impl Author {
    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.rng.usize(..choices.len())]
    }

    /// One of the templates that all servers take, or that this one does.
    pub fn pick_for_server<'a>(&mut self, all: &[&'a str], mysql8: &[&'a str], mariadb: &[&'a str]) -> &'a str {
        let own = match self.kind {
            Kind::Mariadb => mariadb,
            Kind::Mysql(80..) => mysql8,
            _ => &[],
        };
        self.pick::<&str>(&[all, own].concat())
    }

    pub fn on_mariadb<'a>(&self, template: &'a str) -> &'a str {
        if self.kind == Kind::Mariadb { template } else { "" }
    }

    /// A name that is none of `taken`, in any letter case.
    pub fn new_name(&mut self, taken: &[&str]) -> String {
        let names = PLAIN_NAMES.iter().chain(&AWKWARD_NAMES);
        let free: Vec<_> = names.filter(|name| !taken.iter().any(|used| used.eq_ignore_ascii_case(name))).collect();
        self.rng.choice(free).map_or_else(|| format!("extra{}", self.rng.u16(..)), |&name| name.to_owned())
    }

    pub fn name(&mut self, name: &str) -> String {
        if PLAIN_NAMES.iter().any(|plain| plain.eq_ignore_ascii_case(name)) && self.rng.bool() {
            name.to_owned()
        } else if ["ANSI", "ORACLE"].iter().any(|mode| self.mode.contains(mode)) && self.rng.bool() {
            format!("\"{}\"", name.replace('"', "\"\""))
        } else {
            quote(name)
        }
    }

    /// A column's or an index's name, whose letter case does not count.
    pub fn mention(&mut self, name: &str) -> String {
        if self.one_in(8) { quote(&name.to_ascii_uppercase()) } else { self.name(name) }
    }

    pub fn path(&mut self, database: &str, table: &str) -> String {
        let table = self.name(table);
        if database == self.database && !self.one_in(4) {
            return table;
        }
        // Spelt here, so that the server accepts it in all of a step's statements or in none.
        self.expand(&format!("<{database}|`{database}`>.{table}"))
    }

    pub fn table(&mut self, table: &Table) -> String {
        self.path(&table.database, &table.name)
    }

    /// A string that misleads a reader who ends it in the wrong place.
    pub fn string(&self) -> &'static str {
        if self.mode.contains("NO_BACKSLASH_ESCAPES") {
            r"<'C:\'|'it''s \'|'NOT NULL, b INT'>"
        } else {
            r"<'it\'s'|'it''s \\'|'NOT NULL, b INT'|'/* PRIMARY KEY'|'-- é)'|''>"
        }
    }

    /// Sometimes puts a clause in a comment that the server runs, or beside one that it does not.
    pub fn versioned(&mut self, clause: &str) -> String {
        match self.rng.u8(..16) {
            _ if clause.contains("/*") => clause.to_owned(),
            0 => format!("/*![40101|50503] {clause} */"),
            1 => format!("{clause} /*!99999 , never INT */"),
            2 if self.kind == Kind::Mariadb => format!("/*M![100100] {clause} */"),
            2 => format!("{clause} /*M!100100 , never INT */"),
            _ => clause.to_owned(),
        }
    }

    /// Makes a template's choices.
    pub fn expand(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        while let Some(end) = text.find(['>', ']']) {
            let start = text[..end].rfind(['<', '[']).expect("brackets are paired");
            let parts: Vec<_> = text[start + 1..end].split('|').collect();
            let is_left_out = text[start..].starts_with('[') && self.rng.bool();
            let chosen = if is_left_out { "" } else { *self.pick(&parts) }.to_owned();
            text.replace_range(start..=end, &chosen);
        }
        text
    }

    /// Expands a template, and sometimes changes the case of its keywords or fills its gaps with comments.
    pub fn statement(&mut self, template: &str) -> String {
        let (sql, lower, spaced) = (self.expand(template), self.one_in(3), self.one_in(6));
        // The client reads USE itself, and knows no comments there.
        let spaced = spaced && !sql.starts_with("USE");
        let (mut spelt, mut rest) = (String::new(), sql.as_str());
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(self.token_length(rest));
            if token == " " && spaced && self.one_in(4) {
                spelt += &self.expand("<\n\t|  |/**/| /* it's, DROP a */ | -- it's, DROP a\n| # `\n>");
            } else if lower && token.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
                spelt += &token.to_lowercase();
            } else {
                spelt += token;
            }
        }
        spelt
    }

    fn token_length(&self, sql: &str) -> usize {
        let bytes = sql.as_bytes();
        match bytes[0] {
            quote @ (b'\'' | b'"' | b'`') => {
                let escapes = quote == b'\'' && !self.mode.contains("NO_BACKSLASH_ESCAPES");
                let mut at = 1;
                while at < bytes.len() && bytes[at] != quote {
                    at += if escapes && bytes[at] == b'\\' { 2 } else { 1 };
                }
                bytes.len().min(at + 1)
            }
            b'/' if sql.starts_with("/*") => sql.find("*/").map_or(sql.len(), |end| end + 2),
            _ => sql.find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_').unwrap_or(sql.len()).max(1),
        }
    }
}
