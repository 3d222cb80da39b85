//! Which tables a write that is logged as a statement may change.

use super::Statement;
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::source::mysql::schema::Name;

const MODIFIERS: &str = "LOW_PRIORITY HIGH_PRIORITY DELAYED CONCURRENT QUICK IGNORE HISTORY";

impl Parser<'_> {
    pub(super) fn write(&mut self) -> Parsed<Statement> {
        self.take("ANALYZE");
        if self.take("WITH") {
            while !self.at_end() && !self.is_among("UPDATE DELETE") {
                self.skip();
            }
        }
        let one = |name| Statement::Write { targets: vec![name], deletes_all: false };
        if self.take_among("INSERT REPLACE") {
            while self.take_among(MODIFIERS) {}
            self.take("INTO");
            self.table_name().map(one)
        } else if self.take("LOAD") {
            while !self.at_end() && !self.take("INTO TABLE") {
                self.advance();
            }
            self.table_name().map(one)
        } else if self.take("UPDATE") {
            while self.take_among(MODIFIERS) {}
            Ok(Statement::Write { targets: self.names_before("SET")?, deletes_all: false })
        } else if self.take("DELETE") {
            while self.take_among(MODIFIERS) {}
            self.take("FROM");
            let targets = self.names_before("WHERE ORDER LIMIT")?;
            Ok(Statement::Write { deletes_all: targets.len() == 1 && self.at_end(), targets })
        } else if self.take_among("SELECT DO CALL") {
            self.table_name().map(Statement::Call)
        } else {
            self.stuck()
        }
    }

    /// Every name in a list of joined tables. Aliases and columns are among them, which errs on the safe side.
    fn names_before(&mut self, keywords: &str) -> Parsed<Vec<Name>> {
        let (mut names, mut depth) = (Vec::new(), 0);
        while !self.at_end() && (depth > 0 || !self.is_among(keywords)) {
            match self.token {
                Token::Word(_) | Token::Quoted(_) => {
                    let mut whole = self.clone();
                    match whole.table_name() {
                        Ok(name) => {
                            names.push(name);
                            *self = whole;
                        }
                        // As in `DELETE t.* FROM`.
                        Err(_) => names.push(Name { database: self.database.into(), table: self.identifier()? }),
                    }
                }
                _ => {
                    depth += i32::from(self.at('(')) - i32::from(self.at(')'));
                    self.advance();
                }
            }
        }
        Ok(names)
    }
}
