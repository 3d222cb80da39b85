//! Which tables a write that is logged as a statement changes.

use super::Statement;
use super::parser::{Parsed, Parser};
use crate::source::mysql::schema::Name;

const MODIFIERS: &str = "LOW_PRIORITY HIGH_PRIORITY DELAYED CONCURRENT QUICK IGNORE HISTORY";
const JOINS: &str = "JOIN STRAIGHT_JOIN";
/// What ends a list of tables, and what else can follow a table without being its alias.
const ENDINGS: &str = "SET WHERE ORDER LIMIT RETURNING FROM";
const SEQUELS: &str = "JOIN STRAIGHT_JOIN INNER CROSS LEFT RIGHT NATURAL ON USING USE IGNORE FORCE FOR";

/// A table in a join, and the name by which the statement knows it.
struct Joined {
    name: Name,
    alias: String,
}

impl Parser<'_> {
    pub(super) fn write(&mut self) -> Parsed<Statement> {
        // MariaDB's `ANALYZE` runs the statement.
        if self.take_among("WITH ANALYZE") {
            while !self.at_end() && !self.is_among("UPDATE DELETE INSERT REPLACE") {
                self.skip();
            }
        }
        let targets = if self.take_among("INSERT REPLACE") {
            while self.take_among(MODIFIERS) {}
            self.take("INTO");
            vec![self.table_name()?]
        } else if self.take("LOAD") {
            while !self.at_end() && !self.take("INTO TABLE") {
                self.advance();
            }
            vec![self.table_name()?]
        } else if self.take("UPDATE") {
            self.update()?
        } else if self.take("DELETE") {
            let targets = self.delete()?;
            return Ok(Statement::Write { deletes_all: targets.len() == 1 && self.at_end(), targets });
        } else if self.take_among("SELECT DO CALL") {
            return self.table_name().map(Statement::Call);
        } else {
            return self.stuck();
        };
        Ok(Statement::Write { targets, deletes_all: false })
    }

    fn update(&mut self) -> Parsed<Vec<Name>> {
        while self.take_among(MODIFIERS) {}
        let tables = self.joined()?;
        self.expect("SET")?;
        let owner = |parser: &mut Self| {
            let mut path = parser.path()?;
            while !parser.at_item_end() && !parser.is_among("WHERE ORDER LIMIT") {
                parser.skip();
            }
            Ok(path.pop().and(path.pop()))
        };
        // A column without its table may be any one's.
        let owners: Option<Vec<String>> = self.list(owner)?.into_iter().collect();
        Ok(named(tables, owners))
    }

    fn delete(&mut self) -> Parsed<Vec<Name>> {
        while self.take_among(MODIFIERS) {}
        let has_from = self.take("FROM");
        let mut ahead = self.clone();
        let listed = ahead.list(|parser| Ok(parser.path()?.pop().unwrap_or_default()))?;
        if !ahead.take(if has_from { "USING" } else { "FROM" }) {
            return Ok(named(self.joined()?, None));
        }
        Ok(named(ahead.joined()?, Some(listed)))
    }

    /// Names between dots, without a final `*`.
    fn path(&mut self) -> Parsed<Vec<String>> {
        let mut path = vec![self.identifier()?];
        while self.take_symbol('.') && !self.take_symbol('*') {
            path.push(self.identifier()?);
        }
        Ok(path)
    }

    fn joined(&mut self) -> Parsed<Vec<Joined>> {
        let mut tables = Vec::new();
        loop {
            while !self.at_query() && (self.take_symbol('(') || self.take_symbol('{') || self.take_among("OJ LATERAL"))
            {
            }
            if !self.at('(') {
                let name = self.table_name()?;
                if self.take("PARTITION") {
                    self.skip();
                }
                self.take("AS");
                let alias =
                    if self.is_among(ENDINGS) || self.is_among(SEQUELS) { None } else { self.identifier().ok() };
                tables.push(Joined { alias: alias.unwrap_or_else(|| name.table.clone()), name });
            }
            while !self.take_symbol(',') && !self.take_among(JOINS) {
                if self.at_end() || self.is_among(ENDINGS) {
                    return Ok(tables);
                }
                // As in an index hint.
                if !self.take("FOR JOIN") && !self.take("FOR ORDER") {
                    self.skip();
                }
            }
        }
    }
}

/// The tables with these aliases, or all.
fn named(tables: Vec<Joined>, aliases: Option<Vec<String>>) -> Vec<Name> {
    let is_named = |table: &Joined| {
        aliases.as_ref().is_none_or(|all| all.iter().any(|each| each.to_lowercase() == table.alias.to_lowercase()))
    };
    tables.into_iter().filter(is_named).map(|table| table.name).collect()
}
