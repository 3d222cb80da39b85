//! The subject of each table.

use tailrace_sdk::{Failure, NameTemplate, Result, Shape};

pub struct Subjects(NameTemplate);

pub fn is_token(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control() || ".*>".contains(c))
}

/// Whether a subject with wildcards takes in this one.
pub fn covers(pattern: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in pattern.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return true,
            ("*", Some(_)) => {}
            (_, token) if token == Some(wanted) => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

impl Subjects {
    pub fn parse(template: Option<&str>) -> Result<Self> {
        let subjects = Self(NameTemplate::parse("subject", template.unwrap_or(NameTemplate::DEFAULT))?);
        if !subjects.0.fill_with("x", "x", "x").split('.').all(is_token) {
            return Err(Failure::bad_config("subject", "must be words with dots between, without spaces, * or >"));
        }
        // Such a stream would also take in the server's own requests and replies.
        let pattern = subjects.pattern("x");
        if pattern.starts_with(['*', '$']) || pattern.starts_with("_INBOX") {
            let fault = "must begin with {pipeline} or a word of your own, as in \"cdc.{schema}.{table}\"";
            return Err(Failure::bad_config("subject", fault));
        }
        Ok(subjects)
    }

    pub fn of(&self, pipeline: &str, table: &Shape) -> String {
        self.0.fill(pipeline, table, NameTemplate::escape)
    }

    /// One subject with wildcards for those of all tables.
    pub fn pattern(&self, pipeline: &str) -> String {
        let filled = self.0.fill_with(&NameTemplate::escape(pipeline), "*", "*");
        filled.split('.').map(|token| if token.contains('*') { "*" } else { token }).collect::<Vec<_>>().join(".")
    }
}
